"""Did retrieval find the question's sources, and did the graph's own grader and router choose well?"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from bakeoff.agents.runtime.events import Graded, Retrieved, Routed
from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import UNSEEN, used_own_tools
from bakeoff.evals.scoring.scorer import Scorer


def rank_measures(ranked: Sequence[str], relevant: Collection[str], k: int) -> dict[str, float]:
    """nDCG, MRR, precision and recall at k. They count documents, so a second chunk of one is no further hit."""
    ranks = [rank for rank, name in enumerate(list(dict.fromkeys(ranked))[:k], 1) if name in relevant]
    ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(k, len(relevant)) + 1))
    return {
        "ndcg": sum(1 / math.log2(rank + 1) for rank in ranks) / ideal,
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "precision": len(ranks) / k,
        "recall": len(ranks) / len(relevant),
    }


@dataclass(frozen=True)
class _OfSources(Scorer):
    suite: Suite
    method = "sources"
    needs_answer = False

    def relevant(self, case: Case) -> set[str]:
        return {name for name in case.sources if name in self.suite.corpus}

    def share(self, right: Sequence[bool]) -> Score | None:
        return self.scored(sum(right) / len(right), f"{sum(right)} of {len(right)} right.") if right else None


@dataclass(frozen=True)
class _OfRanks(_OfSources):
    plan: Plan

    @cached_property
    def _depths(self) -> dict[str, int]:
        usual = Retrieval(**self.suite.options).k
        return {cell.label: Retrieval(k=cell.variant.options.get("k", usual)).k for cell in self.plan.cells()}

    def applies(self, case: Case) -> bool:
        return bool(self.relevant(case))

    async def score(self, case: Case, trial: Trial) -> Score:
        if not trial.events(Retrieved) and used_own_tools(trial, "retrieve_documents"):
            return self.scored(None, UNSEEN)
        k = self._depths[trial.architecture]
        # Several searches are merged rank by rank, so that searching often is not rewarded.
        searches = [event.passages for event in trial.events(Retrieved)]
        ranked = [passage.source for rank in zip_longest(*searches) for passage in rank if passage]
        if ranked and not any(name in self.suite.corpus for name in ranked):
            why = f"Nothing retrieved, such as {ranked[0]}, is the suite's. Give each its file name as `source`."
            return self.scored(None, why)
        found = ", ".join(list(dict.fromkeys(ranked))[:k]) or "nothing"
        return self.scored(
            rank_measures(ranked, self.relevant(case), k)[self.name], f"At k = {k}, it retrieved {found}."
        )


class Ndcg(_OfRanks):
    name = "ndcg"
    meaning = "How high the question's sources came among the k documents retrieved."


class Mrr(_OfRanks):
    name = "mrr"
    meaning = "One over the rank of the first source retrieved."


class Precision(_OfRanks):
    name = "precision"
    meaning = "The share of the k documents retrieved that were sources."


class Recall(_OfRanks):
    name = "recall"
    meaning = "The share of the question's sources that were retrieved."


class GraderAccuracy(_OfSources):
    name = "grader_accuracy"
    meaning = "How often the agent's own grader agreed with the question's sources."
    # The documents that count: sources, the others, or both.
    among: tuple[bool, ...] = (True, False)

    def applies(self, case: Case) -> bool:
        return bool(self.relevant(case)) or case.route == "web"

    async def score(self, case: Case, trial: Trial) -> Score | None:
        grades = [grade for grade in trial.events(Graded) if grade.source in self.suite.corpus]
        pairs = [(grade.source in case.sources, grade.decision) for grade in grades]
        # An unreadable grade is None, and so wrong either way.
        return self.share([said is truth for truth, said in pairs if truth in self.among])


class GraderRecall(GraderAccuracy):
    name = "grader_recall"
    meaning = "The share of sources that the grader kept. One that always says no gets 0."
    among = (True,)


class GraderSpecificity(GraderAccuracy):
    name = "grader_specificity"
    meaning = "The share of other documents that the grader dropped. One that always says yes gets 0."
    among = (False,)


class RouterAccuracy(_OfSources):
    name = "router_accuracy"
    meaning = "How often the agent's own router chose the question's route."

    async def score(self, case: Case, trial: Trial) -> Score | None:
        return self.share([event.decision == case.route for event in trial.events(Routed) if case.route])


SCORERS = (Ndcg, Mrr, Precision, Recall, GraderAccuracy, GraderRecall, GraderSpecificity, RouterAccuracy)
