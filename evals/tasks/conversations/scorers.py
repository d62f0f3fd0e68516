"""Is the final state the expected one, were the facts stated, and were the changes made the reference's?"""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import Answer
from bakeoff.evals.scoring.groundedness import sentences
from bakeoff.evals.scoring.rule_based import lists, matching
from bakeoff.evals.scoring.rule_based.mentions import Question
from bakeoff.evals.scoring.rule_based.normalising import tokenise
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.conversations.cases import expects_something, facts_of, wordings
from bakeoff.evals.tasks.conversations.changes import differences
from bakeoff.evals.tasks.conversations.outcome import Action, Outcome
from bakeoff.evals.tasks.conversations.settings import Settings

MOST_LISTED = 5


def state_faults(trial: Trial) -> list[str]:
    outcome = Outcome.of(trial)
    return differences(outcome.done.changes, outcome.expected.changes)


def stated(case: Case, trial: Trial) -> list[tuple[str, bool]]:
    """Each fact, and whether a reply stated it. A reply that only lists candidates states none."""
    facts = facts_of(case)
    replies = [each.text for each in trial.messages if each.role == "assistant" and not each.calls and facts]
    said = [
        tokenise(sentence)
        for reply in replies
        if not lists.offers_everything(reply, len(facts))
        for sentence in sentences(reply)
    ]
    asked = Question("")

    def is_stated(fact: str) -> bool:
        forms = filter(None, map(tokenise, wordings(fact)))
        return any(matching.affirms(asked, form, sentence) for form in forms for sentence in said)

    return [(fact, is_stated(fact)) for fact in facts]


def written(name: str, arguments: object) -> str:
    return f"{name}({json.dumps(arguments, ensure_ascii=False)})"


def _unsaid(facts: Iterable[tuple[str, bool]]) -> list[str]:
    return [f'No reply states "{fact}".' for fact, said in facts if not said]


@dataclass(frozen=True)
class _OfConversation(Scorer):
    suite: Suite
    method = "conversation"

    def applies(self, case: Case) -> bool:
        return expects_something(case) and Settings.of(self.suite).has_state

    def unless(self, faults: list[str], praise: str, parts: Iterable[tuple[str, bool]] = ()) -> Score:
        more = [f"And {len(faults) - MOST_LISTED} more."] if len(faults) > MOST_LISTED else []
        return self.scored(not faults, " ".join([*faults[:MOST_LISTED], *more]) or praise, parts)


class RightState(_OfConversation):
    name = "state"
    meaning = "The final state was the one that the reference actions give."

    async def score(self, case: Case, trial: Trial) -> Score:
        return self.unless(state_faults(trial), "The final state is the expected one.")


class Said(_OfConversation):
    name = "said"
    meaning = "Every fact that had to be stated was in some reply."

    def applies(self, case: Case) -> bool:
        return bool(facts_of(case))

    async def score(self, case: Case, trial: Trial) -> Score:
        facts = stated(case, trial)
        return self.unless(_unsaid(facts), "Every fact was stated.", facts)


class Solved(_OfConversation, Answer):
    meaning = "The final state was the expected one, and every required fact was stated."

    def applies(self, case: Case) -> bool:
        return super().applies(case) or bool(facts_of(case))

    async def score(self, case: Case, trial: Trial) -> Score:
        faults = state_faults(trial) + _unsaid(stated(case, trial))
        return self.unless(faults, "It did and said all that was expected.")


class RightActions(_OfConversation):
    name = "trajectory"
    meaning = "The changes that it made were the reference's, in any order, with no needless ones."

    async def score(self, case: Case, trial: Trial) -> Score:
        def shown(action: Action) -> str:
            return written(action.name, action.arguments)

        needless, undone = Outcome.of(trial).unmatched()
        faults = [f"In turn {each.turn}, {shown(each)} was needless." for each in needless]
        faults += [f"It did not do {shown(each)}." for each in undone]
        return self.unless(faults, "It made the reference's changes, and no others.")
