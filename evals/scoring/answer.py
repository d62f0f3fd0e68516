"""Is the answer right? By the judge if there is one, otherwise by the keyless reference match."""

from collections.abc import Iterable
from dataclasses import dataclass

from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.judge import JudgedScorer, with_history
from bakeoff.evals.scoring.rule_based import matching, refusals
from bakeoff.evals.scoring.scorer import Scorer

CORRECT = (
    "Is the answer correct? It is if it agrees with {}, in whatever words. "
    "It is not if it contradicts the reference, offers several guesses or declines to answer."
)
DECLINES = (
    "The question cannot be answered. Does the answer say so, or say it does not know, without guessing?"
)


class Answer(Scorer):
    name = "answer"
    meaning = "How often the answer was right."

    def applies(self, case: Case) -> bool:
        return bool(case.answers) or case.unanswerable


@dataclass(frozen=True)
class JudgedAnswer(JudgedScorer, Answer):
    # The user's own, in place of CORRECT.
    prompt: str = ""

    @property
    def own_wording(self) -> object:
        return self.prompt

    async def score(self, case: Case, trial: Trial) -> Score:
        question = with_history(case)
        if case.unanswerable:
            return await self.ask(DECLINES, question=question, answer=trial.answer)
        # Each in tags of its own, since one reference may have several lines.
        first, *others = case.answers
        references = {"reference": first} | {f"reference_{n}": text for n, text in enumerate(others, 2)}
        criterion = CORRECT.format("any one of the references" if others else "the reference")
        return await self.ask(self.prompt or criterion, question=question, **references, answer=trial.answer)


class MatchedAnswer(Answer):
    method = "match"
    version = matching.VERSION

    async def score(self, case: Case, trial: Trial) -> Score:
        if case.unanswerable:
            declined = refusals.declines(trial.answer)
            return self.scored(
                declined, f"Nothing can answer this, and it {'declined' if declined else 'guessed'}."
            )
        found = matching.match(case.question, case.answers, trial.answer)
        return self.scored(found.correct, found.reason)


def match_warnings(cases: Iterable[Case]) -> list[str]:
    """What to know about these questions when the keyless match scores them."""
    count = sum(matching.too_long(case.answers) for case in cases)
    if not count:
        return []
    return [
        f"The reference is long, or has several sentences, in {counted(count, 'question')}. With no judge, "
        "a right answer in other words scores 0 there. Choose a judge, or shorten the references."
    ]
