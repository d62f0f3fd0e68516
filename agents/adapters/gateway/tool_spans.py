"""An agent's path, read from the tool calls that go out to it and the results that come back."""

import re
from collections.abc import Iterable, Sequence
from uuid import UUID, uuid4

from bakeoff.agents.adapters.gateway.protocol import Item, ModelCall, Result, ToolCall
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.agents.runtime.values import parsed

NO_RESULT = "The agent sent the model no result for this call."
# The protocol has no mark for a failed call. These are the words of the usual frameworks, and of MCP servers.
_FAILED = re.compile(
    r"\AError(:\s| (executing|invoking|calling|in|while parsing) tool)"
    r"|\AAn error occurred while (running the tool|parsing tool)|Fix the errors and try again\.\Z"
)
# pydantic-ai and smolagents take the answer as a call to a tool of this name.
_ANSWER_TOOLS = ("final_result", "final_answer")


class ToolSpans:
    """Traces tool calls. A span runs from the reply that asked for the call to the request with its result."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._waiting: dict[str, tuple[UUID, ToolCall, ModelCall]] = {}
        # Our own spans, and those that already stand for a call.
        self._taken: set[UUID] = set()
        # The latest reply's calls. An agent may end its run with these, and then sends no result.
        self._latest: set[str] = set()

    def open(self, calls: Sequence[ToolCall], request: ModelCall) -> None:
        self._latest = {call.id for call in calls}
        for call in calls:
            run_id = uuid4()
            self._tracer.on_tool_start(
                {"name": call.name}, call.arguments, run_id=run_id, inputs=call.parsed()
            )
            self._waiting[call.id] = (run_id, call, request)
            self._taken.add(run_id)

    def close(self, items: Iterable[Item]) -> None:
        results = [item for item in items if isinstance(item, Result) and item.call_id in self._waiting]
        self._settle({result.call_id: str(result.content) for result in results})

    def cut_short(self) -> None:
        """Note that the agent crashed or was stopped, so that a call without a result counts as failed."""
        self._latest = set()

    def close_the_rest(self) -> None:
        self._settle(dict.fromkeys(self._waiting))

    def _settle(self, results: dict[str, str | None]) -> None:
        # By name first, so that a likeness cannot take the span of another call.
        for by_name in (True, False):
            for id in results.keys() & self._waiting.keys():
                if self._traced_already(id, results[id], by_name):
                    self._tracer.forget(self._waiting.pop(id)[0])
        for id in results.keys() & self._waiting.keys():
            run_id, call, request = self._waiting.pop(id)
            result = results[id]
            valid = call.name in request.tools and call.parsed() is not None
            if result is None and (call.name == request.forced or call.name.startswith(_ANSWER_TOOLS)):
                self._tracer.forget(run_id)
            elif result is None and not (valid and id in self._latest):
                self._tracer.on_tool_error(ValueError(NO_RESULT), run_id=run_id)
            elif result is not None and (not valid or _reports_failure(result)):
                self._tracer.on_tool_error(ValueError(result), run_id=run_id)
            else:
                self._tracer.on_tool_end(result or "", run_id=run_id)

    def _traced_already(self, id: str, result: str | None, by_name: bool) -> bool:
        """Whether one of the suite's tools traced this call. A renamed one is known by its arguments or result."""
        ours, call, _ = self._waiting[id]
        values = list((call.parsed() or {}).values())
        for run_id, name, given, output in self._tracer.tools_after(ours):
            same_input = isinstance(given, dict) and bool(values) and list(given.values()) == values
            alike = same_input or (bool(output) and output == result)
            if run_id not in self._taken and (name == call.name if by_name else alike):
                self._taken.add(run_id)
                return True
        return False


def _reports_failure(result: str) -> bool:
    fields = parsed(result)
    if not isinstance(fields, dict):
        return bool(_FAILED.search(result))
    if isinstance(worked := fields.get("ok", fields.get("success")), bool):
        return not worked
    flagged = fields.get("isError") or fields.get("is_error") or fields.get("status") == "error"
    # As a number, `error` is a measurement.
    return bool(flagged or (fields.get("error") and isinstance(fields["error"], str | dict | list | bool)))
