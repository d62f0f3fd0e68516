"""A LangChain runnable that is no graph, such as a chain, as an Agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from bakeoff.agents.adapters.answers import read_reply
from bakeoff.agents.adapters.keys import HISTORY_KEYS, find_question_key, inputs_for
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.attachments import refuse_files
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError


@dataclass(frozen=True)
class RunnableAgent:
    runnable: Runnable[Any, Any]
    keys: tuple[str, ...]
    # Empty for one that takes plain text.
    question_key: str
    answer_key: str
    # Its other inputs, from options.
    fixed: Mapping[str, Any]
    configurable: Mapping[str, Any]

    @classmethod
    def of(cls, runnable: Runnable[Any, Any], name: str, options: Options) -> "RunnableAgent":
        schema = _input_schema(runnable)
        keys = tuple(key for key in schema.get("properties", ()) if key != "root")
        given = {key: key for key in keys if key in options.given} | options.under("input")
        fixed = {key: options[option] for key, option in given.items()}
        needed = [key for key in schema.get("required", keys) if key in keys and key not in fixed]
        question_key = options.text("question_key")
        if keys and not question_key:
            question_key = find_question_key(needed or keys, name)
        if absent := [
            key for key in needed if key not in (question_key, "messages", "inputs", *HISTORY_KEYS)
        ]:
            raise InputError(f"{name} also needs '{absent[0]}'. Give it with @input.{absent[0]}=VALUE.")
        if unknown := [key for key in options.under("input") if key not in keys]:
            raise InputError(f"{name} has no input '{unknown[0]}'. It has: {', '.join(keys) or 'only text'}.")
        answer_key = options.text("answer_key")
        declared = {spec.id for spec in runnable.config_specs}
        # One that nothing declares is left unread, and the run warns that it could not check it.
        configurable = {
            key: options[option] if key in declared else options.given[option]
            for key, option in options.under("configurable").items()
        }
        options.refuse_others(name, ["question_key", "answer_key", "input.NAME", "configurable.NAME"])
        return cls(runnable, keys, question_key, answer_key, fixed, configurable)

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        keeps_history = any(spec.id == "session_id" for spec in self.runnable.config_specs)
        remembers = keeps_history and current().turn > 1
        given: Any = current().question if remembers else current().asked
        if self.question_key:
            given = inputs_for(self.question_key, self.keys, messages, remembers) | dict(self.fixed)
        else:
            refuse_files(messages, "Give it the input `messages`.")
        # One that keeps a history starts each trial with none.
        fresh = dict.fromkeys(("session_id", "thread_id"), current().thread_id)
        returned = await self.runnable.ainvoke(given, {"configurable": fresh | dict(self.configurable)})
        if isinstance(returned, Mapping) and isinstance(given, dict):
            # Many chains hand their input back beside the answer.
            returned = {key: it for key, it in returned.items() if key not in given or it != given[key]}
        return read_reply(returned, self.answer_key)


def _input_schema(runnable: Runnable[Any, Any]) -> dict[str, Any]:
    """The JSON Schema of its input. A graph in a wrapper, such as `with_retry`, gives only a reference to it."""
    schema = runnable.get_input_jsonschema()
    found: dict[str, Any] = schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
    return found
