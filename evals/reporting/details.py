"""The sentences that fold away under a verdict, and the warnings that do not."""

import re
from collections.abc import Callable, Mapping

from bakeoff.evals.analysis.effects import Effect
from bakeoff.evals.analysis.race import Standing
from bakeoff.evals.analysis.ranking import Comparison, Ranking, rank
from bakeoff.evals.analysis.results import CellSummary, Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.checked import unmarked_warnings
from bakeoff.evals.reporting.measured import mixed_scorers
from bakeoff.evals.reporting.wording import dollars, duration, name_of, title_of, with_interval
from bakeoff.evals.scoring.answer import match_warnings

MANY_MISSING = 0.1
_RIVALS_NAMED = 3

Namer = Callable[[CellKey], str]


def of_leader(
    ranking: Ranking, intervals: Mapping[CellKey, Interval], score: str, questions: int, name: Namer
) -> str:
    top = intervals[ranking.leader]
    tied = [each for each in ranking.comparisons if abs(intervals[each.rival].mean - top.mean) < 1e-9]
    standing = f"ties with {counted(len(tied), 'other cell')} for" if tied else "has"
    standing = f"{standing} the highest" if ranking.comparisons else "has an"
    return (
        f"{name(ranking.leader)} {standing} {title_of(score).lower()} score: {with_interval(top)} "
        f"over {counted(questions, 'question')}."
    )


def of_rivals(ranking: Ranking, level: float, name: Namer) -> list[str]:
    rivals = [each for each in ranking.comparisons if not each.beaten]
    sentences = []
    if rivals:
        named = [f"{name(each.rival)} ({_to_settle(each)})" for each in rivals[:_RIVALS_NAMED]]
        if len(rivals) > _RIVALS_NAMED:
            named.append(counted(len(rivals) - _RIVALS_NAMED, "more cell"))
        sentences.append(f"It cannot be told apart from {', or '.join(named)}.")
    if any(
        each.difference and each.difference.mean > 0 and each.difference.p_value <= level for each in rivals
    ):
        sentences.append(
            f"Some of these gaps would count between two cells, but among {len(ranking.comparisons) + 1} "
            "chance makes larger ones. Run the best few on new questions."
        )
    if beaten := [each for each in ranking.comparisons if each.beaten]:
        least = min(each.difference.mean for each in beaten if each.difference)
        who = name(beaten[0].rival) if len(beaten) == 1 else f"{len(beaten)} cells"
        sentences.append(
            f"It beats {who}, by {least:.2f}{' or more' if len(beaten) > 1 else ''} on the questions they share."
        )
    return sentences


def of_race(race: Standing[CellKey], name: Namer) -> list[str]:
    sentences = [
        f"{name(cell)} was ruled out after {counted(why.questions, 'question')}, "
        f"once {name(why.by)} was shown to be better or within {race.margin:g} of it."
        for cell, why in race.dropped.items()
    ]
    if not race.shown and len(race.alive) > 1:
        sentences.insert(0, f"{len(race.alive)} cells are still in contention.")
    return [
        *sentences,
        "The standings come from the race's own test, which holds however often it looks. The scores do not allow "
        "for when a cell stopped, and cover different numbers of questions.",
    ]


def of_looks(looks: int, level: float) -> str:
    return (
        f"It was extended {counted(looks - 1, 'time')}. Each look is another chance of a fluke, "
        f"so a claim now needs p ≤ {level:.2g} where it first needed 0.05."
    )


def _to_settle(comparison: Comparison) -> str:
    if not comparison.difference:
        return "they share no scored question"
    if not comparison.more_questions:
        gap = comparison.difference.mean
        return (
            f"more marks or questions may settle a gap of {gap:.2f}"
            if gap > 0
            else "no gap on shared questions"
        )
    # The estimate is rough, and more digits would claim otherwise.
    more = counted(int(float(f"{comparison.more_questions:.2g}")), "more question")
    return f"about {more} would settle a gap of {comparison.difference.mean:.2f}"


