"""The self-checks that self_rag and adaptive_rag share."""

from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel

from bakeoff.agents.models.replies import after_thinking, ask_yes_no
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import Passage, SelfChecked
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.rag.passages import numbered

_REPLY = 'Reply in JSON: {"score": "yes"} or {"score": "no"}.'
GROUNDED = Prompt(
    "check_grounding",
    f"Documents:\n$documents\n\nAnswer: $answer\n\nDo the documents support the answer? {_REPLY}",
)
USEFUL = Prompt(
    "check_answer",
    f"Question: $question\n\nAnswer: $answer\n\nDoes the answer address the question? {_REPLY}",
)
REWRITE = Prompt(
    "rewrite", "Rewrite this question as a better search query. Write only the query.\n\n$question"
)


async def is_grounded(model: BaseChatModel, answer: str, documents: Sequence[Passage]) -> bool:
    return await _passes(model, GROUNDED(documents=numbered(documents), answer=answer))


async def is_useful(model: BaseChatModel, answer: str, question: str) -> bool:
    return await _passes(model, USEFUL(question=question, answer=answer))


async def rewrite(model: BaseChatModel, question: str) -> str:
    return after_thinking((await model.ainvoke(REWRITE(question=question))).text) or question


async def _passes(model: BaseChatModel, prompt: str) -> bool:
    """Ask the model to check. It passes unasked if the budget cannot pay, which is better than losing the answer."""
    if not current().can_afford(1):
        return True
    verdict = await ask_yes_no(model, prompt)
    current().record(SelfChecked(verdict.yes))
    return bool(verdict.yes)
