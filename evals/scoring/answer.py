"""Is the answer right? By the judge if there is one, otherwise by the keyless reference match."""

from typing import TYPE_CHECKING

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score
from bakeoff.evals.scoring.keyless import matching

if TYPE_CHECKING:
    from bakeoff.evals.scoring.judge import Judge

MATCH = f"match/{matching.VERSION}"
CORRECT = (
    "Is the answer correct? It is if it agrees with any one line of the reference, in whatever words. "
    "It is not if it contradicts the reference, offers several guesses or declines to answer."
)
DECLINES = (
    "The question cannot be answered. Does the answer say so, or say it does not know, without guessing?"
)


def has_reference(case: Case) -> bool:
    return bool(case.answers) or case.unanswerable


async def score_answer(case: Case, answer: str, judge: "Judge | None") -> Score:
    if case.unanswerable:
        if judge:
            return await judge.score(DECLINES, question=case.question, answer=answer)
        declined = matching.declines(answer)
        return Score(
            float(declined),
            f"Nothing can answer this, and it {'declined' if declined else 'guessed'}.",
            MATCH,
        )
    if judge:
        return await judge.score(
            CORRECT, question=case.question, reference="\n".join(case.answers), answer=answer
        )
    found = matching.match(case.question, case.answers, answer)
    return Score(float(found.correct), found.reason, MATCH)


def describe_scorer(scorer: str) -> str:
    kind, _, rest = scorer.partition("/")
    plain = {
        "match": "keyless reference match",
        "judge": f"judge {rest.rpartition('/')[0]}",
        "person": "a person",
    }
    return plain.get(kind, kind)
