"""The tools on offer for one request, and the ways a graph can narrow them."""

import json
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

import numpy as np
from langchain_core.tools import BaseTool
from pydantic import SkipValidation

from bakeoff.agents.models.resources import Resources
from bakeoff.agents.tools.calling import ONE_TURN
from bakeoff.agents.tools.catalogue.definitions import Definition, ToolOptions
from bakeoff.agents.tools.catalogue.oversized import SEARCH, fitted
from bakeoff.agents.tools.rag.embedders import open_embedder
from bakeoff.agents.tools.rag.indexes import EMBED_BATCH
from bakeoff.agents.tools.toolbox import Toolbox

# How alike a request is to each tool, by the tool's summary.
Likeness = Callable[[str], Awaitable[dict[str, float]]]

TASK = "Do what the user asks, then reply in one short sentence. If you cannot, say so."
MULTI_STEP = "Use the tools, one after another if need be. Never guess what a tool can tell you."
SINGLE_STEP = "If a tool fits the request, call it. If none fits, reply without calling one."
TEAM_SIZE = 8


class CatalogueTools(Toolbox):
    """The tools for one request. With `single_step`, a call is noted and not run, and it ends the agent's turn."""

    def __init__(
        self,
        definitions: Sequence[Definition],
        settings: ToolOptions,
        likeness: Likeness,
        *,
        single_step: bool,
        instructions: str = "",
    ) -> None:
        self.definitions = definitions
        self.settings = settings
        self.single_step = single_step
        self._likeness = likeness
        self._instructions = instructions
        self.task = f"{instructions} {TASK}".strip()
        self.procedure = SINGLE_STEP if single_step else MULTI_STEP
        super().__init__(map(self._as_tool, definitions if single_step else [*definitions, SEARCH]))

    def only(self, names: Collection[str]) -> "CatalogueTools":
        return CatalogueTools(
            [definition for definition in self.definitions if definition.name in names],
            self.settings,
            self._likeness,
            single_step=self.single_step,
            instructions=self._instructions,
        )

    async def nearest(self, request: str) -> list[str]:
        """The names of the `k` tools whose descriptions are closest in meaning."""
        likeness = await self._likeness(request)
        ranked = sorted(self.definitions, key=lambda definition: -likeness[definition.summary])
        return [definition.name for definition in ranked[: self.settings.k]]

    def teams(self) -> dict[str, list[str]]:
        """Tool names by domain. Those with none are grouped by name, which keeps a prefix together."""
        teams = dict[str, list[str]]()
        loose = 0
        for definition in sorted(self.definitions, key=lambda each: (each.domain, each.name)):
            teams.setdefault(definition.domain or f"team_{loose // TEAM_SIZE + 1}", []).append(
                definition.name
            )
            loose += not definition.domain
        return teams

    def _as_tool(self, definition: Definition) -> BaseTool:
        async def respond(arguments: dict[str, Any]) -> str:
            if self.single_step:
                return f"{definition.name}({json.dumps(arguments, ensure_ascii=False)})"
            assert definition.run
            return await fitted(await definition.run(arguments), self.settings.result_chars)

        return DefinedTool(
            name=definition.name,
            description=definition.description,
            args_schema=definition.parameters,
            respond=respond,
            return_direct=self.single_step,
            tags=[ONE_TURN] if self.single_step else None,
        )


class DefinedTool(BaseTool):
    """A tool made from a Definition. StructuredTool would take an argument called `config` or `self` for its own."""

    respond: SkipValidation[Callable[[dict[str, Any]], Awaitable[str]]]

    def _run(self, /, **arguments: Any) -> str:
        raise NotImplementedError("Call this tool with `await tool.ainvoke(...)`.")

    async def _arun(self, /, **arguments: Any) -> str:
        return await self.respond(arguments)


async def embed_tools(summaries: Sequence[str], embedder: str, resources: Resources) -> Likeness:
    embed = await open_embedder(embedder, resources)
    batches = [summaries[start : start + EMBED_BATCH] for start in range(0, len(summaries), EMBED_BATCH)]
    vectors = [vector / np.linalg.norm(vector) for batch in batches for vector in await embed(batch)]

    async def likeness(request: str) -> dict[str, float]:
        (asked,) = await embed([request])
        return {summary: float(vector @ asked) for summary, vector in zip(summaries, vectors, strict=True)}

    return likeness
