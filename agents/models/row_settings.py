"""The settings that follow a model's name, as in `@reasoning_effort=low,temperature=0`, in one spelling."""

import re
from collections.abc import Callable
from dataclasses import dataclass

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MAX_TOKENS = 10_000_000
# What the providers call them.
_OTHER_NAMES = {
    "output_cap": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "num_predict": "max_tokens",
    "num_ctx": "context_tokens",
    "effort": "reasoning_effort",
    "thinking_level": "reasoning_effort",
    "think": "thinking",
    "thinking_budget": "thinking",
}
_SWITCH = {"on": "on", "true": "on", "yes": "on", "off": "off", "false": "off", "no": "off", "0": "off"}


def _tokens(text: str, least: int = 1) -> str | None:
    number = int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0
    return str(number) if least <= number <= MAX_TOKENS else None


def _temperature(text: str) -> str | None:
    if text == "none":
        return text
    fits = re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", text) and float(text) <= 2
    return f"{float(text):.6f}".rstrip("0").rstrip(".") if fits else None


@dataclass(frozen=True)
class Setting:
    """One thing that a row may set. A provider lists it in `takes`, and finds its value in `CallSettings`."""

    label: str
    # What may be written, in words.
    allowed: str
    # A value in its one spelling, or None if it is not allowed.
    spell: Callable[[str], str | None]
    read: Callable[[str], object] = str


SETTINGS = {
    "reasoning_effort": Setting(
        "Reasoning effort", f"one of {', '.join(EFFORTS)}", lambda text: text if text in EFFORTS else None
    ),
    "temperature": Setting(
        "Its temperature",
        "a number from 0 to 2, or none",
        _temperature,
        lambda text: None if text == "none" else float(text),
    ),
    "max_tokens": Setting("Its output cap", f"a whole number from 1 to {MAX_TOKENS}", _tokens, int),
    "thinking": Setting(
        "Thinking", "on, off or a number of tokens", lambda text: _SWITCH.get(text) or _tokens(text)
    ),
    "context_tokens": Setting(
        "Context size", f"a whole number from 256 to {MAX_TOKENS}", lambda text: _tokens(text, 256), int
    ),
    "answered_by": Setting(
        "Answered by",
        "a model's name without its owner, or any",
        lambda text: text if re.fullmatch(r"[\w.:-]+", text) else None,
    ),
}
# Every provider takes these.
UNIVERSAL = ("temperature", "max_tokens")


def split_settings(text: str) -> tuple[str, str]:
    """The model, and what follows its last @ if that is settings and not a version or part of a path."""
    model, at, tail = text.strip().rpartition("@")
    in_path = re.search(r"[/\\]|\.gguf$", tail, re.I) and "answered_by" not in tail
    if at and (not tail or _begins_with_setting(tail) or "=" in tail) and not in_path:
        return model.strip(), tail
    return text.strip(), ""


def read_row_settings(text: str) -> dict[str, str]:
    """Parse `name=value,...` into the one spelling, sorted by name. Raises ValueError."""
    found: dict[str, str] = {}
    for pair in filter(str.strip, text.split(",")):
        written, equals, value = pair.partition("=")
        name = _name(written)
        if not equals:
            raise ValueError(f"'{pair.strip()}' must be written name=value, as in temperature=0.5")
        if name not in SETTINGS:
            raise ValueError(
                f"'{written.strip()}' is not a setting. The settings are: {', '.join(sorted(SETTINGS))}. "
                "If it is part of the model's name, end the name with @"
            )
        spelt = SETTINGS[name].spell(value.strip().lower())
        if spelt is None:
            raise ValueError(f"{name} must be {SETTINGS[name].allowed}, not '{value.strip()}'")
        if found.setdefault(name, spelt) != spelt:
            raise ValueError(f"{name} is given twice. Keep one, or make two rows")
    return dict(sorted(found.items()))


def ends_in_settings(name: str) -> bool:
    return _begins_with_setting(split_settings(name)[1])


def _begins_with_setting(text: str) -> bool:
    return _name(re.split("[=:,]", text)[0]) in SETTINGS


def _name(written: str) -> str:
    name = re.sub(r"[-\s]", "_", written.strip().lower())
    return _OTHER_NAMES.get(name, name)