def least(cells: list[CellSummary], measure: Callable[[CellSummary], float | None]) -> CellSummary | None:
    """None if any is unknown, since that one might be the least."""
    known = [(value, place) for place, cell in enumerate(cells) if (value := measure(cell)) is not None]
    return cells[min(known)[1]] if len(known) == len(cells) else None


def value_for_money(
    close: list[CellSummary],
    cheapest: CellSummary | None,
    fastest: CellSummary | None,
    margin: float,
    name: Namer,
) -> list[str]:
    if len(close) == 1:
        return [
            f"No other cell is shown to be within {margin:g} of it, so none is a safe cheaper or faster choice."
        ]
    said = [f"{counted(len(close) - 1, 'other cell')} can be shown to be within {margin:g} of it."]
    if not cheapest:
        said.append("Not all of their costs are known, so none is called the cheapest.")
    elif len({cell.per_trial["cost_usd"] for cell in close}) > 1:
        cost = dollars(cheapest.per_trial["cost_usd"])
        said.append(f"Counting the leader, the cheapest is {name(cheapest.cell)}, at {cost} a trial.")
    if fastest and fastest.latency_s:
        said.append(
            f"The fastest is {name(fastest.cell)}, with a median of {duration(fastest.latency_s.median)}."
        )
    return [" ".join(said)]


def of_effect(effect: Effect, level: float) -> str:
    shown = effect.p_value <= level
    p = "p < 0.001" if effect.p_value < 0.001 else f"p = {effect.p_value:.2g}"
    if effect.factor == "interaction":
        how = "depends" if shown else "is not shown to depend"
        return f"The architecture's effect {how} on the model ({p})."
    how = "matters" if shown else "is not shown to matter"
    return f"The {effect.factor} {how} (a spread of {effect.size:.2f}, {p})."


def poor_answers(results: Results, score: str, pick: CellKey, name: Namer) -> list[str]:
    """Some scores are easiest to earn by declining everything."""
    if score == "answer" or not (ranking := rank(results.by_case("answer"))):
        return []
    for each in ranking.comparisons:
        if each.rival == pick and each.beaten and each.difference:
            return [
                f"This goes by {title_of(score).lower()} alone. On answers, {name(ranking.leader)} beats "
                f"{name(pick)} by {each.difference.mean:.2f}."
            ]
    return []


def _scorer_warnings(results: Results) -> list[str]:
    scorers = results.trials["answer_scorer"]
    labels = sorted(label for label in set(scorers) if "/" in str(label))
    matched = results.trials["case_id"][scorers.isin([each for each in labels if each.startswith("match/")])]
    warnings = match_warnings(results.cases[case_id] for case_id in set(matched))
    return warnings + mixed_scorers({"answer": labels}, results.experiment.name)


def warnings_of(results: Results, score: str, name: Namer) -> list[str]:
    experiment = results.experiment
    warnings = []
    if experiment.done < experiment.total:
        warnings.append(
            f"Only {experiment.done:,} of {experiment.total:,} trials have run, so this may change."
        )
    gaps = {}
    for summary in results.cells:
        if missing := results.missing(score, summary.cell):
            # Of the trials that the score applies to.
            scored = sum(map(len, results.by_case(score).get(summary.cell, {}).values()))
            gaps[summary.cell] = missing / (missing + scored)
    if gaps and gaps[worst := max(gaps, key=lambda cell: gaps[cell])] >= MANY_MISSING:
        warnings.append(
            f"Many scores are missing: {gaps[worst]:.0%} of the trials of {name(worst)}. "
            "They are left out, and if they were the hard ones this verdict is wrong."
        )
    if score == "answer":
        warnings += _scorer_warnings(results) + unmarked_warnings(results)
    return warnings + [_renamed(warning, results, name) for warning in experiment.warnings]


def _renamed(stored: str, results: Results, name: Namer) -> str:
    """A stored warning names its cells in full."""
    names = {name_of(summary.cell): name(summary.cell) for summary in results.cells}
    # The longest first, since one cell's name can begin with another's.
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda found: names[found[0]], stored) if names else stored
