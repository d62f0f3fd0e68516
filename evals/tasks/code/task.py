"""Python functions to write, scored by tests that the agent never sees."""

from pathlib import Path

from pydantic import Field

from bakeoff.agents.runtime.events import CheckedCode
from bakeoff.evals.datasets.formats.json_rows import has_keys
from bakeoff.evals.datasets.questions.doubts import about_repeats
from bakeoff.evals.records.suite import Case, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.validation import Record, validated
from bakeoff.evals.tasks.code.reading import read_problems
from bakeoff.evals.tasks.code.scorers import HiddenTests, VisibleTests, problem_of
from bakeoff.evals.tasks.task_type import Source, TaskType, TracePanel

RULE = TrajectoryRule.model_validate(
    {
        "mode": "in_order",
        "accepted": {"index": ["run_tests > generate_answer", "check_imports > run_tests > generate_answer"]},
        "neutral": ["write_code"],
    }
)


class CodeOptions(Record):
    attempts: int = Field(default=3, ge=1, le=20)


class _Table(CodeOptions):
    """The [code] table. Its further settings decide what passes, so they are the same for every architecture."""

    seconds: int = Field(default=5, ge=1, le=600)
    memory_mb: int = Field(default=512, ge=64, le=65_536)


class Code(TaskType):
    name = table = "code"
    options_model = CodeOptions
    default_architectures = ("react", "code_check")
    steps = ("check_imports", "run_tests", "generate_answer")
    one_try = ("check_imports", "run_tests")
    rule = RULE
    harness_class = "bakeoff.evals.tasks.code.harness:CodeHarness"
    scorers = (HiddenTests, VisibleTests)
    runs_code = True
    language = "python"
    code_start = r"\s*(def \w+\(|class \w+[(:]|import \w|from [\w.]+ import |assert )"

    def recognises(self, questions: Path) -> bool:
        is_humaneval = has_keys(questions, r'"prompt"\s*:', r'"entry_point"\s*:')
        return is_humaneval or has_keys(questions, r'"test_list"\s*:')

    def read(self, source: Source) -> Suite:
        table = validated(_Table, source.table, f"{source.toml} [code]")
        cases = read_problems(source.questions, source.columns)
        bare = sum(not case.details["visible_test"] for case in cases)
        warning = f"{bare} of {len(cases)} problems have no visible tests, so an agent sees only that its code loads."
        return Suite(
            name=source.name,
            kind=self.name,
            subject="Python functions",
            cases=cases,
            trajectory=RULE,
            options={"attempts": table.attempts},
            details=table.model_dump(exclude={"attempts"}),
            warnings=(*about_repeats(cases), *([warning] if bare else [])),
        )

    def fits_a_table(self, suite: Suite) -> bool:
        return False

    def takes_free_questions(self, suite: Suite) -> bool:
        return False

    def reference(self, case: Case) -> str:
        return f"{case.details['entry_point']} passes the hidden tests."

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        return [
            TracePanel("Scored code", problem_of(case).code_in(trial.answer), self.language),
            TracePanel("Hidden tests that it must pass", case.details["test"].strip(), self.language),
        ]

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        causes = {"imports_checked": "bad syntax or import", "tested": "a visible test failed"}
        return next((causes[event.kind] for event in trial.events(CheckedCode) if event.error), "")
