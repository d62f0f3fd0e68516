"""The share of the needles in the answer, and in what was retrieved. Each part is one needle, in order."""

import re
from dataclasses import dataclass
from itertools import dropwhile, groupby

from bakeoff.agents.runtime.events import Handed, Retrieved
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import QUOTES, Answer
from bakeoff.evals.scoring.evidence import UNSEEN, used_own_tools
from bakeoff.evals.scoring.rule_based import lists
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.needles.recipe import NAMES, TOTALS, Needle, needles_of


@dataclass(frozen=True)
class NeedlesFound(Answer):
    meaning = "The share of the needles that the answer gave. Guesses beyond their number count against it."
    method = "rule"
    version = 2

    def quotes_allowed(self, case: Case) -> int | None:
        return QUOTES - 1 + len(needles_of(case))

    async def score(self, case: Case, trial: Trial) -> Score:
        needles = needles_of(case)
        if lists.offers_everything(trial.answer, 4 * len(needles)):
            return self.scored(0, lists.OFFERS_EVERYTHING, ((_described(each), False) for each in needles))
        words = re.findall(r"[a-z]+|\d+", trial.answer.casefold())
        found = [_stated(needle, needles, words) for needle in needles]
        candidates = NAMES if needles[0].total is None else map(str, TOTALS)
        offered = len({*words} & {*map(str.casefold, candidates)} - {*case.question.casefold().split()})
        guesses = f", among {offered} guesses" if offered > len(found) else ""
        parts = zip(map(_described, needles), found, strict=True)
        return self.scored(
            sum(found) / max(len(found), offered), f"It gave {sum(found)} of {len(found)}{guesses}.", parts
        )


@dataclass(frozen=True)
class NeedlesRetrieved(Scorer):
    name = "needles_retrieved"
    meaning = "The share of the needles that retrieval found. An agent that reads it all has no such score."
    method = "retrieved"
    needs_answer = False

    async def score(self, case: Case, trial: Trial) -> Score | None:
        if trial.events(Handed):
            return None
        retrievals = trial.events(Retrieved)
        if not retrievals and used_own_tools(trial, "retrieve_documents"):
            return self.scored(None, UNSEEN)
        needles = needles_of(case)
        found = [was_retrieved(needle, trial) for needle in needles]
        parts = zip(map(_described, needles), found, strict=True)
        return self.scored(sum(found) / len(found), f"It retrieved {sum(found)} of {len(found)}.", parts)


def was_retrieved(needle: Needle, trial: Trial) -> bool:
    passages = (passage for event in trial.events(Retrieved) for passage in event.passages)
    return any(needle.sentence.rstrip(".") in passage.text for passage in passages)


def _described(needle: Needle) -> str:
    return f"{needle.expected}, at {needle.depth}%"


def _stated(needle: Needle, needles: list[Needle], words: list[str]) -> bool:
    name = needle.name.casefold()
    if needle.total is None:
        return name in words
    if len(needles) == 1:
        return str(needle.total) in words
    return (name, str(needle.total)) in _pairs({each.name.casefold() for each in needles}, words)


def _pairs(names: set[str], words: list[str]) -> set[tuple[str, str]]:
    """Each name with the total, right or wrong, that the answer gives it."""
    said = [
        word for word in words if word in names or (len(word) == 3 and word.isdigit() and int(word) in TOTALS)
    ]
    # "612 by Coravik" has them the other way round.
    if said and said[0] not in names and said[-1] in names:
        said.reverse()
    runs = [list(run) for _, run in groupby(dropwhile(str.isdigit, said), str.isdigit)]
    pairs = set[tuple[str, str]]()
    for who, totals in zip(runs[::2], runs[1::2], strict=False):
        # As many of each is "A and B sold 612 and 700". Otherwise only the nearest two belong together.
        pairs.update(zip(who, totals, strict=True) if len(who) == len(totals) else [(who[-1], totals[0])])
    return pairs
