"""People label two cells' answers one question at a time, and look at the verdict after each."""

import numpy as np

from bakeoff.evals.analysis.correction import CHECKPOINTS, Labelled, checkpoint, estimate_gap
from bakeoff.evals.analysis.stats import ALPHA, sign_flip


def draw_cells(rng, truths, questions, runs, accuracy=0.85):
    """People's labels and a scorer's scores, each by cell, run and question."""
    labels = rng.random((len(truths), runs, questions)) < np.reshape(truths, (-1, 1, 1))
    return labels * 1.0, (labels ^ (rng.random(labels.shape) > accuracy)) * 1.0


def labelled(labels, scores, count):
    return [Labelled(score, *[label[..., :count]] * 3) for label, score in zip(labels, scores, strict=True)]


def ever_a_winner(labels, scores, most):
    """For each run, whether any look up to `most` labelled questions could name a winner.

    A look between checkpoints can only take a claim away, so the checkpoints stand for every look.
    """
    questions = labels.shape[-1]
    won = np.zeros(labels.shape[1], bool)
    for count in CHECKPOINTS:
        if count <= most and count < questions:
            found = estimate_gap(*labelled(labels, scores, count))
            won |= found.p_value <= ALPHA * checkpoint(count, questions)[1]
    if most == questions:
        p_values = np.array([sign_flip(gaps) for gaps in labels[0] - labels[1]])
        won |= p_values <= ALPHA * checkpoint(questions, questions)[1]
    return won
