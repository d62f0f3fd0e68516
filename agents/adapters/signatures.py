"""Read from a function's parameters whether it answers a question or builds an agent, and what it asks for."""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter
from typing import Any

from bakeoff.agents.adapters.function import ASKABLE, UNLESS_DEFAULTED
from bakeoff.agents.adapters.keys import QUESTION_KEYS
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.runtime.errors import InputError

# What a builder of one parameter may call it, and what it is then given.
_BUILT_FROM = {"model": "model", "llm": "model", "tools": "tools", "options": "options", "config": "config"}


@dataclass(frozen=True)
class Parameters:
    function: Callable[..., Any]
    name: str

    @cached_property
    def _signature(self) -> inspect.Signature:
        with suppress(NameError, AttributeError, TypeError):
            return inspect.signature(self.function, eval_str=True)
        return inspect.signature(self.function)

    @property
    def named(self) -> dict[str, Parameter]:
        return {
            key: parameter
            for key, parameter in self._signature.parameters.items()
            if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        }

    @property
    def required(self) -> list[str]:
        return [key for key, parameter in self.named.items() if parameter.default is Parameter.empty]

    @property
    def takes_two(self) -> bool:
        """Whether it takes two positional arguments, as `build(model, tools)` does, whatever it calls them."""
        with suppress(TypeError):
            return bool(self._signature.bind_partial(None, None))
        return False

    @property
    def answers(self) -> bool:
        first = next(iter(self.named), "")
        if {"question", "messages"} & {*self.required, first}:
            return True
        if not first or first in _BUILT_FROM:
            return False
        later = set(self.required) - {first}
        return (
            first in (*QUESTION_KEYS, "inputs")
            or self._type_of(first) is str
            or bool(later & {"history", "inputs", "files", "instructions", "base_url", "model"})
            or not self.takes_two
        )

    def asks(self, options: Options) -> dict[str, str]:
        """For a function that answers: each parameter to fill, and the name in ASKABLE that fills it."""
        asks = {key: key for key in self.named if key in ASKABLE and key not in options.given}
        for key in UNLESS_DEFAULTED & asks.keys():
            if key not in self.required and self.named[key].default is not None:
                del asks[key]
        first = next(iter(self.named))
        if not {"question", "messages"} & asks.keys() and (first != "inputs" or self._type_of(first) is str):
            asks[first] = "question"
        if "base_url" not in asks:
            # These are then for a client of its own, which has no use for ours.
            asks.pop("api_key", None)
            if "model" in asks and self._type_of("model") is str:
                del asks["model"]
        return asks

    def wants_model_name(self) -> bool:
        return "model" in self.named and self._type_of("model") is str

    def built_from(self, options: Options) -> dict[str, str]:
        """For a builder: each parameter to fill, and with what. The first two go by position."""
        if not self.takes_two:
            return {key: _BUILT_FROM[key] for key in self.named if key in _BUILT_FROM}
        by_place = [key for key, each in self.named.items() if each.kind is not Parameter.KEYWORD_ONLY][:2]
        fills = dict(zip(by_place, ("model", "tools"), strict=False))
        if "options" in self.named and ("options" in self.required or options.unread()):
            fills.setdefault("options", "options")
        return fills

    def from_options(
        self, options: Options, filled: Collection[str], but: Collection[str] = ()
    ) -> dict[str, Any]:
        """The other parameters, from options of their names."""
        free = [key for key in self.named if key not in filled]
        given = {
            key: options.typed(key, self._type_of(key))
            for key in free
            if key in options.given and key not in but
        }
        if absent := [key for key in self.required if key in free and key not in given]:
            raise InputError(
                f"{self.name} needs '{absent[0]}'. Give it a default, or a value with @{absent[0]}=VALUE. "
                f"A function that takes the question may also ask for: {', '.join(ASKABLE)}."
            )
        return given

    @property
    def caller(self) -> Callable[..., Any]:
        """The function, taking everything by name."""
        by_place = any(each.kind is Parameter.POSITIONAL_ONLY for each in self.named.values())
        return self.call if by_place else self.function

    def call(self, **given: Any) -> Any:
        bound = inspect.BoundArguments(self._signature, given)
        return self.function(*bound.args, **bound.kwargs)

    def _type_of(self, key: str) -> Any:
        parameter = self.named[key]
        if parameter.annotation is not Parameter.empty and not isinstance(parameter.annotation, str):
            return str if parameter.annotation == str | None else parameter.annotation
        return type(parameter.default) if isinstance(parameter.default, str | bool | float) else Any
