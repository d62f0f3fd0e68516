"""Requests met by choosing among many tools: one call that is checked, or a task of several steps."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import Routed, SelectedTools
from bakeoff.agents.tools.catalogue.definitions import ToolOptions, sendable_name
from bakeoff.agents.tools.catalogue.mcp_server import McpServer
from bakeoff.evals.datasets.questions.doubts import about_repeats
from bakeoff.evals.datasets.questions.reading import read_questions
from bakeoff.evals.records.suite import Case, Step, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.trust import require_inside
from bakeoff.evals.records.validation import validated
from bakeoff.evals.scoring.trajectory import FINAL_STEP
from bakeoff.evals.tasks.task_type import Source, TaskType, TracePanel
from bakeoff.evals.tasks.tools import calls, tool_files
from bakeoff.evals.tasks.tools.scorers import RightArguments, RightCalls, RightTool
from bakeoff.evals.tasks.tools.tool_sets import (
    NEUTRAL,
    ToolSets,
    expected,
    local_tools,
    needed,
    schemas,
    single_step,
)

ROUTED_AWAY = "routed away from a needed tool"


class _Table(ToolOptions):
    answers: str = ""
    definitions: str = ""
    mcp: McpServer | None = None


class Tools(TaskType):
    name = "tools"
    table = "tools"
    options_model = ToolOptions
    default_architectures = ("react", "tool_router")
    rule = TrajectoryRule(neutral=NEUTRAL)
    steps = (FINAL_STEP,)
    root_causes = (ROUTED_AWAY,)
    harness_class = "bakeoff.evals.tasks.tools.harness:ToolsHarness"
    scorers = (RightCalls, RightTool, RightArguments)
    columns = ("calls",)

    def recognises(self, questions: Path) -> bool:
        return tool_files.is_bfcl(questions)

    def read(self, source: Source) -> Suite:
        where = f"{source.toml} [tools]"
        folder = source.toml.parent
        table = validated(_Table, source.table, where)
        require_inside(folder, folder / table.answers, folder / table.definitions)
        bfcl = tool_files.is_bfcl(source.questions)
        if sum(map(bool, (table.mcp, table.definitions, bfcl))) > 1:
            raise InputError(f"{where}: tools come from one of mcp, definitions or a BFCL file. Keep one.")
        if table.answers and not bfcl:
            raise InputError(f"{where}: answers applies only to a file in BFCL's shape. Delete it.")
        details: dict[str, Any] = {}
        if bfcl:
            cases = tool_files.read_bfcl(source.questions, folder / table.answers if table.answers else None)
            details["definitions"] = []
            warnings = tuple(about_repeats(cases))
        else:
            written = read_questions(source.questions, source.columns, details=self.columns)
            cases = tuple(_completed(case, f"{source.questions}, case {case.id}") for case in written.cases)
            warnings = written.warnings
        if table.definitions:
            details["definitions"] = tool_files.read_definitions(folder / table.definitions)
        if table.mcp:
            details |= {"mcp": table.mcp.model_dump(mode="json"), "folder": str(folder.resolve())}
        suite = Suite(
            name=source.name,
            kind=self.name,
            cases=cases,
            trajectory=self.rule,
            options={name: value for name, value in source.table.items() if name in ToolOptions.model_fields},
            details=details,
            warnings=warnings,
        )
        if not table.mcp:
            ToolSets(suite, local_tools(suite)).check(None)
        return suite

    def write(self, suite: Suite, folder: Path) -> dict[str, Any]:
        if self.starts_programs(suite):
            raise InputError(
                f"{suite.name} has an MCP server, which may need the files beside it. "
                f"Copy its folder into {folder.parent.parent} instead."
            )
        if not (definitions := suite.details.get("definitions")):
            return dict(suite.options)
        (folder / "tools.json").write_text(json.dumps(definitions, indent=2), "utf-8")
        return suite.options | {"definitions": "tools.json"}

    def fits_a_table(self, suite: Suite) -> bool:
        return not any("functions" in case.details for case in suite.cases)

    def takes_free_questions(self, suite: Suite) -> bool:
        return not all(map(single_step, suite.cases))

    def starts_programs(self, suite: Suite) -> bool:
        return "mcp" in suite.details

    def needs_no_work(self, suite: Suite, case: Case) -> bool:
        return expected(case) == [] or case.unanswerable

    def reference(self, case: Case) -> str:
        if (wanted := expected(case)) is None:
            return super().reference(case)
        shown = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in wanted)
        return " + ".join(shown) or "No call."

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        answer, reference = super().trace_panels(case, trial)
        if (wanted := expected(case)) is None:
            return [answer, reference]
        made = calls.first_calls(trial.spans, NEUTRAL)
        return [
            TracePanel("Calls made", _written(made)),
            TracePanel("Calls expected", _written(wanted)),
            answer,
        ]

    def choice(self, case: Case, trial: Trial) -> tuple[str, str] | None:
        if (wanted := expected(case)) is None:
            return None
        made = calls.first_calls(trial.spans, NEUTRAL)
        # A crash is not a decision to call nothing, and must stay off the diagonal.
        return calls.label(wanted), calls.label(made) if trial.status == "ok" else "(failed)"

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        narrowed = [
            event.tools
            for event in trial.evidence
            if isinstance(event, Routed | SelectedTools) and event.tools is not None
        ]
        ways = [{step.name for step in path} & needed(case) for path in case.paths] or [needed(case)]
        if narrowed and not any(way <= {name for names in narrowed for name in names} for way in ways):
            return ROUTED_AWAY
        if (wanted := expected(case)) is None:
            return ""
        made = calls.first_calls(trial.spans, set(suite.trajectory.neutral) - needed(case))
        scores = calls.score_calls(wanted, made, schemas(suite, case))
        return "" if scores["answer"].value else "wrong arguments" if scores["tool"].value else "wrong tool"


def _completed(case: Case, where: str) -> Case:
    """Parse a case's calls, or give its paths the names that the model sees and make them end in the reply."""
    if "calls" in case.details:
        if case.paths or case.answers:
            raise InputError(f"{where}: give `calls` for one step, or an answer and trajectory, not both.")
        return case.model_copy(
            update={"details": {"calls": tool_files.expected_calls(case.details["calls"], where)}}
        )
    paths = tuple(
        (
            *(Step(name=sendable_name(s.name), arguments=s.arguments) for s in path if s.name != FINAL_STEP),
            Step(name=FINAL_STEP),
        )
        for path in case.paths
    )
    return case.model_copy(update={"paths": paths})


def _written(made: Sequence[calls.Call]) -> str:
    """Write calls as a trace does. One that failed has no arguments to score."""
    return "\n".join(
        f"→ {name}({'failed' if arguments is None else json.dumps(arguments, ensure_ascii=False)})"
        for name, arguments in made
    )
