"""One callback handler that turns any LangChain run into spans."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from time import perf_counter
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt, ParentCommand

from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.documents import passages_of
from bakeoff.agents.runtime.events import Retrieved
from bakeoff.agents.runtime.recording import MAX_SHOWN, MAX_VALUE, Recorder
from bakeoff.agents.runtime.reply_facts import usage_of
from bakeoff.agents.runtime.spans import Span, Usage
from bakeoff.agents.runtime.values import as_text, parsed


@dataclass
class _Run:
    id: int
    parent_id: int | None
    kind: Literal["node", "model", "tool"]
    name: str
    input: Any
    start: float
    turn: int
    end: float | None = None
    output: Any = None
    error: str = ""
    # The tools that a model was shown.
    offered: Any = None


class Tracer(BaseCallbackHandler):
    """Notes each node, model call and tool call as it runs. `spans` copies their values later, off the clock."""

    run_inline = True
    raise_error = True

    def __init__(self, context: TrialContext) -> None:
        self.context = context
        self._runs: dict[UUID, _Run] = {}
        self._numbers = count(1)
        self._retrievers: set[int] = set()
        # A LangChain client's calls on their way to the gateway, with the span that each was made in.
        self._relayed: dict[UUID, int | None] = {}
        # Runs that are not spans (the graph itself, routers) pass their parent on to their children.
        self._enclosing: dict[UUID | None, int | None] = {}

    def restart(self, context: TrialContext) -> None:
        """Forget a run of the trial that does not count, and begin again from this context."""
        vars(self.context).update(vars(context))
        self._runs.clear()
        self._relayed.clear()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make its context the current one, and trace every model and tool call, until the block ends."""
        token = var_child_runnable_config.set({"callbacks": [self]})
        try:
            with self.context.active():
                yield
        finally:
            var_child_runnable_config.reset(token)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **run: Any) -> None:
        is_node = any(tag.startswith("graph:step:") for tag in run.get("tags") or ())
        if is_node and not run["name"].startswith("__"):
            self._open("node", run["name"], inputs, run_id, run)
        else:
            self._enclosing[run_id] = self._enclosing.get(run.get("parent_run_id"))

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **run: Any) -> None:
        gateway = self.context.gateway_url
        if gateway and gateway in str(serialized):
            # The gateway makes the real call, which would otherwise be counted twice.
            self._relayed[run_id] = self._enclosing.get(run.get("parent_run_id"))
            return
        name = (run.get("metadata") or {}).get("ls_model_name") or "model"
        self._open("model", name, messages[0], run_id, run)
        if not run.get("parent_run_id") and (waiting := list(self._relayed)):
            self._runs[run_id].parent_id = self._relayed.pop(waiting[0], None)
        self._runs[run_id].offered = (run.get("invocation_params") or {}).get("tools")

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **run: Any) -> None:
        arguments = run.get("inputs")
        # Copied at once, as a result is, because a tool may change the objects that it takes and returns.
        given = parsed(input_str) if arguments is None else Recorder().plain(arguments)
        self._open("tool", serialized["name"], given, run_id, run)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **run: Any) -> None:
        self._close(run_id, outputs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **run: Any) -> None:
        first = response.generations[0][0]
        self._close(run_id, first.message if isinstance(first, ChatGeneration) else first.text)

    def on_tool_end(self, output: Any, *, run_id: UUID, **run: Any) -> None:
        failed = isinstance(output, ToolMessage) and output.status == "error"
        result = output if isinstance(output, ToolMessage) else Recorder().plain(output)
        self._close(run_id, result, error=output.text if failed else "")

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        # LangGraph carries a command to a parent graph as an exception.
        if isinstance(error, ParentCommand):
            self._close(run_id, error.args[0])
        elif isinstance(error, GraphInterrupt) and (paused := self._runs.get(run_id)):
            # It has neither failed nor done its step, and runs again if the graph is resumed.
            paused.kind = "node"
            paused.name += " (paused)"
            self._close(run_id, None)
        else:
            self._close(run_id, None, error=str(error) or type(error).__name__)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **run: Any) -> None:
        parent = self._enclosing.get(run.get("parent_run_id"))
        # One inside another, as under a reranker, is part of the outer one's work.
        if parent in self._retrievers:
            self._enclosing[run_id] = parent
        else:
            self._open("node", run.get("name") or "retriever", query, run_id, run)
            self._retrievers.add(self._runs[run_id].id)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **run: Any) -> None:
        if search := self._runs.get(run_id):
            passages = passages_of(documents)
            self._close(run_id, passages)
            self.context.record(Retrieved(str(search.input), passages))

    def _open(self, kind: Any, name: str, given: Any, run_id: UUID, run: dict[str, Any]) -> None:
        parent = self._enclosing.get(run.get("parent_run_id"))
        self._enclosing[run_id] = number = next(self._numbers)
        self._runs[run_id] = _Run(number, parent, kind, name, given, perf_counter(), self.context.turn)

    def _close(self, run_id: UUID, output: Any, error: str = "") -> None:
        self._relayed.pop(run_id, None)
        if run := self._runs.get(run_id):
            run.end = perf_counter()
            run.output = output
            run.error = error

    def tools_after(self, run_id: UUID) -> list[tuple[UUID, str, Any, str]]:
        """The run, name, input and output of each tool call that began after this one."""
        first = self._runs[run_id].id
        later = [(id, run) for id, run in list(self._runs.items()) if run.kind == "tool" and run.id > first]
        return [(id, run.name, run.input, as_text(Recorder().value(run.output))) for id, run in later]

    def tool_calls(self) -> list[tuple[str, Any, Any, str]]:
        """The name, input, output and error of each tool call of this turn that no other tool made."""
        runs = {run.id: run for run in list(self._runs.values()) if run.turn == self.context.turn}
        inside = set[int | None]()
        for run in runs.values():
            if run.kind == "tool" or run.parent_id in inside:
                inside.add(run.id)
        outermost = (run for run in runs.values() if run.kind == "tool" and run.parent_id not in inside)
        return [(run.name, run.input, run.output, run.error) for run in outermost]

    def forget(self, run_id: UUID) -> None:
        del self._runs[run_id]

    def running_step(self) -> str:
        unfinished = [run for run in list(self._runs.values()) if run.end is None and run.kind != "model"]
        return unfinished[-1].name if unfinished else ""

    def calls(self) -> list[tuple[str, Usage]]:
        """The model and tokens of each call that got a reply."""
        return [(run.name, usage_of(run.output)) for run in self._model_runs() if run.output is not None]

    def replies(self) -> list[AIMessage]:
        return [run.output for run in self._model_runs() if isinstance(run.output, AIMessage)]

    def _model_runs(self) -> list[_Run]:
        return [run for run in list(self._runs.values()) if run.kind == "model"]

    def missed_calls(self) -> bool:
        """Whether the agent called a model in a way that left no span."""
        traced = [run_id for run_id, run in list(self._runs.items()) if run.kind == "model"]
        foreign = [run_id for run_id in traced if run_id not in self.context.requests]
        # The budget also counts a call to the row's model that was made with its callbacks taken off.
        return len(self.context.own_calls) > len(foreign) or self.context.calls > len(traced)

    def tools_in_reach(self) -> set[str]:
        """The names of those that were called, or shown to a model."""
        runs = list(self._runs.values())
        shown = [tool for run in runs for tool in run.offered or () if isinstance(tool, dict)]
        names = {tool.get("function", tool).get("name") for tool in shown}
        return set(filter(None, names)) | {run.name for run in runs if run.kind == "tool"}

    def spans(self, ended: float, recorder: Recorder) -> tuple[Span, ...]:
        """The trace on the trial's clock."""
        clock = self.context.clock
        spans = []
        for run_id, run in list(self._runs.items()):
            began = run.start
            end = min(run.end or ended, ended)
            waited = 0.0
            request = self.context.requests.get(run_id)
            if request and request.served and request.done:
                began = request.served
                end = request.done
                waited = request.served - request.asked
            start = clock.at(began)
            room = MAX_SHOWN if run.kind == "node" else MAX_VALUE
            spans.append(
                Span(
                    id=run.id,
                    parent_id=run.parent_id,
                    kind=run.kind,
                    name=run.name,
                    start_s=round(start, 6),
                    duration_s=round(max(0.0, clock.at(end) - start), 6),
                    wait_s=round(waited, 6),
                    given=recorder.value(run.input, room),
                    returned=recorder.value(run.output, room),
                    error=recorder.value(run.error if run.end else "Cut off when the trial ended."),
                    turn=run.turn,
                    replayed=bool(request and request.replayed),
                    usage=usage_of(run.output).stored() if run.kind == "model" else Usage(),
                )
            )
        return tuple(spans)
