"""Questions answered by querying a SQLite database."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from pydantic import Field

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.stoppable import stoppable
from bakeoff.agents.tools.sql.database import QueryFailed, ReadOnlyDatabase, query_in
from bakeoff.evals.kinds.kind import Kind, Setting, Source
from bakeoff.evals.kinds.sql.result_sets import SCORER, Expected, difference, expect
from bakeoff.evals.questions.reading import read_questions
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.records.validation import Record, validated
from bakeoff.evals.scoring.keyless import matching

if TYPE_CHECKING:
    from bakeoff.agents.tools.toolbox import Toolbox

SUFFIXES = (".sqlite", ".sqlite3", ".db")
# A query that was in time during its trial must not fail because the machine is busier at scoring.
SCORING_PATIENCE = 4
RULE = TrajectoryRule.model_validate(
    {
        "mode": "in_order",
        "accepted": {"index": ["list_tables > show_schema > check_query > run_query > generate_answer"]},
        "neutral": ["write_query"],
    }
)
_ORDERED = {"": None, "yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class SqlOptions(Record):
    attempts: int = Field(default=3, ge=1, le=20)
    shown_chars: int = Field(default=2000, ge=200)


class _Table(SqlOptions):
    """Beyond the options, these decide what passes, so they are the same for every architecture."""

    database: str = ""
    seconds: float = Field(default=5, gt=0, le=600)
    max_rows: int = Field(default=10_000, ge=20, le=1_000_000)
    extra_columns: int = Field(default=2, ge=0)


class Sql(Kind):
    name = table = "sql"
    options_model = SqlOptions
    default_architectures = ("react", "sql_graph")
    steps = ("list_tables", "show_schema", "check_query", "run_query", "look_up_values", "generate_answer")
    measures = {
        "query_ran": "Whether the agent's final query ran without an error, right or not.",
        "value_stated": "Where the reference query gives one value, whether the reply states it.",
    }

    def read(self, source: Source) -> Suite:
        table = validated(_Table, source.table, f"{source.toml} [sql]")
        path = _find_database(source.toml, table.database)
        digest = _digest(path)
        database = ReadOnlyDatabase(path, table.seconds, table.max_rows)
        try:
            if not database.definitions():
                raise QueryFailed("it has no tables.")
        except QueryFailed as error:
            raise InputError(f"{path} cannot be used: {error} Name a SQLite file under [sql].") from None
        cases = read_questions(source.questions, source.columns, details=("sql", "ordered"))
        options = set(SqlOptions.model_fields)
        # A bundled suite must still be found after Bakeoff is installed somewhere else.
        stored = path.relative_to(DATA).as_posix() if path.is_relative_to(DATA) else str(path)
        return Suite(
            name=source.name,
            kind=self.name,
            subject="the user's data",
            cases=cases,
            trajectory=RULE,
            options=table.model_dump(include=options),
            details=table.model_dump(exclude=options) | {"database": stored, "sha256": digest},
            warnings=_try_references(database, cases, source.questions),
        )

    def check(self, suite: Suite, plan: Plan, options: SqlOptions) -> list[str]:
        import_module("bakeoff.agents.tools.sql.toolbox")  # so that a plan can override its prompts
        _open(suite)
        return []

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        details = suite.details
        said = [
            f"{Path(details['database']).name} is read-only, and a query may take {details['seconds']:g} s "
            f"and return {details['max_rows']:,} rows. Its schema and the rows found are sent to the models."
        ]
        if any(map(self.scores_answer, suite.cases)):
            said.append("A question with a reference query is scored by the rows of the agent's last query.")
        return said

    async def equip(self, setting: Setting) -> "Callable[[Case], Toolbox]":
        from bakeoff.agents.tools.sql.toolbox import SqlTools

        database = await asyncio.to_thread(_open, setting.suite)
        definitions = await asyncio.to_thread(database.definitions)
        tools = {
            by_query: SqlTools(
                database,
                definitions,
                setting.suite.subject,
                scored_by_query=by_query,
                **setting.options.model_dump(),
            )
            for by_query in (False, True)
        }
        return lambda case: tools[self.scores_answer(case)]

    def scores_answer(self, case: Case) -> bool:
        return "sql" in case.details

    def reference(self, case: Case) -> str:
        return str(case.details.get("sql") or super().reference(case))

    async def score(
        self, suite: Suite, plan: Plan, case: Case, trial: Trial, options: Any
    ) -> dict[str, Score]:
        return await stoppable(lambda stop: _score(suite, case, trial, stop))

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        for event in trial.evidence:
            if event["kind"] in ("query_checked", "queried") and event["error"]:
                return "a query failed"
        ran = [event for event in trial.evidence if event["kind"] == "queried"]
        return "no query was run" if not ran else "the query found nothing" if ran[-1]["empty"] else ""


def _score(suite: Suite, case: Case, trial: Trial, stop: Event) -> dict[str, Score]:
    database = _open(suite)
    database = replace(database, seconds=database.seconds * SCORING_PATIENCE)
    try:
        rows = database.run(_final_query(trial), stop=stop).rows
        problem = ""
    except QueryFailed as error:
        rows = []
        problem = f"It has no working final query. {error}"
    scores = {"query_ran": Score(float(not problem), problem, SCORER)}
    if "sql" not in case.details:
        return scores
    try:
        expected = _expected(database, case, stop)
    except QueryFailed as error:
        return scores | {"answer": Score(None, f"The reference query failed. {error}", SCORER)}
    problem = problem or difference(expected, rows, suite.details["extra_columns"])
    scores["answer"] = Score(float(not problem), problem or "Its query gives the reference's rows.", SCORER)
    values = [value for row in expected.rows for value in row]
    if len(values) == 1 and isinstance(value := values[0], str | int | float):
        spellings = [f"{value:.12g}", f"{value:.2f}"] if isinstance(value, float) else [str(value)]
        found = matching.match(case.question, spellings, trial.answer)
        scores["value_stated"] = Score(float(found.correct), found.reason, f"match/{matching.VERSION}")
    return scores


def _final_query(trial: Trial) -> str:
    """One query only, or an agent could try many and pass by luck."""
    if trial.status != "ok":
        raise QueryFailed("The agent did not finish.")
    tried = [event for event in trial.evidence if event["kind"] in ("query_checked", "queried")]
    if ran := [event for event in tried if event["kind"] == "queried"]:
        if ran[-1]["error"]:
            raise QueryFailed(ran[-1]["error"])
        return str(ran[-1]["query"])
    if not tried and (written := query_in(trial.answer)):
        return written
    raise QueryFailed("None was run.")


def _expected(database: ReadOnlyDatabase, case: Case, stop: Event | None = None) -> Expected:
    return expect(database, case.details["sql"], _ORDERED[case.details.get("ordered", "").lower()], stop)


def _try_references(database: ReadOnlyDatabase, cases: tuple[Case, ...], file: Path) -> tuple[str, ...]:
    """Refuses a reference that does not run, and warns of those that would mislead."""
    doubts: dict[str, list[str]] = {}
    for case in cases:
        where = f"{file}, question {case.question[:60]!r}"
        if case.details.get("ordered", "").lower() not in _ORDERED:
            raise InputError(f"{where}, column ordered: write yes or no, or leave it empty.")
        if "sql" not in case.details:
            if any(answer.upper().startswith("SELECT ") and query_in(answer) for answer in case.answers):
                doubts.setdefault("Answers that look like queries belong in a column called sql", []).append(
                    case.id
                )
            continue
        try:
            expected = _expected(database, case)
        except QueryFailed as error:
            raise InputError(
                f"{where}, column sql: {error} Correct the query, or [sql] in suite.toml."
            ) from None
        if len(expected.rows) <= 1 and not any(value for row in expected.rows for value in row):
            doubts.setdefault("A reference query finds nothing, as many wrong ones would", []).append(case.id)
        if expected.arbitrary:
            doubts.setdefault("A reference query's LIMIT cuts a tie, so a right query may fail", []).append(
                case.id
            )
    return tuple(f"{doubt} ({len(ids)} in all): {', '.join(ids[:5])}." for doubt, ids in doubts.items())


def _find_database(toml: Path, named: str) -> Path:
    if named:
        return (toml.parent / Path(named).expanduser()).resolve()
    found = [file for file in toml.parent.iterdir() if file.suffix.lower() in SUFFIXES]
    if len(found) != 1:
        raise InputError(
            f'{toml}: the folder has {len(found)} SQLite files. Name one under [sql], as database = "FILE".'
        )
    return found[0].resolve()


def _open(suite: Suite) -> ReadOnlyDatabase:
    path = DATA / suite.details["database"]  # an absolute path stays as it is
    if _digest(path) != suite.details["sha256"]:
        raise InputError(
            f"{path} has changed since this experiment began, so old and new trials would not compare. "
            "Put the earlier file back, or start a new experiment."
        )
    return ReadOnlyDatabase(path, suite.details["seconds"], suite.details["max_rows"])


def _digest(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"The database {path} is not there. Put it back, or correct database under [sql].")
    log = path.with_name(f"{path.name}-wal")
    if log.is_file() and log.stat().st_size:
        raise InputError(
            f"{path} has changes waiting in {log.name}. Close the program that is using it, "
            "or use a copy made with VACUUM INTO."
        )
    facts = path.stat()
    try:
        return _hash(path, (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None


@lru_cache(maxsize=32)
def _hash(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
