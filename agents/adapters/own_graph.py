"""A user's LangGraph graph as an Agent, with its own state keys, context, checkpointer and interrupts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_origin

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from bakeoff.agents.adapters.answers import (
    ANSWER_KEYS,
    NAME_IT,
    follow,
    output_of,
    read_reply,
    record_documents,
    text_of,
)
from bakeoff.agents.adapters.graph import INTERRUPTED, GraphAgent, added_messages
from bakeoff.agents.adapters.graph_context import GraphContext
from bakeoff.agents.adapters.interrupts import Person
from bakeoff.agents.adapters.keys import find_question_key, inputs_for
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.row_model import LOADED, STAND_IN, replace_loader
from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.attachments import refuse_files
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError, Interrupted, ModelUnavailable

SETTINGS = (
    "question_key", "answer_key", "interrupts", "resume", "model_key", "model_loader",
    "context.NAME", "configurable.NAME", "input.NAME",
)  # fmt: skip


@dataclass(frozen=True)
class Wiring:
    """How a graph is to be asked. It is worked out, and checked, before any model is at hand."""

    keys: tuple[str, ...]
    question_key: str
    answer_key: str
    inputs: dict[str, Any]
    context: GraphContext
    configurable: dict[str, Any]
    person: Person | None
    loader: str

    @classmethod
    def of(cls, graph: Graph, name: str, options: Options, *, has_row: bool = True) -> "Wiring":
        """Work out the wiring. Without `has_row`, the graph is already known to run on its own model."""
        # A graph from the functional API has no state, and is given both usual keys.
        builder = getattr(graph, "builder", None)
        keys = tuple(builder.schemas[builder.input_schema]) if builder else ("question", "messages")
        outputs = tuple(builder.schemas[builder.output_schema]) if builder else ()
        inputs = {key: options[option] for key, option in options.under("input").items()}
        question_key = options.text("question_key")
        answer_key = options.text("answer_key")
        named = [(key, keys) for key in (question_key, *inputs)] + [(answer_key.partition(".")[0], outputs)]
        for key, among in named:
            if key and builder and key not in among:
                raise InputError(f"The state of {name} has no key '{key}'. It has: {', '.join(among)}.")
        question_key = question_key or find_question_key([key for key in keys if key not in inputs], name)
        if builder and not answer_key and not {"messages", *ANSWER_KEYS} & {*outputs}:
            answer_key = _only_output(
                [key for key in outputs if key not in (question_key, "inputs", *inputs)], name
            )
        context = GraphContext.of(graph.context_schema, name, options, has_row=has_row)
        if loader := options.text("model_loader"):
            replace_loader(loader, name)
        # Nothing declares these, so they are left unread, and the run warns that it could not check them.
        configurable = {key: options.given[option] for key, option in options.under("configurable").items()}
        person = Person.of(options)
        options.refuse_others(name, [*context.types, *SETTINGS])
        return cls(keys, question_key, answer_key, inputs, context, configurable, person, loader)

    @property
    def takes_model(self) -> bool:
        return bool(self.context.model_keys or self.loader)

    def agent(self, graph: Graph, model: ChatModel) -> "OwnGraph":
        return OwnGraph(graph, self, model, self.context.values(model))


def _only_output(keys: list[str], name: str) -> str:
    if len(keys) != 1:
        raise InputError(
            f"It is not plain which key of {name} holds the answer: {', '.join(keys)}. {NAME_IT}"
        )
    return keys[0]


def _origin(annotation: Any) -> Any:
    return get_origin(annotation) or annotation


@dataclass(frozen=True)
class OwnGraph(GraphAgent):
    wiring: Wiring
    model: ChatModel
    context: dict[str, Any]

    async def _answer(self, messages: list[BaseMessage], config: RunnableConfig) -> Reply:
        return self._read(await self._run(messages, config))

    async def _run(self, messages: list[BaseMessage], config: RunnableConfig) -> Any:
        wiring = self.wiring
        graph = self._blank()
        config["configurable"] = wiring.configurable | self.context | config["configurable"]
        data = {"inputs": dict(current().inputs)} if "inputs" in wiring.context.types else {}
        context = data | self.context if graph.context_schema and not wiring.context.absent else None
        # With a checkpointer it has the earlier turns already, unless new messages replace the old.
        replaces = isinstance(graph.channels.get("messages"), LastValue)
        remembers = bool(self.graph.checkpointer) and current().turn > 1 and not replaces
        given: Any = inputs_for(wiring.question_key, wiring.keys, messages, remembers) | wiring.inputs
        if not hasattr(graph, "builder"):
            # An entrypoint says what it takes in the type of its parameter.
            text, turns = (current().question, messages[-1:]) if remembers else (current().asked, messages)
            if _origin(graph.InputType) is str:
                refuse_files(messages, "Let it take a list of messages.")
            given = {str: text, list: turns}.get(_origin(graph.InputType), given)
        LOADED.set((wiring.loader, self.model))
        for _ in range(config["recursion_limit"]):
            state = await self._invoke(graph, given, config, context)
            if not wiring.person:
                return state
            paused = await graph.aget_state(config)
            if paused.interrupts:
                given = Command(
                    resume={each.id: wiring.person.answer(each.value) for each in paused.interrupts}
                )
            elif paused.next and wiring.person.approves:
                given = None
            else:
                return state
        raise GraphRecursionError

    async def _invoke(self, graph: Graph, given: Any, config: RunnableConfig, context: Any) -> Any:
        try:
            return await graph.ainvoke(given, config, context=context)
        except Exception as error:
            if STAND_IN not in str(error):
                raise
        outage = ModelUnavailable(
            f"The graph does not load '{self.wiring.context.model_keys[0]}' with init_chat_model. Name the function "
            "that makes its model with @model_loader=NAME, or keep its own model with @model_key=none."
        )
        raise current().fail(outage)

    def _blank(self) -> Graph:
        """The graph with this trial's own checkpointer, so that it starts empty and writes to no real database."""
        own = self.graph.checkpointer
        saver = InMemorySaver(serde=getattr(own, "serde", None)) if own or self.wiring.person else None
        kept = current().scratch
        # A checkpointer that is there only for interrupts lasts for one turn.
        saver = kept.setdefault("checkpointer", saver) if own else saver
        store = self.graph.store or kept.setdefault("store", InMemoryStore())
        return self.graph.copy({"checkpointer": saver, "store": store})

    def _read(self, state: Any) -> Reply:
        if not isinstance(state, Mapping):
            return read_reply(state, self.wiring.answer_key)
        record_documents(state)
        last = follow(state, "messages.-1")
        if isinstance(last, dict) and last.get("role") == "assistant":
            last = AIMessage(text_of(last))
        first = [self.wiring.answer_key] if self.wiring.answer_key else ["answer", "structured_response"]
        found = [follow(state, key) for key in first]
        if not self.wiring.answer_key:
            found += [last] if isinstance(last, AIMessage | ToolMessage) else []
            found += [state.get(key) for key in ANSWER_KEYS]
        answer = next(filter(text_of, found), None)
        text = text_of(answer)
        has_breakpoints = self.graph.interrupt_before_nodes or self.graph.interrupt_after_nodes
        paused = state.get("__interrupt__") or has_breakpoints
        if paused and (not text or getattr(last, "tool_calls", None)):
            fix = " Answer for one with @interrupts=approve or @interrupts=refuse."
            raise Interrupted(INTERRUPTED if self.wiring.person else INTERRUPTED + fix)
        if text:
            return Reply(
                text, isinstance(last, ToolMessage), output=output_of(answer), messages=added_messages(state)
            )
        asked = (self.wiring.question_key, *self.wiring.inputs)
        others = [key for key, it in state.items() if key not in asked and isinstance(it, str) and it]
        elsewhere = others and "answer" not in self.graph.channels
        return Reply("", why_empty=f"There is text in: {', '.join(others)}. {NAME_IT}" if elsewhere else "")
