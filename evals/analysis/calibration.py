"""How well a scorer agrees with people's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import PERSON, Score
from bakeoff.evals.storage.store import Store


@dataclass(frozen=True)
class Labelled:
    case: Case
    answer: str
    right: bool


@dataclass(frozen=True)
class Agreement:
    # Labels that the scorer gave a verdict on, and those it did not.
    n: int
    missing: int
    accuracy: float | None
    kappa: float | None
    # The share of wrong answers that it passed, and of right ones that it failed.
    false_pass_rate: float | None
    false_fail_rate: float | None
    disagreements: list[dict[str, str]]


def agreement(judged: Sequence[tuple[Labelled, Score]]) -> Agreement:
    """Compare a scorer's verdicts with people's labels of the same answers."""
    pairs = [(label.right, score.value == 1) for label, score in judged if score.value is not None]
    accuracy = _share([truth == said for truth, said in pairs])
    kappa = None
    if accuracy is not None:
        truths, passes = (sum(column) / len(pairs) for column in zip(*pairs, strict=True))
        chance = truths * passes + (1 - truths) * (1 - passes)
        kappa = (accuracy - chance) / (1 - chance) if chance < 1 else None
    return Agreement(
        n=len(pairs),
        missing=len(judged) - len(pairs),
        accuracy=accuracy,
        kappa=kappa,
        false_pass_rate=_share([said for truth, said in pairs if not truth]),
        false_fail_rate=_share([not said for truth, said in pairs if truth]),
        disagreements=[
            {
                "question": label.case.question,
                "reference": " | ".join(label.case.answers),
                "answer": label.answer,
                "label": "right" if label.right else "wrong",
                "reason": score.reason,
            }
            for label, score in judged
            if score.value is not None and (score.value == 1) != label.right
        ],
    )


def agreement_with_people(store: Store, experiment: Experiment) -> dict[str, Agreement]:
    """Each scorer's agreement with people, on the trials whose answers a person has labelled."""
    cases = {case.id: case for case in store.suite(experiment).cases}
    judged: dict[str, list[tuple[Labelled, Score]]] = {}
    for stored in store.trials.overruled(experiment.id):
        trial = stored.trial
        label = Labelled(cases[trial.case_id], trial.answer, trial.scores["answer"].value == 1)
        latest = {
            score.scorer: score
            for name, score in stored.history
            if name == "answer" and score.scorer != PERSON
        }
        for scorer, score in latest.items():
            judged.setdefault(scorer, []).append((label, score))
    return {scorer: agreement(pairs) for scorer, pairs in judged.items()}


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
