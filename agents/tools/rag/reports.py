"""The retrieval tools for a report. Documents are shown under their names, so that they can be cited."""

from collections.abc import Sequence

from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.rag.toolbox import GENERATE, RagTools

# Every architecture is told of citations in these same words. Given an example, a small model cites the example.
TASK = (
    "Write a short report in your own words, with the names, dates and numbers that the documents give. "
    "After each sentence, cite its document's file name in square brackets."
)
WRITE = Prompt(GENERATE.name, f"Documents:\n$documents\n\nRequest: $question\n\n{TASK}")


class ReportTools(RagTools):
    task = TASK
    generate_prompt = WRITE
    prompts = tuple(WRITE if prompt is GENERATE else prompt for prompt in RagTools.prompts)

    @property
    def calls_per_search(self) -> int:
        return int(self._retriever.settings.hyde)

    def listed(self, passages: Sequence[Passage]) -> str:
        return "\n\n".join(f"[{passage.source}]\n{passage.text}" for passage in passages) or "(none)"
