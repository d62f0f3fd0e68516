"""Did retrieval find the question's sources, and did the graph's own grader and router choose well?"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score

Evidence = Sequence[Mapping[str, Any]]

SCORER = "sources/1"
MEASURES = {
    "ndcg": "How high the question's sources came among the k documents retrieved.",
    "mrr": "One over the rank of the first source retrieved.",
    "precision": "The share of the k documents retrieved that were sources.",
    "recall": "The share of the question's sources that were retrieved.",
    "grader_accuracy": "How often the agent's own grader agreed with the question's sources.",
    "grader_recall": "The share of sources that the grader kept. One that always says no gets 0.",
    "grader_specificity": "The share of other documents that the grader dropped. One that always says yes gets 0.",
    "router_accuracy": "How often the agent's own router chose the question's route.",
}


def rank_measures(ranked: Sequence[str], relevant: Collection[str], k: int) -> dict[str, float]:
    """Over documents: further chunks of a document already listed are not further hits."""
    ranks = [rank for rank, name in enumerate(list(dict.fromkeys(ranked))[:k], 1) if name in relevant]
    ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(k, len(relevant)) + 1))
    return {
        "ndcg": sum(1 / math.log2(rank + 1) for rank in ranks) / ideal,
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "precision": len(ranks) / k,
        "recall": len(ranks) / len(relevant),
    }


def sources_in(evidence: Evidence, kind: str) -> set[str]:
    return {passage["source"] for event in evidence if event["kind"] == kind for passage in event["passages"]}


def score_trial(case: Case, corpus: Collection[str], evidence: Evidence, k: int) -> dict[str, Score]:
    relevant = {name for name in case.sources if name in corpus}
    scores = {}
    if relevant:
        # Several searches are merged rank by rank, so that searching often is not rewarded.
        searches = [event["passages"] for event in evidence if event["kind"] == "retrieved"]
        ranked = [passage["source"] for rank in zip_longest(*searches) for passage in rank if passage]
        found = ", ".join(list(dict.fromkeys(ranked))[:k]) or "nothing"
        reason = f"At k = {k}, it retrieved {found}."
        scores = {
            name: Score(value, reason, SCORER) for name, value in rank_measures(ranked, relevant, k).items()
        }
    if relevant or case.route == "web":
        # An unreadable grade is None, and so wrong either way.
        grades = [
            (event["source"] in relevant, event["relevant"])
            for event in evidence
            if event["kind"] == "graded" and event["source"] in corpus
        ]
        scores |= _share("grader_accuracy", [said == truth for truth, said in grades])
        scores |= _share("grader_recall", [said is True for truth, said in grades if truth])
        scores |= _share("grader_specificity", [said is False for truth, said in grades if not truth])
    if case.route:
        routes = [event["route"] for event in evidence if event["kind"] == "routed"]
        scores |= _share("router_accuracy", [route == case.route for route in routes])
    return scores


def _share(name: str, right: list[bool]) -> dict[str, Score]:
    return (
        {name: Score(sum(right) / len(right), f"{sum(right)} of {len(right)} right.", SCORER)}
        if right
        else {}
    )
