"""Run the tool calls in a model's reply, turning its mistakes into messages it can read."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config
from langchain_core.tools import BaseTool
from pydantic import ValidationError

from bakeoff.agents.runtime.errors import TrialEnded

# The tag on tools that give an agent one try: its turn ends after its first calls, even bad ones.
ONE_TURN = "one_turn"


def bind(model: BaseChatModel, tools: Sequence[BaseTool]) -> Runnable[LanguageModelInput, AIMessage]:
    # Providers refuse an empty list of tools.
    return model.bind_tools(tools) if tools else model


async def run_calls(reply: BaseMessage, tools: Sequence[BaseTool]) -> list[ToolMessage]:
    """Run the calls one at a time, in the order written, since a later one may need an earlier one's work."""
    assert isinstance(reply, AIMessage)
    by_name = {tool.name: tool for tool in tools}
    results = []
    for call in reply.tool_calls:
        if call["name"] not in by_name:
            why = f"There is no such tool. The tools are: {', '.join(by_name)}."
            results.append(await _refuse(call, why))
            continue
        try:
            results.append(await by_name[call["name"]].ainvoke({**call, "id": call["id"] or ""}))
        except TrialEnded:
            raise
        except ValidationError as error:
            results.append(_failure(call, bad_arguments(error)))
        except Exception as error:
            results.append(_failure(call, str(error) or type(error).__name__))
    for broken in reply.invalid_tool_calls:
        why = "The call was malformed. Its arguments must be one JSON object."
        results.append(await _refuse(broken, why))
    return results


def bad_arguments(error: ValidationError) -> str:
    problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return f"Bad arguments. {problems}."


def ends_the_turn(result: BaseMessage, tools: Sequence[BaseTool]) -> bool:
    """Whether this result stands as the agent's reply: a `return_direct` tool's, or that of its one try."""
    if any(ONE_TURN in (tool.tags or ()) for tool in tools):
        return True
    worked = isinstance(result, ToolMessage) and result.status != "error"
    return worked and any(tool.return_direct and tool.name == result.name for tool in tools)


async def _refuse(call: Any, why: str) -> ToolMessage:
    """Fail a call that never reaches a tool, and put it in the trace."""
    callbacks = get_async_callback_manager_for_config(ensure_config())
    run = await callbacks.on_tool_start({"name": call["name"] or "unknown"}, str(call["args"]))
    await run.on_tool_error(ValueError(why))
    return _failure(call, why)


def _failure(call: Any, why: str) -> ToolMessage:
    return ToolMessage(f"Error: {why}", tool_call_id=call["id"] or "", name=call["name"], status="error")
