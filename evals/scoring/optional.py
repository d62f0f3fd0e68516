"""The scores that a user can ask for by name. A new one is a file with a `Scorer` and a line here."""

from bakeoff.evals.scoring.coverage import Coverage
from bakeoff.evals.scoring.groundedness import Groundedness
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.relevance import AnswerRelevance, ContextRelevance
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.scoring.tool_use import QueryFaithfulness, ToolChoice

OPTIONAL_SCORERS: dict[str, type[Scorer]] = {
    scorer.name: scorer
    for scorer in (ContextRelevance, Groundedness, AnswerRelevance, ToolChoice, QueryFaithfulness, Coverage)
}


def needs_judge(name: str) -> bool:
    return issubclass(OPTIONAL_SCORERS.get(name, Scorer), JudgedScorer)
