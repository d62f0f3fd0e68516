"""Which tools a case needs, and which it is offered."""

import random
from collections.abc import Sequence

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.catalogue.bundled import bundled_tools
from bakeoff.agents.tools.catalogue.definitions import SEARCH_RESULT, Definition
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.scoring.trajectory import FINAL_STEP
from bakeoff.evals.tasks.tools.calls import Call, Schemas

# A graph's bookkeeping, and reading on in a long result.
NEUTRAL = ("select_tools", "hand_over", SEARCH_RESULT)


def single_step(case: Case) -> bool:
    return "calls" in case.details


def expected(case: Case) -> list[Call] | None:
    """The calls of a single-step case; None for a multi-step task."""
    return [Call(*call) for call in case.details["calls"]] if single_step(case) else None


def needed(case: Case) -> set[str]:
    """The tools of every accepted path, so that a smaller set closes none of them."""
    names = [*(call.name for call in expected(case) or ()), *(s.name for path in case.paths for s in path)]
    return set(names) - {FINAL_STEP, *NEUTRAL}


class ToolSets:
    """Chooses each case's tools from the suite's `shared` ones or, as in BFCL, from those that the case lists."""

    def __init__(self, suite: Suite, shared: Sequence[Definition]) -> None:
        self._suite = suite
        self._shared = shared
        self.everything = [*shared, *(tool for case in suite.cases for tool in _listed(case))]
        self._by_name = {tool.name: tool for tool in self.everything}

    def check(self, size: int | None) -> None:
        if size and size > len(self._by_name):
            raise InputError(f"tools={size} is more than the suite's {len(self._by_name)} tools. Lower it.")
        for case in self._suite.cases:
            where = f"{self._suite.name}, case {case.id}"
            own = self._own(case)
            if unknown := needed(case) - own.keys():
                raise InputError(
                    f"{where}: there is no tool {min(unknown)}. The tools are: {', '.join(own)}."
                )
            if expected(case) is None and not all(tool.run for tool in own.values()):
                raise InputError(f"{where}: tools that are only defined cannot run. Give the case `calls`.")
            if size and expected(case) is None and not case.paths:
                raise InputError(f"{where}: tools={size} must keep the tools it needs. Give it a trajectory.")
            if size and size < len(needed(case)):
                raise InputError(f"{where}: it needs {len(needed(case))} tools, so tools={size} is too few.")

    def offered(self, case: Case, size: int | None, seed: int) -> list[Definition]:
        """The tools that a case is offered. Every cell gets the same, and each size holds the smaller sets."""
        own = self._own(case)
        wanted = needed(case)
        tools = list(own.values())
        if size:
            tools = sorted((self._by_name | own).values(), key=lambda tool: tool.name)
            random.Random(f"{seed}/{case.id}").shuffle(tools)
            tools = sorted(tools, key=lambda tool: (tool.name not in wanted, tool.name not in own))[:size]
        # One order for the run: a tool's place gives nothing away, and a server can reuse its prompt cache.
        return sorted(tools, key=lambda tool: fingerprint(seed, tool.name))

    def _own(self, case: Case) -> dict[str, Definition]:
        return {tool.name: tool for tool in (_listed(case) if "functions" in case.details else self._shared)}


def local_tools(suite: Suite) -> Sequence[Definition]:
    if "definitions" in suite.details:
        return [Definition(**tool) for tool in suite.details["definitions"]]
    return bundled_tools()


def schemas(suite: Suite, case: Case) -> Schemas:
    """The parameters of a case's tools. Empty for an MCP server's, which are not kept with the suite."""
    if "mcp" in suite.details:
        return {}
    return {tool.name: tool.parameters for tool in _listed(case) or local_tools(suite)}


def _listed(case: Case) -> list[Definition]:
    return [Definition(**tool) for tool in case.details.get("functions", ())]
