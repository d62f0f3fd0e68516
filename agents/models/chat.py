"""The chat model that graphs are given: a provider's client behind the budget and the endpoint."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any
from uuid import UUID, uuid4

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from pydantic import GetPydanticSchema, SkipValidation

from bakeoff.agents.models.adapting import CAP_NAMES, Adapting, cap_name
from bakeoff.agents.models.billing import TEMPLATE_TOKENS, Bill, Role, most_file_tokens, most_tokens
from bakeoff.agents.models.cache import Recording
from bakeoff.agents.models.endpoint import Service
from bakeoff.agents.models.failures import ErrorReply, NotAReply, is_network_error
from bakeoff.agents.models.provider import Connection
from bakeoff.agents.models.replay import replaying, request_key
from bakeoff.agents.models.spec import CallSettings, ModelRef
from bakeoff.agents.models.substitution import substitution
from bakeoff.agents.runtime.attachments import files_in
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import FilesNotTaken, MalformedToolCall, NotSent, ProviderError, TrialEnded
from bakeoff.agents.runtime.reply_facts import lost_its_call, shows_thinking, usage_of
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import PDF, encodable, map_texts

# How many of the names that a service answers under are recorded.
MOST_NAMES = 5
# SkipValidation would look up the types of a Connection's fields, which its module does not import.
_UNCHECKED = GetPydanticSchema(lambda _, schema_of: schema_of(Any))


class ChatModel(BaseChatModel):
    label: str
    role: Role = "agent"
    # What was asked for. The connection has what is sent.
    settings: SkipValidation[CallSettings] = CallSettings()
    connection: Annotated[Connection, _UNCHECKED]
    service: SkipValidation[Service]
    # Raises if the model cannot take a file of this media type. It may block.
    check_files: SkipValidation[Callable[[str], None]] = lambda media_type: None
    # All that decides its replies, apart from the request. Only a model that has one uses the cache.
    identity: str = ""
    # Until a call has worked, the connection's `sent` is only what will be tried.
    answered: bool = False
    has_thought: bool = False
    # LangChain's cache would make replicates agree, and streaming would run cut-off tool calls.
    cache: bool = False
    disable_streaming: bool = True

    @property
    def _llm_type(self) -> str:
        return "bakeoff"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return LangSmithParams(ls_model_name=self.label, ls_model_type="chat")

    def shortfalls(self, cap_was_chosen: bool) -> dict[str, str]:
        """How the calls so far differed from what was asked for, by setting. Empty text means that they did not."""
        sent = self.connection.sent
        found = {}
        if "temperature" in sent.get("refused", ()):
            found["temperature"] = "takes no temperature, so it used its own."
        if cap_was_chosen and (cap := sent.get(cap_name(sent), 0)) and cap < self.settings.max_tokens:
            found["output cap"] = f"refused an output cap of {self.settings.max_tokens}, so it had {cap}."
        row, names = ModelRef.stored(self.label), sent.get("answered_by", ())
        if other := substitution(row, names, named_by_user=self.connection.named_by_user):
            found["model"] = other
        asked = set(self.settings.reasoning.values())
        if asked & {"off", "none"}:
            if self.has_thought:
                found["thinking"] = "thought although it was told not to."
        elif self.has_thought:
            found["thinking"] = ""
        elif asked and self.answered:
            found["thinking"] = "showed no thinking in any reply, so its server may ignore that setting."
        return found

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        bound = self.connection.client.bind_tools(tools, **kwargs)
        return self.bind(**getattr(bound, "kwargs", {}))

    def _generate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        raise NotImplementedError("Call the model with `await model.ainvoke(...)`.")

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        await self._require_files_taken(messages)
        context = current()
        context.spend_call()
        # As at the gateway: another model's reply must not be scored and priced as this row's.
        kwargs.pop("model", None)
        history = [_sendable(message) for message in messages]
        if self.connection.api in ("anthropic", "google"):
            history = _with_one_system_prompt(history)
        call = Adapting(kwargs, self.connection.learnt, self.connection.sent)
        run_id = run_manager.run_id if run_manager else uuid4()
        bill = self._bill(history, kwargs)

        async def record() -> Recording:
            reply = await self._reply(history, stop, call, run_id, bill)
            timing = context.requests[run_id]
            return Recording.of(reply, (timing.done or 0) - (timing.served or 0), call.changes)

        replay = self.identity and replaying.get()
        if replay and (request := request_key(self.identity, history, stop, kwargs)):
            recording, replayed = await replay.call(request, self.role, self.service, run_id, record)
            result, call.changes = recording.result, recording.changes
            if replayed and not bill.used(result).counted:
                context.uncounted[run_id] = bill.model, bill.most
        else:
            result = await self._reply(history, stop, call, run_id, bill)
        call.remember()
        self.answered = True
        for generation in result.generations:
            self._note_who_answered(_facts_of(generation) | (result.llm_output or {}))
            if self.settings.reasoning and shows_thinking(generation.message):
                self.has_thought = True
        return result

    async def _reply(
        self,
        history: list[BaseMessage],
        stop: list[str] | None,
        call: Adapting,
        run_id: UUID,
        bill: Bill[ChatResult],
    ) -> ChatResult:
        """The service's reply. A tool call that it could not parse is the model's mistake, and so a reply too."""
        try:
            result = await self.service.call(
                lambda: self._send(history, stop, **call.next_arguments()),
                run_id,
                self.connection.loading_s,
                call.adapt,
                bill,
            )
        except MalformedToolCall as error:
            result = ChatResult(generations=[ChatGeneration(message=_with_broken_call(AIMessage(""), error))])
        for generation in result.generations:
            if lost_its_call(_facts_of(generation)):
                # The reply is kept, since its tokens are billed.
                generation.message = _with_broken_call(generation.message, "The service could not parse it.")
            generation.message = _encodable_message(generation.message)
        return result

    async def _require_files_taken(self, messages: list[BaseMessage]) -> None:
        try:
            for file in files_in(messages):
                # Their clients would fetch it from this machine, or read it as a path.
                if "base64" not in file and self.connection.api in ("google", "ollama"):
                    raise FilesNotTaken(f"{self.label} takes a file's bytes, and Bakeoff fetches no URL.")
                await asyncio.to_thread(self.check_files, PDF if file["type"] == "file" else "image")
        except ProviderError as failure:
            current().fail(failure)
            raise

    def _note_who_answered(self, facts: dict[str, Any]) -> None:
        sent = self.connection.sent
        name = self.service.credentials.clean(str(facts.get("model_name") or facts.get("model") or ""))
        # llama.cpp gives its file's path, which would put the user's home folder in every export.
        name = re.sub(r"^(/|[A-Za-z]:\\)(.*[/\\])?", "", name)[:100]
        known = sent.get("answered_by", [])
        # A row that is priced as another model must not be answered by the one that it names.
        expected = "" if self.settings.answered_by else ModelRef.stored(self.label).name
        if name not in ("", expected, *known) and len(known) < MOST_NAMES:
            sent["answered_by"] = [*known, name]

    def _bill(self, history: list[BaseMessage], arguments: dict[str, Any]) -> Bill[ChatResult]:
        def most() -> Usage:
            contents = [each.text if files_in([each]) else each.content for each in history]
            calls = [(each.additional_kwargs, getattr(each, "tool_calls", "")) for each in history]
            prompt = most_tokens(contents, calls, arguments) + sum(map(most_file_tokens, files_in(history)))
            # An agent may ask for a higher cap than its row's, or for several replies.
            asked = [arguments.get(name) for name in CAP_NAMES]
            cap = max([self.settings.max_tokens, *(each for each in asked if isinstance(each, int))])
            replies = arguments["n"] if isinstance(arguments.get("n"), int) else 1
            return Usage(TEMPLATE_TOKENS + prompt, cap * replies)

        def used(result: ChatResult) -> Usage:
            return usage_of(result.generations[0].message if result.generations else None)

        return Bill(self.role, self.label, most, used)

    async def _send(
        self,
        history: list[BaseMessage],
        stop: list[str] | None,
        reply_schema: dict[str, Any] | None = None,
        reply_words: Sequence[str] = (),
        **kwargs: Any,
    ) -> ChatResult:
        if reply_schema:
            kwargs |= self.connection.schema_arguments(reply_schema)
        if reply_words:
            kwargs |= self.connection.word_arguments(reply_words)
        kwargs = self.connection.adjust(kwargs)
        try:
            # Not ainvoke, which would trace and count the call a second time.
            return await self.connection.client._agenerate(history, stop, **kwargs)
        except (TrialEnded, NotAReply, json.JSONDecodeError, UnicodeDecodeError):
            raise
        except Exception as error:
            if is_network_error(error) or ErrorReply.behind(error) or _is_web_page(error):
                raise
            raise NotSent(f"{type(error).__name__}: {error}") from None


def _facts_of(generation: ChatGeneration) -> dict[str, Any]:
    return {**(generation.generation_info or {}), **generation.message.response_metadata}


def _with_one_system_prompt(history: list[BaseMessage]) -> list[BaseMessage]:
    """The history with its system messages joined at the start, or as the user's if there is nothing else."""
    rest = [message for message in history if not isinstance(message, SystemMessage)]
    if rest and not any(isinstance(message, SystemMessage) for message in history[1:]):
        return history
    prompt = "\n\n".join(message.text for message in history if isinstance(message, SystemMessage))
    return [SystemMessage(prompt), *rest] if rest else [HumanMessage(prompt)]


