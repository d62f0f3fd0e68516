"""How a SQL suite is run: its read-only database as tools."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from bakeoff.agents.tools.sql.toolbox import SqlTools
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.tasks.harness import CellSetup, Harness
from bakeoff.evals.tasks.sql.files import open_database
from bakeoff.evals.tasks.sql.task import SqlOptions


class SqlHarness(Harness):
    toolbox = SqlTools

    def check(self, suite: Suite, plan: Plan, options: SqlOptions) -> list[str]:
        open_database(suite)
        return []

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        details = suite.details
        said = [
            f"{Path(details['database']).name} is read-only, and a query may take {details['seconds']:g} s "
            f"and return {details['max_rows']:,} rows. Its schema and the rows found are sent to the models."
        ]
        if any("sql" in case.details for case in suite.cases):
            said.append("A question with a reference query is scored by the rows of the agent's last query.")
        return said

    async def make_tools(self, setup: CellSetup) -> Callable[[Case], Toolbox]:
        database = await asyncio.to_thread(open_database, setup.suite)
        definitions = await asyncio.to_thread(database.definitions)
        tools = {
            by_query: SqlTools(
                database,
                definitions,
                setup.suite.subject,
                scored_by_query=by_query,
                **setup.options.model_dump(),
            )
            for by_query in (False, True)
        }
        return lambda case: tools["sql" in case.details]
