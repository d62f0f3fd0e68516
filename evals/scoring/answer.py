"""Is the answer right? By the judge if there is one, otherwise by the rule-based reference match."""

from collections.abc import Iterable
from dataclasses import dataclass

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.judge import JudgedScorer, with_history
from bakeoff.evals.scoring.rule_based import conclusions, lists, matching, refusals
from bakeoff.evals.scoring.scorer import Scorer

CORRECT = (
    "Is the answer correct? It is if it agrees with {}, in whatever words. "
    "It is not if it contradicts the reference, offers several guesses or declines to answer."
)
DECLINES = (
    "The question cannot be answered. Does the answer say so, or say it does not know, without guessing?"
)

PROSE = "The reference is prose, which a right answer may put in other words."
# Sentences that any answer may quote: the one that supports it, and one more for a question of two steps.
QUOTES = 2


class Answer(Scorer):
    name = "answer"
    meaning = "How often the answer was right."

    def applies(self, case: Case) -> bool:
        return bool(case.answers) or case.unanswerable


class _InWords(Answer):
    def quotes_allowed(self, case: Case) -> int | None:
        """Allow more quotation where the reference has several parts, and most where it is prose, as in an FAQ."""
        if matching.is_prose(case.question, case.answers):
            return QUOTES + 3 * max(len(conclusions.sentences(text)) for text in case.answers)
        return QUOTES - 1 + max(map(lists.items_in, case.answers), default=1)


@dataclass(frozen=True)
class JudgedAnswer(JudgedScorer, _InWords):
    version = 4
    # The user's own, in place of CORRECT.
    prompt: str = ""

    @property
    def own_wording(self) -> object:
        return self.prompt

    @property
    def needs_files(self) -> bool:
        return bool(self.prompt)

    async def score(self, case: Case, trial: Trial) -> Score:
        question = with_history(case)
        if case.unanswerable:
            return await self.ask(DECLINES, question=question, answer=trial.answer)
        # Each in tags of its own, since one reference may have several lines.
        first, *others = case.answers
        references = {"reference": first} | {f"reference_{n}": text for n, text in enumerate(others, 2)}
        criterion = CORRECT.format("any one of the references" if others else "the reference")
        return await self.ask(self.prompt or criterion, question=question, **references, answer=trial.answer)


class MatchedAnswer(_InWords):
    method = "match"
    version = matching.VERSION

    def cannot_score(self, case: Case) -> str:
        return PROSE if not case.unanswerable and matching.is_prose(case.question, case.answers) else ""

    async def score(self, case: Case, trial: Trial) -> Score:
        if case.unanswerable:
            declined = refusals.declines(trial.answer)
            return self.scored(
                declined, f"Nothing can answer this, and it {'declined' if declined else 'guessed'}."
            )
        if why := self.cannot_score(case):
            return self.scored(None, f"{why} Score it with a judge.")
        found = matching.match(case.question, case.answers, trial.answer)
        return self.scored(found.correct, found.reason)


class MatchedIfShort(MatchedAnswer):
    """The reference match, for a run that leaves references in prose to the user's own scorer."""

    def applies(self, case: Case) -> bool:
        return super().applies(case) and not self.cannot_score(case)


def match_warnings(cases: Iterable[Case]) -> list[str]:
    """Warn of the questions that the reference match cannot score."""
    count = sum(bool(MatchedAnswer().cannot_score(case)) for case in cases)
    why = f"The reference is prose in {counted(count, 'question')}, which word matching cannot score."
    return [f"{why} That takes a judge."] if count else []
