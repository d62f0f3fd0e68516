"""Tell from the names in a service's replies whether another model answered than the one asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

from bakeoff.agents.models.spec import ModelRef

# What may follow a model's name, from the outside in. A name without one stands for any.
_DETAILS = {
    "route": r":[a-z-]+|-cloud",
    "quantisation": r"[-._](?:i?q\d\w*|b?fp?(?:8|16|32))",
    "bedrock": r"-v\d+:\d+",
    "version": r"[-:](?:\d{4}-\d\d-\d\d|\d\d-\d{4}|\d{3,8})",
}
_RELEASE = re.compile(r"v?[\d.]+|preview|exp")
_BEDROCK_OWNER = re.compile(r"^(?:[a-z]+\.)?(?:anthropic|meta|amazon|mistral|cohere|openai)\.")


@dataclass(frozen=True)
class _Name:
    family: str
    details: dict[str, str]

    def agrees_with(self, other: "_Name") -> bool:
        shared = self.details.keys() & other.details.keys()
        return self.family == other.family and all(self.details[key] == other.details[key] for key in shared)


def substitution(asked: ModelRef, names: Sequence[str], *, named_by_user: bool) -> str:
    """What to say if the names show another model, or more than one. A deployment may have any one model."""
    alias_of = asked.own.get("answered_by", "")
    if alias_of == "any":
        return ""
    if not all(_read(one).agrees_with(_read(other)) for one, other in combinations(names, 2)):
        problem, accepting = "which are different models or versions", "any"
    elif names and (alias_of or not named_by_user) and not _stands_for(alias_of or asked.name, names):
        problem, accepting = "which is not the model that was named", _spelt(names[0]) or "any"
    else:
        return ""
    return (
        f"was answered by {', '.join(names)}, {problem}. Check its name and server, and start a new run "
        f"without cached replies. If that is what you meant, run it as {asked.with_settings(answered_by=accepting)}"
    )


def _stands_for(asked: str, names: Sequence[str]) -> bool:
    wanted = _read(asked)
    if asked.endswith("-latest"):
        # gemini-flash-latest is answered by gemini-2.5-flash, and not by gemini-2.5-flash-lite.
        words = set(wanted.family.split("-"))
        answered = (set(_read(name).family.split("-")) for name in names)
        return all(words <= each and all(map(_RELEASE.fullmatch, each - words)) for each in answered)
    return all(wanted.agrees_with(_read(name)) for name in names)


def _spelt(name: str) -> str:
    """The name without its owner, in letters that a setting can hold."""
    return re.sub(r"[^\w.:-]+", "-", name.lower().rpartition("/")[2].removesuffix(".gguf"))


@lru_cache(maxsize=256)
def _read(name: str) -> _Name:
    folders = [folder for folder in name.lower().split("/")[:-1] if folder not in ("accounts", "models")]
    details = {"owner": folders[-1]} if folders else {}
    family = re.sub(r"[-:]latest$", "", _BEDROCK_OWNER.sub("", _spelt(name)))
    for detail, pattern in _DETAILS.items():
        if found := re.search(f"(?:{pattern})$", family):
            family, details[detail] = family[: found.start()], found[0][1:]
    if "version" in details:
        details["version"] = details["version"].replace("-", "")
    # claude-sonnet-4-0 is answered by claude-sonnet-4-20250514.
    return _Name(family.removesuffix("-0"), details)
