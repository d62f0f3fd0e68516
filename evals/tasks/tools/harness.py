"""How a tools suite is run: the tools that each case is offered, local or from an MCP server."""

from collections.abc import Callable, Sequence

from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.refs import AgentRef
from bakeoff.agents.tools.catalogue.definitions import SEARCH_RESULT, Definition, ToolOptions
from bakeoff.agents.tools.catalogue.mcp_server import McpServer, connect
from bakeoff.agents.tools.catalogue.toolbox import CatalogueTools, Likeness, embed_tools
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.tasks.harness import CellSetup, Harness
from bakeoff.evals.tasks.tools import tool_files
from bakeoff.evals.tasks.tools.tool_sets import ToolSets, local_tools, single_step


class ToolsHarness(Harness):
    toolbox = CatalogueTools

    def check(self, suite: Suite, plan: Plan, options: ToolOptions) -> list[str]:
        if "mcp" in suite.details:
            _allowed_server(suite, plan)
        else:
            ToolSets(suite, local_tools(suite)).check(options.tools)
        if ModelRef.stored(options.embedder).provider in ("embedded", "fireworks"):
            raise InputError(f"'{options.embedder}' cannot embed. Use local, ollama:NAME or openai:NAME.")
        return [options.embedder] if options.select == "embedding" and options.embedder != "local" else []

    def unread_options(self, architecture: str, options: ToolOptions) -> dict[str, str]:
        # A user's own graph may select tools as the router does.
        if architecture != "tool_router" and not AgentRef.parse(architecture).is_custom:
            unread = dict.fromkeys(("select", "k", "embedder"), f"{architecture} does not select tools")
        else:
            unread = {"embedder": "the model selects the tools"} if options.select == "model" else {}
        return unread | super().unread_options(architecture, options)

    def unsent_prompts(self, options: ToolOptions) -> dict[str, str]:
        return {} if options.select == "model" else {"select_tools": "the option select is not model"}

    def conditions(self, suite: Suite, plan: Plan) -> list[str]:
        said = []
        if "mcp" in suite.details:
            said.append(_about_server(suite))
        if any(map(single_step, suite.cases)):
            said.append("In single-step cases only the first calls count, and no tool is run.")
        sized = any("tools" in suite.options | plan.variant(label).options for label in plan.architectures)
        if sized and any("functions" in case.details for case in suite.cases):
            said.append(
                "A larger tool set borrows other cases' tools. One that would also do counts as wrong."
            )
        return said

    async def make_tools(self, setup: CellSetup) -> Callable[[Case], Toolbox]:
        suite = setup.suite
        plan = setup.plan
        options = setup.options
        resources = setup.resources
        sets = ToolSets(suite, await resources.once("tools", lambda: _tools(setup)))
        sets.check(options.tools)
        summaries = sorted({tool.summary for tool in sets.everything})

        async def embedded() -> Likeness:
            key = ("tool vectors", options.embedder)
            return await resources.once(key, lambda: embed_tools(summaries, options.embedder, resources))

        async def likeness(request: str) -> dict[str, float]:
            return await (await embedded())(request)

        # Before any clock starts, but a run with no router need not load an embedder.
        if options.select == "embedding" and setup.cell.variant.architecture == "tool_router":
            await embedded()
        return lambda case: CatalogueTools(
            sets.offered(case, options.tools, plan.seed),
            options,
            likeness,
            single_step=single_step(case),
            instructions=case.details.get("system", ""),
        )


def _about_server(suite: Suite) -> str:
    server = McpServer(**suite.details["mcp"])
    how = "connects to" if server.url else f"starts, in {suite.details['folder']} and with your rights,"
    token = f" It is given the token in {server.token_env}." if server.token_env else ""
    return f"The run {how} the MCP server: {server.address} (all trials share it, and any state it keeps).{token}"


def _allowed_server(suite: Suite, plan: Plan) -> McpServer:
    """The suite's MCP server, if the user consented. A URL needs that too, as the suite picks its token's variable."""
    plan.require_consent(_about_server(suite))
    return McpServer(**suite.details["mcp"])


async def _tools(setup: CellSetup) -> Sequence[Definition]:
    details = setup.suite.details
    if "mcp" not in details:
        return local_tools(setup.suite)
    server = _allowed_server(setup.suite, setup.plan)
    tools = await connect(server, details["folder"], setup.resources)
    tool_files.require_distinct([SEARCH_RESULT, *(tool.name for tool in tools)], server.address)
    return tools
