"""How a model is named and how it is asked to sample."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

from bakeoff.agents.models.row_settings import SETTINGS, ends_in_settings, read_row_settings, split_settings
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.refs import Ref

# As an output cap: the usual one for the model.
AUTOMATIC = 0
USUAL_TEMPERATURE = 0.3
# The usual timeout is this long, and as long again as a slow model takes to fill its output cap.
USUAL_WAIT_S = 120.0
SLOW_TOKENS_A_SECOND = 20


@dataclass(frozen=True)
class CallSettings:
    # None sends none.
    temperature: float | None = 0.0
    max_tokens: int = 512
    context_tokens: int = 4096
    timeout_s: float | None = None
    retries: int = 3
    reasoning_effort: str = ""
    # on, off or a number of tokens. Empty leaves it to the model.
    thinking: str = ""
    # The model that an alias stands for, or "any". It changes no reply, so the cache's key leaves it out.
    answered_by: str = field(default="", repr=False)
    # The row's settings that have no field here, as names and values.
    further: tuple[tuple[str, Any], ...] = ()
    # False where the run gave none, and the usual one stands in.
    temperature_chosen: bool = True

    @property
    def request_timeout_s(self) -> float:
        return self.timeout_s or USUAL_WAIT_S + self.max_tokens / SLOW_TOKENS_A_SECOND

    @property
    def give_up_s(self) -> float:
        """A call that has gone unanswered for this long in all is not tried again."""
        return (self.retries + 1) * (self.timeout_s or USUAL_WAIT_S)

    @property
    def thinking_budget(self) -> int:
        return int(self.thinking) if self.thinking.isdecimal() else 0

    @property
    def reasoning(self) -> dict[str, str]:
        """`reasoning_effort` and `thinking`, each only if it was chosen."""
        both = {"reasoning_effort": self.reasoning_effort, "thinking": self.thinking}
        return {name: value for name, value in both.items() if value}


class ModelRef(Ref):
    """`provider:name@setting=value,...`, in its one spelling, which is the row's name everywhere."""

    # Empty for a name that has none, as in an imported file.
    provider: str
    name: str
    # The row's own settings.
    own: Mapping[str, str]

    @classmethod
    def of(cls, provider: str, name: str, own: Mapping[str, str] | None = None) -> Self:
        model = f"{provider}:{name}"
        settings = ",".join(f"{setting}={value}" for setting, value in sorted((own or {}).items()))
        text = f"{model}@{settings}" if settings or split_settings(model)[0] != model else model
        return cls._written(text, provider, name, own or {})

    @classmethod
    def _written(cls, text: str, provider: str, name: str, own: Mapping[str, str]) -> Self:
        ref = cls(text)
        ref.provider, ref.name, ref.own = provider, name, own
        return ref

    @classmethod
    def parse(cls, text: str) -> Self:
        if isinstance(text, cls):
            return text
        model, settings = split_settings(text)
        provider, _, name = model.partition(":")
        if not provider.strip() or not name.strip():
            raise InputError(f"'{text}' is not a model. Write provider:name, such as ollama:llama3.1:8b.")
        if ends_in_settings(name):
            raise InputError(f"'{text}' has settings after two @. Write one @, and commas between them.")
        try:
            return cls.of(provider.strip().lower(), name.strip(), read_row_settings(settings))
        except ValueError as error:
            raise InputError(f"In '{text}', {error}.") from None

    @classmethod
    @lru_cache(maxsize=1024)
    def stored(cls, text: str) -> Self:
        """Read a stored name. Settings are stored in their one spelling, so any other @ is part of the name."""
        with suppress(InputError):
            if (ref := cls.parse(text)) == text:
                return ref
        provider, colon, name = text.partition(":")
        return cls._written(text, provider.strip().lower() if colon else "", name.strip() or text, {})

    @cached_property
    def plain(self) -> Self:
        """The model without its settings."""
        return self.of(self.provider, self.name)

    def with_settings(self, **settings: object) -> Self:
        written = {name: str(value) for name, value in settings.items()}
        return self.parse(str(self.of(self.provider, self.name, {**self.own, **written})))

    def settings(self, shared: CallSettings) -> CallSettings:
        """Its own settings over those that it shares with the other rows. The cap may still be AUTOMATIC."""
        own: dict[str, Any] = {name: SETTINGS[name].read(text) for name, text in self.own.items()}
        further = tuple((name, own.pop(name)) for name in self.own if not hasattr(shared, name))
        return replace(shared, **own, further=further)
