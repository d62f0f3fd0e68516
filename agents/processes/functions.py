"""Describe and call a user's plain function in a child. Only plain data goes in and out."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass
from inspect import Parameter
from keyword import iskeyword
from typing import Any, NamedTuple

from bakeoff.agents.processes.child import Child, link
from bakeoff.agents.processes.watching import watch
from bakeoff.agents.processes.wire import plain
from bakeoff.agents.runtime.errors import TrialEnded

_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "list": list, "dict": dict}
_JSON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


def prepare(child: Child) -> None:
    watch()


def parameters(child: Child) -> list[tuple[str, bool, Any]] | None:
    """Each parameter's name, whether it is required, and its type if that is a plain one."""
    if not callable(child.found):
        return None
    found = []
    for each in inspect.signature(child.found).parameters.values():
        named = str(getattr(each.annotation, "__name__", each.annotation)).removesuffix(" | None")
        by_default = type(each.default) if type(each.default) in (str, bool, float) else None
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found.append((each.name, each.default is each.empty, _TYPES.get(named, by_default)))
    return found


def signature_of(described: list[tuple[str, bool, Any]]) -> inspect.Signature:
    """Rebuild the signature in the parent, from what `parameters` said in the child."""
    wanted = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=Parameter.empty if required else "" if of is str else None,
            annotation=of or Any,
        )
        for name, required, of in described
    ]
    return inspect.Signature(wanted)


@dataclass(frozen=True)
class Tool:
    """One of the suite's tools. The user's function gets it as a plain function."""

    name: str
    description: str
    # Its arguments, as JSON Schema.
    schema: dict[str, Any]

    def function(self) -> Callable[..., Any]:
        properties = self.schema.get("properties", {})

        def call(*given: Any, **named: Any) -> Any:
            arguments = dict(zip(properties, given, strict=False)) | named
            return link().ask("plain_tool", self.name, arguments).result()

        required = self.schema.get("required", ())
        wanted = [
            Parameter(
                name,
                Parameter.POSITIONAL_OR_KEYWORD,
                default=Parameter.empty if name in required else properties[name].get("default"),
                annotation=_JSON_TYPES.get(str(properties[name].get("type")), Any),
            )
            for name in properties
            if name.isidentifier() and not iskeyword(name)
        ]
        wanted.sort(key=lambda each: each.default is not Parameter.empty)
        properties = {each.name: None for each in wanted}
        # Frameworks read a tool's name, description and arguments from these.
        call.__name__ = call.__qualname__ = self.name
        call.__doc__ = self.description
        call.__annotations__ = {each.name: each.annotation for each in wanted}
        vars(call).update(vars(self), __signature__=inspect.Signature(wanted))
        return call


class _Options(dict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        link().note("read_option", name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


async def result_of(function: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    """What a plain or async function returns. A plain one gets a thread."""
    if inspect.iscoroutinefunction(function):
        result = function(*given, **named)
    else:
        result = await asyncio.to_thread(function, *given, **named)
    return await result if inspect.isawaitable(result) else result


async def streamed(result: Any) -> list[Any] | None:
    """All the pieces of a plain or async stream. None if the result is no stream."""
    if isinstance(result, AsyncIterator):
        return [piece async for piece in result]
    return await asyncio.to_thread(list, result) if isinstance(result, Iterator) else None


async def answer(named: dict[str, Any], answer_key: str) -> tuple[Any, bool]:
    """Call an agent in another interpreter. Returns its reply, and whether that is the pieces of a stream."""
    function = link().child.found
    if isinstance(named.get("options"), Mapping):
        named["options"] = _Options(named["options"])
    if isinstance(tools := named.get("tools"), list):
        named["tools"] = [tool.function() if isinstance(tool, Tool) else tool for tool in tools]
    bound = inspect.BoundArguments(inspect.signature(function), named)
    result = await result_of(function, *bound.args, **bound.kwargs)
    if (pieces := await streamed(result)) is not None:
        return pieces, True
    # The results of openai-agents, pydantic-ai, CrewAI and the OpenAI SDK, which hold far more than the answer.
    kind = type(result)
    own_model = hasattr(kind, "model_fields") and not kind.__module__.startswith(("crewai", "openai"))
    for name in () if answer_key or own_model else ("final_output", "output_text", "raw", "output"):
        if getattr(result, name, None) is not None:
            return getattr(result, name), False
    if getattr(result, "type", None) == "ai":
        return {"role": "assistant", "content": result.content}, False
    if kind.__module__ != "builtins" and plain(result) == repr(result):
        if str(result) == repr(result):
            raise TrialEnded(f"The agent returned a {kind.__name__}. Return text, or plain data.")
        return str(result), False
    return result, False


class Judgement(NamedTuple):
    """What `judge` gives a user's scorer. It can be returned as a score, unpacked, or tested with `if`."""

    passed: bool
    reason: str

    def __bool__(self) -> bool:
        return self.passed


async def score(facts: dict[str, Any], judged: bool) -> Any:
    """Call a scorer. With `judged`, it also gets `judge`."""
    # Kept here, since the scorer may call `judge` from a thread of its own.
    here = link()
    function = here.child.found

    def judge(criterion: str, /, **material: object) -> Any:
        verdict = here.ask("judge", criterion, {tag: str(text) for tag, text in material.items()})

        async def awaited() -> Judgement:
            return Judgement(*await asyncio.wrap_future(verdict))

        return awaited() if inspect.iscoroutinefunction(function) else Judgement(*verdict.result())

    return _numbers(await result_of(function, **facts, **({"judge": judge} if judged else {})))


def _numbers(result: Any) -> Any:
    """A scorer's result as floats and text. A score may be any kind of number, such as a Decimal or a tensor."""
    if isinstance(result, tuple):
        return (*map(_numbers, result[:1]), *map(str, result[1:]))
    if isinstance(result, Mapping):
        return {name: _numbers(value) for name, value in result.items()}
    return float(result) if hasattr(result, "__float__") and not isinstance(result, int) else result
