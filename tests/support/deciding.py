"""Finished runs with chosen scores, costs and labels, stored as a real run would store them."""

from dataclasses import dataclass
from pathlib import Path

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.sampling import Sample
from bakeoff.evals.records.provenance import Terms
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import MatchedAnswer


@dataclass
class Row:
    """One model's score on each question in turn, which may be a list of replicates."""

    scores: list
    cost: float | None = 0.001
    seconds: float = 1.0


def finished(grid, rows, name=None, terms=None, critical=3, **settings):
    """`rows` is by model. An answer says "right" or "wrong" as it was scored."""
    count = len(next(iter(rows.values())).scores)
    questions = "".join(
        f"q{n},How many ride ferry {n}?,140,{'critical' * (n < critical)}\n" for n in range(count)
    )
    Path(grid.defaults["suite"], "questions.csv").write_text(f"id,question,answer,tags\n{questions}")
    experiment = grid.create(
        name, models=[f"openai:{model}" for model in rows], architectures=["chain"], **settings
    )
    trials = [
        Trial(
            f"openai:{model}",
            "chain",
            f"q{n}",
            replicate,
            answer=f"{model} is {'right' if score else 'wrong'}",
            scores={"answer": Score(score, "Compared with 140.", MatchedAnswer().label)},
            latency_s=row.seconds,
            cost_usd=row.cost,
        )
        for model, row in rows.items()
        for n, scores in enumerate(row.scores)
        for replicate, score in enumerate(scores if isinstance(scores, list) else [scores], 1)
    ]
    store = grid.store
    store.trials.add(experiment.id, trials)
    store.update(
        experiment.id, state="done", provenance=experiment.provenance.changed(terms=terms or Terms())
    )
    return Results(store, store.get(experiment.id))


def label(store, name, count, right):
    """Label the first answers of the random sample. `right` is given each one's item."""
    sample = Sample(store, store.named(name))
    for item in sample.draw(count):
        sample.labels.add(item.id, float(right(item)), "ann")
    return Results(store, store.named(name))


def share(right, count):
    return [float(n < right) for n in range(count)]
