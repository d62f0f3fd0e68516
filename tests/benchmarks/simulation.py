"""Check the statistics against data whose truth is known. Exits 1 on a missed target.

    uv run python tests/benchmarks/simulation.py [SECTION ...]

Data model: each question has a pass rate drawn from a beta distribution with the cell's true score as its
mean, and replicates are coin flips at that rate. `correlation` is the correlation between two replicates:
0 is independent, 1 identical. With `shared`, the cells find the same questions hard; without, they are
unrelated, which is the least that pairing can help.
"""

import sys
from collections.abc import Callable, Sequence
from itertools import product
from statistics import fmean

import numpy as np
from scipy.special import betaincinv

from bakeoff.evals.analysis.effects import effects
from bakeoff.evals.analysis.ranking import Ranking, Scores, rank
from bakeoff.evals.analysis.stats import mean_interval, paired_difference
from bakeoff.evals.records.cell import CellKey

Cases = list[list[float]]

QUESTIONS = (5, 10, 20, 40, 100)
# (replicates, correlation); with one replicate the correlation changes nothing within a cell.
DESIGNS = ((1, 0.0), *product((2, 3, 5), (0.0, 0.3, 0.7, 1.0)))


def draw(
    rng: np.random.Generator,
    truths: Sequence[float],
    questions: int,
    replicates: int | Sequence[int],
    correlation: float,
    shared: bool = False,
) -> list[Cases]:
    """One experiment: a cell for each true score. `replicates` may differ by cell."""
    truth = np.array(truths)[:, None]
    ease = rng.random((1 if shared else len(truths), questions))
    if correlation == 0:
        rates = np.broadcast_to(truth, (len(truths), questions))
    elif correlation == 1:
        rates = ease > 1 - truth
    else:
        weight = 1 / correlation - 1
        rates = betaincinv(truth * weight, (1 - truth) * weight, ease)
    return [
        (rng.random((questions, count)) < rate[:, None]).astype(float).tolist()
        for rate, count in zip(rates, np.broadcast_to(replicates, len(truths)), strict=True)
    ]


def as_grid(cells: Sequence[Cases], architectures: int = 1) -> dict[CellKey, Scores]:
    return {
        (f"m{index // architectures}", f"a{index % architectures}"): {f"q{q}": s for q, s in enumerate(cases)}
        for index, cases in enumerate(cells)
    }


def ranked(cells: Sequence[Cases]) -> Ranking:
    ranking = rank(as_grid(cells))
    assert ranking is not None
    return ranking


def mean_coverage(runs: int, truth: float, questions: int, replicates: int, correlation: float) -> float:
    rng = np.random.default_rng([1, round(100 * truth), questions, replicates])
    intervals = map(mean_interval, draw(rng, [truth] * runs, questions, replicates, correlation))
    return fmean(interval.low <= truth <= interval.high for interval in intervals)


def difference_coverage(runs: int, truths: Sequence[float], questions: int, *design) -> float:
    rng = np.random.default_rng([2, questions])
    found = (paired_difference(*draw(rng, truths, questions, *design)) for _ in range(runs))
    return fmean(each.low <= truths[0] - truths[1] <= each.high for each in found)


def false_winners(runs: int, cells: int, truth: float, questions: int, *design) -> float:
    """How often any cell of an equal grid is declared beaten."""
    rng = np.random.default_rng([3, cells, questions])
    found = (ranked(draw(rng, [truth] * cells, questions, *design)) for _ in range(runs))
    return fmean(any(comparison.beaten for comparison in ranking.comparisons) for ranking in found)


def power(runs: int, correlation: float, shared: bool, questions: int = 40) -> float:
    """How often 0.80 is declared the clear winner over 0.63, with 3 replicates."""
    rng = np.random.default_rng(4)
    found = (ranked(draw(rng, (0.8, 0.63), questions, 3, correlation, shared)) for _ in range(runs))
    return fmean(ranking.clear and ranking.leader == ("m0", "a0") for ranking in found)


def false_margins(runs: int, truth: float, questions: int, *design) -> float:
    """How often a rival just beyond the margin is declared within it."""
    rng = np.random.default_rng([5, questions])
    found = (ranked(draw(rng, (truth, truth - 0.0501), questions, *design)) for _ in range(runs))
    return fmean(ranking.leader == ("m0", "a0") and ranking.comparisons[0].within_margin for ranking in found)


def effect_rates(runs: int, truths: Sequence[Sequence[float]], questions: int, *design) -> dict[str, float]:
    """How often each effect has p <= 0.05, given true scores by model and architecture."""
    rng = np.random.default_rng([6, questions])
    flat = [truth for row in truths for truth in row]
    found = [effects(as_grid(draw(rng, flat, questions, *design), len(truths[0]))) for _ in range(runs)]
    return {same[0].factor: fmean(each.p_value <= 0.05 for each in same) for same in zip(*found, strict=True)}


def show(label: str, rates: Sequence[float]) -> None:
    spread = f"min {min(rates):6.1%}   mean {fmean(rates):6.1%}   max {max(rates):6.1%}"
    print(f"  {label:<52}{spread if len(rates) > 1 else f'{rates[0]:6.1%}'}", flush=True)


