"""Questions answered by querying a SQLite database."""

import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import Field

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import CheckedQuery, RanQuery
from bakeoff.agents.tools.sql.database import QueryFailed, ReadOnlyDatabase, query_in
from bakeoff.evals.datasets.questions.reading import read_questions
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.suite import Case, Misreading, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.trust import require_inside
from bakeoff.evals.records.validation import Record, validated
from bakeoff.evals.tasks.sql.files import digest_of, find_database, path_of
from bakeoff.evals.tasks.sql.scorers import ORDERED, QueryRan, SameRows, ValueStated, expected_rows
from bakeoff.evals.tasks.task_type import Source, TaskType, TracePanel

RULE = TrajectoryRule.model_validate(
    {
        "mode": "in_order",
        "accepted": {
            "index": [
                "show_schema > run_query > generate_answer",
                "list_tables > show_schema > check_query > run_query > generate_answer",
            ]
        },
        "neutral": ["write_query"],
    }
)

NO_QUERY = "no query was run"


class SqlOptions(Record):
    attempts: int = Field(default=3, ge=1, le=20)
    shown_chars: int = Field(default=2000, ge=200)


class _Table(SqlOptions):
    """The [sql] table. Its further settings decide what passes, so they are the same for every architecture."""

    database: str = ""
    seconds: float = Field(default=5, gt=0, le=600)
    max_rows: int = Field(default=10_000, ge=20, le=1_000_000)
    extra_columns: int = Field(default=2, ge=0)


class Sql(TaskType):
    name = table = "sql"
    options_model = SqlOptions
    default_architectures = ("react", "sql_graph")
    steps = ("list_tables", "show_schema", "check_query", "run_query", "look_up_values", "generate_answer")
    one_try = ("check_query", "run_query")
    rule = RULE
    causes_if_wrong = (NO_QUERY,)
    harness_class = "bakeoff.evals.tasks.sql.harness:SqlHarness"
    scorers = (QueryRan, SameRows, ValueStated)
    columns = ("sql", "ordered")
    blamed_steps = {"the query found nothing": ("run_query",)}
    language = "sql"
    code_start = r"\s*(SELECT|WITH|CREATE)\s|\s*(?is:select\s.*\sfrom\s)"

    def read(self, source: Source) -> Suite:
        table = validated(_Table, source.table, f"{source.toml} [sql]")
        path = find_database(source.toml, table.database)
        require_inside(source.toml.parent, path)
        digest = digest_of(path)
        database = ReadOnlyDatabase(path, table.seconds, table.max_rows)
        try:
            if not database.definitions():
                raise QueryFailed("it has no tables.")
        except QueryFailed as error:
            raise InputError(f"{path} cannot be used: {error} Name a SQLite file under [sql].") from None
        questions = read_questions(source.questions, source.columns, details=self.columns)
        options = set(SqlOptions.model_fields)
        # A bundled suite must still be found after Bakeoff is installed somewhere else.
        stored = path.relative_to(DATA).as_posix() if path.is_relative_to(DATA) else str(path)
        return Suite(
            name=source.name,
            kind=self.name,
            subject="the user's data",
            cases=questions.cases,
            trajectory=RULE,
            options=table.model_dump(include=options),
            details=table.model_dump(exclude=options) | {"database": stored, "sha256": digest},
            warnings=questions.warnings + _try_references(database, questions.cases, source.questions),
        )

    def write(self, suite: Suite, folder: Path) -> dict[str, Any]:
        shutil.copyfile(path_of(suite), folder / "database.sqlite")
        limits = {name: value for name, value in suite.details.items() if name not in ("database", "sha256")}
        return suite.options | limits

    def outside_files(self, suite: Suite) -> dict[str, Path]:
        path, digest = path_of(suite), suite.details["sha256"]
        # One that has gone or changed must not keep the results from being shared.
        return {digest: path} if path.is_file() and digest_of(path) == digest else {}

    def covers(self, suite: Suite, other: Suite) -> bool:
        return bool(suite.details["sha256"] == other.details.get("sha256"))

    def reference(self, case: Case) -> str:
        return str(case.details.get("sql") or super().reference(case))

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        answer, reference = super().trace_panels(case, trial)
        ran = trial.events(RanQuery)
        checked = trial.events(CheckedQuery)
        tried = ran[-1:] or checked[-1:]
        query = TracePanel(
            "Scored query" if "sql" in case.details else "Last query",
            tried[0].query if tried else query_in(trial.answer),
            self.language,
            result=ran[-1].result if ran else "",
            error=tried[0].error if tried else "",
        )
        if "sql" not in case.details:
            return [answer, reference, query]
        return [query, TracePanel("Reference query", reference.text, self.language), answer]

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        ran = trial.events(RanQuery)
        if any(event.error for event in ran) or any(event.error for event in trial.events(CheckedQuery)):
            return "a query failed"
        return NO_QUERY if not ran else "the query found nothing" if ran[-1].empty else ""


def _try_references(database: ReadOnlyDatabase, cases: tuple[Case, ...], file: Path) -> tuple[str, ...]:
    """Refuses a reference that does not run, and warns of those that would mislead."""
    doubts = defaultdict(list)
    misplaced = "Answers that look like queries belong in a column called sql"
    for case in cases:
        where = f"{file}, question {case.question[:60]!r}"
        if case.details.get("ordered", "").lower() not in ORDERED:
            raise InputError(f"{where}, column ordered: write yes or no, or leave it empty.")
        if "sql" not in case.details:
            if any(answer.upper().startswith("SELECT ") and query_in(answer) for answer in case.answers):
                doubts[misplaced].append(case.id)
            continue
        try:
            expected = expected_rows(database, case)
        except QueryFailed as error:
            raise InputError(
                f"{where}, column sql: {error} Correct the query, or [sql] in suite.toml."
            ) from None
        if expected.empty:
            doubts["A reference query finds nothing, as many wrong ones would"].append(case.id)
        if expected.arbitrary and not expected.choices:
            doubts["A reference query's LIMIT cuts a tie, so other rows get no score"].append(case.id)
    return tuple(
        (Misreading if doubt == misplaced else str)(f"{doubt} ({len(ids)} in all): {', '.join(ids[:5])}.")
        for doubt, ids in doubts.items()
    )
