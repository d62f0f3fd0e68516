"""A function, plain or async, as an Agent. It asks for what it needs by the names of its parameters."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_openai_messages

from bakeoff.agents.adapters.answers import joined, read_reply
from bakeoff.agents.adapters.gateway import Gateway
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.processes.functions import result_of, streamed
from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.attachments import files_in, refuse_files
from bakeoff.agents.runtime.context import current
from bakeoff.agents.tools.toolbox import Toolbox

# Opens the gateway until the turn ends.
OPEN_GATEWAY: ContextVar[Callable[[], Awaitable[Gateway]]] = ContextVar("open_gateway")


@dataclass
class FunctionCall:
    """One call of a function: where the values of its parameters come from."""

    asked: Collection[str]
    messages: list[BaseMessage]
    model: ChatModel
    tools: Toolbox
    options: Mapping[str, Any]
    # Open only for a function that asks for it.
    gateway: Gateway | None = None

    @property
    def question(self) -> str:
        """The question, with the earlier turns written before it unless the function takes those another way."""
        return current().question if {"history", "messages"} & {*self.asked} else current().asked

    @property
    def inputs(self) -> dict[str, Any]:
        """The case's data, with the question among it unless the function takes that another way."""
        alone = not {"question", "messages"} & {*self.asked}
        return {**current().inputs, **({"question": self.question} if alone else {})}


# All that a function may ask for.
ASKABLE: dict[str, Callable[[FunctionCall], Any]] = {
    "question": lambda call: call.question,
    "messages": lambda call: convert_to_openai_messages(call.messages),
    "history": lambda call: convert_to_openai_messages(call.messages[:-1]),
    "inputs": lambda call: call.inputs,
    "files": lambda call: [
        {"media_type": file["mime_type"], "data": b64decode(file["base64"])}
        for file in files_in(call.messages)
    ],
    "instructions": lambda call: current().instructions,
    "reply_schema": lambda call: current().reply_schema,
    "model": lambda call: call.model,
    "tools": lambda call: call.tools,
    "options": lambda call: call.options,
    "base_url": lambda call: call.gateway and call.gateway.base_url,
    "api_key": lambda call: call.gateway and call.gateway.api_key,
}
# A parameter of one of these names keeps a default of its own, unless that is None.
UNLESS_DEFAULTED = {"inputs", "files", "instructions", "reply_schema"}
# A function that asks for none of these cannot take the row's model.
CARRY_THE_MODEL = {"model", "base_url"}


@dataclass(frozen=True)
class FunctionAgent:
    function: Callable[..., Any]
    # Each parameter to fill, and the name in ASKABLE that fills it.
    asks: Mapping[str, str]
    model: ChatModel
    tools: Toolbox
    options: Mapping[str, Any]
    answer_key: str = ""

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        call = FunctionCall(self.asks.values(), messages, self.model, self.tools, self.options)
        if not {"messages", "files"} & {*call.asked}:
            refuse_files(messages, "Let its function ask for `messages` or `files`.")
        if {"base_url", "api_key"} & {*call.asked}:
            call.gateway = await OPEN_GATEWAY.get()()
        given = {parameter: ASKABLE[name](call) for parameter, name in self.asks.items()}
        result = await result_of(self.function, **given)
        pieces = await streamed(result)
        return read_reply(result if pieces is None else joined(pieces), self.answer_key)