def target(label: str, met: bool) -> bool:
    print(f"  {'met' if met else 'MISSED'}: {label}")
    return met


def coverage_table(rows: Callable[[int], list[float]], sizes: Sequence[int]) -> bool:
    everything = []
    for questions in sizes:
        rates = rows(questions)
        show(f"{questions} questions", rates)
        everything += rates
    show(f"all {len(everything)} settings", everything)
    return target("91% everywhere, 95% on average", min(everything) >= 0.91 and fmean(everything) >= 0.95)


def check_means() -> bool:
    """Coverage of a cell's 95% interval"""
    settings = list(product((0.5, 0.6, 0.7, 0.8, 0.9, 0.95), DESIGNS))
    return coverage_table(
        lambda questions: [mean_coverage(2000, truth, questions, *design) for truth, design in settings],
        QUESTIONS,
    )


def check_differences() -> bool:
    """Coverage of a paired difference's 95% interval"""
    truths = ((0.5, 0.5), (0.8, 0.63), (0.95, 0.9), (0.95, 0.5))
    designs = ((1, 0.0, False), (3, 0.0, False), (3, 0.5, True), (5, 0.5, False), (3, 1.0, True))
    return coverage_table(
        lambda n: [difference_coverage(1000, pair, n, *design) for pair, design in product(truths, designs)],
        QUESTIONS,
    )


def check_winners() -> bool:
    """Equal grids in which any cell is declared beaten"""
    designs = ((1, 0.0, False), (3, 0.5, True), (5, 0.0, False), (3, 1.0, False))
    worst = 0.0
    for (cells, runs), questions in product(((2, 2000), (12, 200)), (5, 20, 100)):
        rates = [false_winners(runs, cells, t, questions, *d) for t, d in product((0.5, 0.9), designs)]
        show(f"{cells} cells, {questions} questions", rates)
        worst = max(worst, *rates)
    uneven = [false_winners(1000, 2, truth, n, (1, 5), 0.0) for truth, n in product((0.8, 0.9), (10, 20))]
    show("2 cells, 1 replicate against 5", uneven)
    return target("at most 5% everywhere", max(worst, *uneven) <= 0.05)


def check_power() -> bool:
    """Power for 0.80 against 0.63 on 40 questions × 3 replicates"""
    # The target's data model: both cells find the same questions hard, and replicates add information.
    targeted = [(correlation, True) for correlation in (0.0, 0.3, 0.5, 0.7)]
    harsher = [(1.0, True), (0.3, False), (0.7, False), (1.0, False)]
    rates = {model: power(2000, *model) for model in targeted + harsher}
    for (correlation, shared), rate in rates.items():
        show(f"{'same' if shared else 'unrelated'} questions hard, correlation {correlation}", [rate])
    print(f"  Below 70% under {sum(rates[model] < 0.7 for model in harsher)} of the 4 harsher models.")
    met = all(rates[model] >= 0.7 for model in targeted)
    return target("at least 70% with the same questions hard and correlation up to 0.7", met)


def check_margins() -> bool:
    """A rival 5.01 points behind declared within 5"""
    designs = ((1, 0.0, False), (3, 0.5, True), (3, 1.0, True))
    rates = [false_margins(1000, t, n, *d) for t, n, d in product((0.6, 0.99), (20, 80, 200), designs)]
    show("20 to 200 questions", rates)
    return target("at most 5% everywhere", max(rates) <= 0.05)


def check_effects() -> bool:
    """Effects found where there are none"""
    grids = {
        "equal 3 × 4": ([[0.8] * 4] * 3, ("architecture", "model", "interaction")),
        "only models differ, 2 × 3": ([[0.95] * 3, [0.6] * 3], ("architecture", "interaction")),
        "additive 2 × 2": ([[0.95, 0.75], [0.75, 0.55]], ("interaction",)),
        "additive 3 × 3": ([[0.95, 0.85, 0.7], [0.85, 0.75, 0.6], [0.7, 0.6, 0.45]], ("interaction",)),
    }
    runs, everything = 1000, []
    for label, (truths, absent) in grids.items():
        found = [effect_rates(runs, truths, n, *d) for n, d in product((8, 20, 40), ((1, 0.0), (3, 0.3)))]
        rates = [each[factor] for each in found for factor in absent]
        show(label, rates)
        everything += rates
    # These tests spend their whole 5%, so about half of the estimates of a correct one land above it.
    limit = 0.05 + 3 * (0.05 * 0.95 / runs) ** 0.5
    met = fmean(everything) <= 0.05 and max(everything) <= limit
    return target(f"at most 5% on average, and none three standard errors above ({limit:.1%})", met)


SECTIONS = {
    "means": check_means,
    "differences": check_differences,
    "winners": check_winners,
    "power": check_power,
    "margins": check_margins,
    "effects": check_effects,
}


def main(names: Sequence[str]) -> int:
    if unknown := set(names) - SECTIONS.keys():
        print(f"No section {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}.", file=sys.stderr)
        return 2
    met = []
    for name in names or SECTIONS:
        print(SECTIONS[name].__doc__)
        met.append(SECTIONS[name]())
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
