"""How often `tool_router`, selecting by the local embedder, keeps every tool that a bundled case needs."""

import asyncio

from harness import scratch

from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.tools.catalogue.toolbox import embed_tools
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks.tools.tool_sets import local_tools, needed

K = 5


async def measure(suite, home):
    resources = Resources(Shared(home), find_credentials())
    names = {tool.summary: tool.name for tool in local_tools(suite)}
    likeness = await embed_tools(list(names), "local", resources)
    kept = []
    for case in filter(needed, suite.cases):
        alike = await likeness(TrialContext(case.question, case.history).asked)
        kept.append(needed(case) <= {names[each] for each in sorted(alike, key=alike.get)[-K:]})
    await resources.close()
    print(f"{suite.name}: {sum(kept)} of {len(kept)}")


if __name__ == "__main__":
    with scratch() as folder:
        for name in ("tools", "tool_calls"):
            asyncio.run(measure(load_suite(name), folder))
