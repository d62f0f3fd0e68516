"""Score a trial by running its final query beside the reference."""

from asyncio import to_thread
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import CheckedQuery, RanQuery
from bakeoff.agents.runtime.stoppable import stoppable
from bakeoff.agents.tools.sql.database import QueryFailed, ReadOnlyDatabase, query_in
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import Answer, MatchedAnswer
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.sql.files import open_database
from bakeoff.evals.tasks.sql.result_sets import Expected, Rows, difference, expect

# A query that was in time during its trial must not fail because the machine is busier at scoring.
SCORING_PATIENCE = 4

ORDERED = {"": None, "yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass(frozen=True)
class _Comparison:
    # Why the agent's query gave no rows, or the reference's.
    problem: str
    rows: Rows
    read_a_column: bool = False
    broken: str = ""
    expected: Expected | None = None


@dataclass(frozen=True)
class _OfQuery(Scorer):
    suite: Suite
    method = "result sets"
    version = 2

    def applies(self, case: Case) -> bool:
        return "sql" in case.details

    async def compared(self, case: Case, trial: Trial) -> _Comparison:
        """Run the agent's query and the reference, once for all of a trial's scores."""
        if "compared" not in current().scratch:
            current().scratch["compared"] = await stoppable(partial(_compare, self.suite, case, trial))
        comparison: _Comparison = current().scratch["compared"]
        return comparison


class QueryRan(_OfQuery):
    name = "query_ran"
    meaning = "Whether the agent's final query ran without an error, right or not."
    needs_answer = False

    def applies(self, case: Case) -> bool:
        return True

    async def score(self, case: Case, trial: Trial) -> Score:
        problem = (await self.compared(case, trial)).problem
        return self.scored(not problem, problem)


class SameRows(_OfQuery, Answer):
    version = 5

    async def score(self, case: Case, trial: Trial) -> Score:
        found = await self.compared(case, trial)
        if not (expected := found.expected):
            return self.scored(None, found.broken)
        problem = found.problem or difference(expected, found.rows, self.suite.details["extra_columns"])
        if problem and expected.arbitrary and not expected.choices and len(found.rows) == len(expected.rows):
            return self.scored(None, f"The reference's LIMIT cuts a tie, so this may be right too. {problem}")
        if not problem and expected.empty and not await to_thread(_asks_the_same, self.suite, case, trial):
            why = "Both queries find nothing, and this one may not ask what the reference asks."
            return self.scored(None if found.read_a_column else False, why)
        return self.scored(not problem, problem or "Its query gives the reference's rows.")


class ValueStated(_OfQuery):
    name = "value_stated"
    meaning = "Where the reference query gives one value, whether the reply states it."
    method = MatchedAnswer.method
    version = MatchedAnswer.version
    needs_answer = False

    async def score(self, case: Case, trial: Trial) -> Score | None:
        expected = (await self.compared(case, trial)).expected
        values = [value for row in expected.rows for value in row] if expected else []
        if (
            (expected and expected.arbitrary)
            or len(values) != 1
            or not isinstance(values[0], str | int | float)
        ):
            return None
        (value,) = values
        spellings = (f"{value:.12g}", f"{value:.2f}") if isinstance(value, float) else (str(value),)
        return await MatchedAnswer().score(Case(id=case.id, question=case.question, answers=spellings), trial)


def _compare(suite: Suite, case: Case, trial: Trial, stop: Event) -> _Comparison:
    database = open_database(suite)
    database = replace(database, seconds=database.seconds * SCORING_PATIENCE)
    try:
        result = database.run(final_query(trial), stop=stop)
        found = _Comparison("", result.rows, bool(result.reads))
    except QueryFailed as error:
        found = _Comparison(f"It has no working final query. {error}", [])
    try:
        return (
            replace(found, expected=expected_rows(database, case, stop)) if "sql" in case.details else found
        )
    except QueryFailed as error:
        return replace(found, broken=f"The reference query failed. {error}")


def _asks_the_same(suite: Suite, case: Case, trial: Trial) -> bool:
    # The parser is slow to import, and few references find nothing.
    from bakeoff.evals.tasks.sql.equivalence import same_query

    extra_columns = suite.details["extra_columns"]
    return same_query(final_query(trial), case.details["sql"], open_database(suite), extra_columns)


def final_query(trial: Trial) -> str:
    """The agent's last query. Only that one is scored, or an agent could try many and pass by luck."""
    if trial.status != "ok":
        raise QueryFailed("The agent did not finish.")
    if ran := trial.events(RanQuery):
        if ran[-1].error:
            raise QueryFailed(ran[-1].error)
        return ran[-1].query
    if not trial.events(CheckedQuery) and (written := query_in(trial.answer)):
        return written
    raise QueryFailed("None was run.")


def expected_rows(database: ReadOnlyDatabase, case: Case, stop: Event | None = None) -> Expected:
    return expect(database, case.details["sql"], ORDERED[case.details.get("ordered", "").lower()], stop)
