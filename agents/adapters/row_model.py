"""Get the row's model to a graph that loads its own, by a name in its context or through a function."""

import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from inspect import iscoroutinefunction
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError, ModelUnavailable

STAND_IN = "bakeoff-row-"
# While a graph answers or is built: the model that each replaced loader returns.
LOADED: ContextVar[tuple[str, ChatModel] | None] = ContextVar("loaded", default=None)
_NAMED: WeakValueDictionary[str, ChatModel] = WeakValueDictionary()


def name_for(model: ChatModel, usual: Any) -> str:
    """A name, in the form of the usual one, for which `init_chat_model` returns this model.

    Each is new, since a loader may keep what it has loaded.
    """
    _teach_init_chat_model()
    name = f"{STAND_IN}{uuid4().hex}"
    _NAMED[name] = model
    separator = next((each for each in str(usual) if each in ":/"), "")
    return f"openai{separator}{name}" if separator else name


@cache
def _teach_init_chat_model() -> None:
    with suppress(ImportError):
        # The function itself has been imported by name by now. This is what it calls.
        module: Any = import_module("langchain.chat_models.base")
        usual = module._init_chat_model_helper

        def init(model: str, **settings: Any) -> Any:
            return _NAMED.get(STAND_IN + model.rpartition(STAND_IN)[2]) or usual(model, **settings)

        module._init_chat_model_helper = init


def replace_loader(loader: str, agent: str) -> None:
    """Make a user's function return the row's model in trials, in every module of theirs that has it."""
    installed = (sys.prefix, sys.base_prefix)
    spaces = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    holders = [
        space
        for space in spaces
        if callable(space.get(loader)) and not str(space.get("__file__") or sys.prefix).startswith(installed)
    ]
    if not holders:
        raise InputError(
            f"{agent} has no function called '{loader}'. Give the bare name of the one that makes its model."
        )
    for space in holders:
        if not getattr(space[loader], "gives_the_rows_model", False):
            space[loader] = _replaced(space[loader], loader)


def _replaced(usual: Callable[..., Any], loader: str) -> Callable[..., Any]:
    async def awaited(model: ChatModel) -> ChatModel:
        return model

    @wraps(usual, updated=())
    def load(*given: Any, **named: Any) -> Any:
        loaded = LOADED.get()
        if not loaded or loaded[0] != loader:
            return usual(*given, **named)
        return awaited(loaded[1]) if iscoroutinefunction(usual) else loaded[1]

    vars(load)["gives_the_rows_model"] = True
    return load


class NoModel(ChatModel):
    """Stands in for the row's model where an agent brings its own. Any call to it stops the run."""

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        return self

    def _generate(self, *given: Any, **named: Any) -> Any:
        why = "One of the suite's tools needs the row's model. Add `model` to the agent's parameters."
        raise current().fail(ModelUnavailable(why))

    async def _agenerate(self, *given: Any, **named: Any) -> Any:
        return self._generate()
