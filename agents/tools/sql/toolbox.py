"""The five ways into a database. Every architecture uses these same ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import BaseTool, tool

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import CheckedQuery, RanQuery
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.sql.database import QueryFailed, ReadOnlyDatabase, Result, quoted
from bakeoff.agents.tools.toolbox import REFUSED, Toolbox

TASK = Prompt("sql_task", "Answer the question about $subject, in a SQLite database, in one short sentence.")
UNAIDED = "If you have no tools, reply instead with the one SQL query that would answer it."
PROCEDURE = Prompt(
    "sql_procedure",
    "First call list_tables, then show_schema. Write one query, call check_query, then run_query. "
    "If it finds nothing, call look_up_values to see how the values are really spelt. Correct a query that "
    "fails or finds nothing, in up to $attempts tries. The last query you run must return just what was asked for.",
)
SHOWN_VALUES = 20
SHOWN_CELL = 200
# A query cannot be written from part of a table's definition, so definitions get more room than rows.
SCHEMA_ROOM = 3


@dataclass(frozen=True)
class Outcome:
    """What a query gave. A wrong query is not a failed call, so that it counts the same in a tool and in a node."""

    text: str
    failed: bool = False
    # No rows, or a lone count of 0 or sum of NULL: what a misspelt value gives.
    empty: bool = False
    reads: tuple[tuple[str, str], ...] = ()


class SqlTools(Toolbox):
    prompts = (TASK, PROCEDURE)
    task_prompts = (TASK,)
    pausable = {
        "run_query": ("run_query", lambda: Outcome(REFUSED, failed=True)),
        "look_up_values": ("look_up_values", lambda: REFUSED),
    }

    def __init__(
        self,
        database: ReadOnlyDatabase,
        definitions: Mapping[str, str],
        subject: str,
        *,
        attempts: int,
        shown_chars: int,
        scored_by_query: bool,
    ) -> None:
        super().__init__(_as_tools(self))
        self._database = database
        self._definitions = definitions
        self._room = shown_chars
        self.attempts = attempts
        self.task = f"{TASK(subject=subject)} {UNAIDED}" if scored_by_query else TASK(subject=subject)
        self.procedure = PROCEDURE(attempts=attempts)

    def list_tables(self) -> list[str]:
        return list(self._definitions)

    def show_tables(self) -> str:
        return _fitted(self.list_tables(), self._room * SCHEMA_ROOM, "tables", "")

    def show_schema(self, tables: Sequence[str] = ()) -> str:
        known = {name.casefold(): name for name in self._definitions}
        names = [known.get(name.casefold(), name) for name in map(str.strip, tables)] or self.list_tables()
        lines = [
            re.sub(r"\n\s+", "\n ", self._definitions.get(name, f"-- There is no table called {name}."))
            for name in dict.fromkeys(names)
        ]
        return _fitted(lines, self._room * SCHEMA_ROOM, "tables", "Ask for the others by name.")

    async def check_query(self, query: str) -> Outcome:
        try:
            await self._database.query(query, dry=True)
        except QueryFailed as error:
            current().record(CheckedQuery(query, str(error)))
            return Outcome(f"Error: {error}", failed=True)
        current().record(CheckedQuery(query))
        return Outcome("The query is valid.")

    async def run_query(self, query: str) -> Outcome:
        try:
            result = await self._database.query(query)
        except QueryFailed as error:
            current().record(RanQuery(query, str(error)))
            return Outcome(f"Error: {error}", failed=True)
        empty = len(result.rows) <= 1 and not any(value for row in result.rows for value in row)
        shown = self._shown(result)
        current().record(RanQuery(query, empty=empty, result=shown))
        return Outcome(shown, empty=empty, reads=result.reads)

    async def look_up_values(self, table: str, column: str, near: str = "") -> str:
        """The commonest values, after any that contain `near` or that it contains."""
        name = quoted(column)
        query = (
            f"SELECT {name}, count(*) OVER () FROM {quoted(table)} GROUP BY 1 ORDER BY "
            f"max(instr(lower(?), lower({name})) > 0, instr(lower({name}), lower(?)) > 0) AND ? != '' DESC, "
            f"count(*) DESC, 1 LIMIT {SHOWN_VALUES}"
        )
        try:
            rows = (await self._database.query(query, [near] * 3)).rows
        except QueryFailed as error:
            return f"Error: {error}"
        total = rows[0][1] if rows else 0
        values = _fitted([_literal(value) for value, _ in rows], self._room, "values", "", total)
        return f"Values of {table}.{column}:\n{values}"

    def _shown(self, result: Result) -> str:
        lines = [" | ".join(map(_literal, row)) for row in result.rows]
        body = _fitted(lines, self._room, "rows", "Filter or aggregate to see the rest.")
        return f"{_cut(' | '.join(result.columns), self._room)}\n{body or 'No rows.'}"


def _fitted(lines: Sequence[str], room: int, things: str, advice: str, total: int = 0) -> str:
    """As many whole lines as fit, and how many there are if that is not all."""
    kept = list[str]()
    left = room
    total = total or len(lines)
    for line in lines:
        left -= len(line) + 1
        if left < 0 and kept:
            break
        kept.append(_cut(line, room))
    if len(kept) < total:
        kept.append(f"[Only {len(kept):,} of {total:,} {things} are shown. {advice}".rstrip() + "]")
    return "\n".join(kept)


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}[{len(text) - room:,} more characters]"


def _literal(value: Any) -> str:
    if isinstance(value, bytes):
        return f"[{len(value):,} bytes]"
    if isinstance(value, str):
        return "'" + _cut(value, SHOWN_CELL).replace("'", "''") + "'"
    return "NULL" if value is None else f"{value:.14g}" if isinstance(value, float) else str(value)


def _as_tools(steps: SqlTools) -> list[BaseTool]:
    @tool
    async def list_tables() -> str:
        """List the tables in the database."""
        return steps.show_tables()

    @tool
    async def show_schema(tables: str = "") -> str:
        """Show the columns of these tables, separated by commas. Leave it empty for all tables."""
        return steps.show_schema([name for name in re.split(r"[,\n]", tables) if name.strip()])

    @tool
    async def check_query(query: str) -> str:
        """Check a SQLite query for mistakes without running it."""
        return (await steps.check_query(query)).text

    @tool
    async def run_query(query: str) -> str:
        """Run one SELECT query and return its rows."""
        return (await steps.run_query(query)).text

    @tool
    async def look_up_values(table: str, column: str, near: str = "") -> str:
        """Show the values that a column really holds, starting with those like `near`."""
        return await steps.look_up_values(table, column, near)

    return [list_tables, show_schema, check_query, run_query, look_up_values]
