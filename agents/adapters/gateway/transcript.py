"""The replies that an agent was given, so that each goes back to the model as the model wrote it.

Providers put reasoning and thought signatures in a reply, and refuse the next turn without them. OpenAI's protocol
has no place for most of these, and frameworks drop what they do not know, so they never leave the gateway.
"""

import json
from collections.abc import Iterable
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call

from bakeoff.agents.adapters.gateway.protocol import Item, Result, Said, ToolCall
from bakeoff.agents.models.replies import after_thinking

# Where clients keep a second copy of a reply's calls.
_RAW_CALLS = ("tool_calls", "function_call")


class Transcript:
    def __init__(self) -> None:
        # By the id of each of its calls, or by its text if it made none.
        self._replies: dict[str, tuple[Said, AIMessage]] = {}
        # The agent gets ids of ours, since some servers number the calls of every reply from 0.
        self._provider_ids: dict[str, str] = {}

    def add(self, reply: AIMessage) -> Said:
        written = [(c["id"], c["name"], json.dumps(c["args"], ensure_ascii=False)) for c in reply.tool_calls]
        written += [(c["id"], c["name"] or "unknown", c["args"] or "{") for c in reply.invalid_tool_calls]
        calls = []
        for id, name, arguments in written:
            call = ToolCall(f"call_{uuid4().hex[:24]}", name, arguments)
            self._provider_ids[call.id] = id or call.id
            calls.append(call)
        said = Said(str(reply.text), tuple(calls))
        self._replies.update(dict.fromkeys(_keys(said), (said, reply)))
        return said

    def messages(self, items: Iterable[Item]) -> list[BaseMessage]:
        names: dict[str, str] = {}
        messages: list[BaseMessage] = []
        for item in items:
            if isinstance(item, Said):
                names.update({call.id: call.name for call in item.calls})
                messages.append(self._restored(item))
            elif isinstance(item, Result):
                id = self._provider_ids.get(item.call_id, item.call_id)
                messages.append(ToolMessage(item.content, tool_call_id=id, name=names.get(item.call_id)))
            else:
                messages.append(item)
        return messages

    def _restored(self, said: Said) -> AIMessage:
        given, reply = self._replies.get(_keys(said)[0], (None, None))
        if given and reply and _meaning(given) == _meaning(said):
            return reply
        # The agent wrote or edited this one, and its version stands.
        kept = reply.additional_kwargs if reply else {}
        message = AIMessage(said.text, additional_kwargs={k: kept[k] for k in kept if k not in _RAW_CALLS})
        for call in said.calls:
            id = self._provider_ids.get(call.id, call.id)
            arguments = call.parsed()
            if arguments is None:
                message.invalid_tool_calls.append(
                    invalid_tool_call(name=call.name, args=call.arguments, id=id)
                )
            else:
                message.tool_calls.append(tool_call(name=call.name, args=arguments, id=id))
        return message


def _keys(said: Said) -> list[str]:
    return [call.id for call in said.calls] or [after_thinking(said.text)]


def _meaning(said: Said) -> object:
    """What to compare of a reply, since frameworks rewrite arguments, and strip or move a model's thinking."""
    return after_thinking(said.text), [(call.id, call.name, call.parsed()) for call in said.calls]