def _with_broken_call(message: BaseMessage, error: object) -> BaseMessage:
    broken = invalid_tool_call(name="unknown", args="", id=uuid4().hex, error=str(error))
    return message.model_copy(update={"tool_calls": [], "invalid_tool_calls": [broken]})


def _is_web_page(error: Exception) -> bool:
    """Whether a stock client failed on an HTML reply. It hangs the response on the error."""
    return "html" in getattr(getattr(error, "response", None), "headers", {}).get("content-type", "")


def _sendable(message: BaseMessage) -> BaseMessage:
    """The message with any malformed call's arguments emptied, since servers refuse ones that are not JSON."""
    if isinstance(message, AIMessage) and message.invalid_tool_calls:
        emptied = [
            tool_call(name=call["name"] or "unknown", args={}, id=call["id"])
            for call in message.invalid_tool_calls
        ]
        message = AIMessage(
            message.text,
            tool_calls=[*message.tool_calls, *emptied],
            additional_kwargs=message.additional_kwargs,
        )
    return _encodable_message(message)


def _encodable_message(message: BaseMessage) -> BaseMessage:
    """The message without any half of an emoji, in which a cut-off reply can end."""
    names = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs")
    parts = {name: value for name, value in vars(message).items() if name in names}
    mended = map_texts(parts, encodable)
    return message if mended == parts else message.model_copy(update=mended)
