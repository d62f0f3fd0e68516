"""An architecture that is a plain class: it retrieves, then writes."""

from dataclasses import dataclass

from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.tools.rag.toolbox import GENERATE, RagTools

PROMPTS = (GENERATE,)


@dataclass
class LookUp:
    tools: RagTools

    async def reply(self, messages):
        by_name = {tool.name: tool for tool in self.tools}
        await by_name["retrieve_documents"].ainvoke({"query": messages[-1].text})
        return Reply(await by_name["generate_answer"].ainvoke({}))


def build(model, tools: RagTools):
    return LookUp(tools)
