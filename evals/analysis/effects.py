"""Does the architecture matter, does the model, and does one depend on the other? See docs/statistics.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from bakeoff.evals.analysis.ranking import Scores, answered
from bakeoff.evals.analysis.stats import NOISE, Floats, question_means, sign_flip
from bakeoff.evals.records.cell import OWN_MODEL, CellKey

Factor = Literal["architecture", "model", "interaction"]

_BITS = 12
_PATTERNS = 2**_BITS


@dataclass(frozen=True)
class Effect:
    factor: Factor
    size: float  # Best level's mean minus the worst's; for interaction, the largest gap between such gaps.
    p_value: float  # Not adjusted for the other effects.
    questions: int
    means: Mapping[str, float]  # By level; empty for interaction.


def effects(cells: Mapping[CellKey, Scores]) -> tuple[Effect, ...]:
    """Test each factor with two or more levels, on the questions all cells have. Empty if the grid has a hole."""
    cells = {cell: scores for cell, scores in cells.items() if cell[0] != OWN_MODEL}
    models = sorted({model for model, _ in cells})
    architectures = sorted({architecture for _, architecture in cells})
    if not cells or len(cells) < len(models) * len(architectures):
        return ()
    questions = sorted(set.intersection(*(set(answered(scores)) for scores in cells.values())))
    if not questions:
        return ()

    rows = [[cells[cell][question] for cell in product(models, architectures)] for question in questions]
    shape = (len(questions), len(models), len(architectures))
    grid = question_means([scores for row in rows for scores in row]).reshape(shape)
    grids = [grid]
    fewest = [min(map(len, row)) for row in rows]
    if any(max(map(len, row)) > count for row, count in zip(rows, fewest, strict=True)):
        # As in paired_difference, an effect must also hold with replicate counts matched.
        matched = [scores[:count] for row, count in zip(rows, fewest, strict=True) for scores in row]
        grids.append(question_means(matched).reshape(shape))

    found = []
    if len(architectures) > 1:
        found.append(_main_effect("architecture", architectures, [each.mean(axis=1) for each in grids]))
    if len(models) > 1:
        found.append(_main_effect("model", models, [each.mean(axis=2) for each in grids]))
    if len(found) == 2:
        means = grid.mean(axis=0)
        size = np.ptp(means[:, None] - means[None, :], axis=2).max()
        p_value = max(_p_value(_centred(_centred(each, 1), 2), means.size == 4) for each in grids)
        found.append(Effect("interaction", float(size), p_value, len(questions), {}))
    return tuple(found)


def _main_effect(factor: Factor, levels: Sequence[str], tables: Sequence[Floats]) -> Effect:
    means = tables[0].mean(axis=0)
    p_value = max(_p_value(_centred(table, 1), len(levels) == 2) for table in tables)
    by_level = dict(zip(levels, means.tolist(), strict=True))
    return Effect(factor, float(np.ptp(means)), p_value, len(tables[0]), by_level)


def _centred(values: Floats, axis: int) -> Floats:
    centred: Floats = values - values.mean(axis=axis, keepdims=True)
    return centred


def _p_value(contrasts: Floats, one_contrast: bool) -> float:
    """A sign-flip test of the effect's sum of squares, flipping all of a question's contrasts together.

    Unlike shuffling labels, this does not assume that all cells are equally noisy.
    """
    contrasts = contrasts.reshape(len(contrasts), -1)
    if one_contrast:
        return sign_flip(contrasts[:, 0])  # The other columns only repeat or mirror this one.
    contrasts = contrasts[np.abs(contrasts).max(axis=1) > NOISE]
    if len(contrasts) <= _BITS + 1:
        # Every pattern, leaving out mirror images, which give the same sum of squares.
        flipped = ((np.arange(_PATTERNS)[:, None] >> np.arange(len(contrasts))) & 1).astype(np.bool_)
    else:
        flipped = np.random.default_rng(0).integers(2, size=(_PATTERNS, len(contrasts)), dtype=np.bool_)
        flipped[0] = False  # Counting the observed pattern keeps a sampled test valid.
    # In blocks, because the product converts its part of the patterns to floats.
    moved = np.concatenate([block @ contrasts for block in np.split(flipped, 32)])
    squares = np.square(contrasts.sum(axis=0) - 2 * moved).sum(axis=1)
    return float(np.mean(squares >= squares[0] * (1 - 1e-9) - NOISE))
