"""The chat model that graphs are given: a provider's client behind the budget and the endpoint."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from pydantic import Field, SkipValidation

from bakeoff.agents.models.endpoint import Service
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import MalformedToolCall, TrialEnded


@dataclass(frozen=True)
class Connection:
    """A provider's client, and what differs between providers in using it."""

    client: BaseChatModel
    # The call arguments that ask for a reply in this JSON schema.
    schema_arguments: Callable[[dict[str, Any]], dict[str, Any]]
    # The sampling settings that the client really sends; some drop the temperature.
    sent: dict[str, Any]
    close: Callable[[], Awaitable[None]]
    loading_s: Callable[[ChatResult], float] = lambda result: 0.0
    # Whatever must stay alive for the client to work.
    holds: object = None


class ChatModel(BaseChatModel):
    label: str
    connection: SkipValidation[Connection]
    service: SkipValidation[Service]
    loop: SkipValidation[asyncio.AbstractEventLoop]
    loop_thread: int = Field(default_factory=threading.get_ident)
    # A cached reply would make replicates agree, and streaming would run cut-off tool calls.
    cache: bool = False
    disable_streaming: bool = True

    @property
    def _llm_type(self) -> str:
        return "bakeoff"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return LangSmithParams(ls_model_name=self.label, ls_model_type="chat")

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        bound = self.connection.client.bind_tools(tools, **kwargs)
        return self.bind(**getattr(bound, "kwargs", {}))

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        """LangGraph runs a synchronous node in a thread; its call joins the others on the event loop."""
        if threading.get_ident() == self.loop_thread:
            raise TrialEnded("In an async node, call the model with `await model.ainvoke(...)`.")
        call = self._agenerate(messages, stop, run_manager, **kwargs)
        return asyncio.run_coroutine_threadsafe(call, self.loop).result()

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        reply_schema: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        current().spend_call()
        if reply_schema:
            kwargs |= self.connection.schema_arguments(reply_schema)
        history = [_sendable(message) for message in messages]
        try:
            return await self.service.call(
                # Not ainvoke, which would trace and count the call a second time.
                lambda: self.connection.client._agenerate(history, stop, **kwargs),
                run_manager.run_id if run_manager else None,
                self.connection.loading_s,
            )
        except MalformedToolCall as error:
            broken = invalid_tool_call(name="unknown", args="", id=uuid4().hex, error=str(error))
            return ChatResult(
                generations=[ChatGeneration(message=AIMessage("", invalid_tool_calls=[broken]))]
            )


def _sendable(message: BaseMessage) -> BaseMessage:
    """Servers refuse a history with arguments that are not JSON, so those are sent back empty."""
    if not isinstance(message, AIMessage) or not message.invalid_tool_calls:
        return message
    emptied = [
        tool_call(name=call["name"] or "unknown", args={}, id=call["id"])
        for call in message.invalid_tool_calls
    ]
    return AIMessage(message.text, tool_calls=[*message.tool_calls, *emptied])
