"""What to ship, in one sentence, and what the results do and do not show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.effects import Effect, effects
from bakeoff.evals.analysis.picking import Limits, Pick, choose
from bakeoff.evals.analysis.ranking import Means, Ranking, as_good, level_at, rank
from bakeoff.evals.analysis.results import CellSummary, Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.reporting import details
from bakeoff.evals.reporting.checked import check_sentences
from bakeoff.evals.reporting.details import MANY_MISSING
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import name_of

__all__ = ["DEFAULT_MARGIN", "MANY_MISSING", "Verdict", "decide"]

DEFAULT_MARGIN = 0.05
NO_LIMITS = Limits()


@dataclass(frozen=True)
class Verdict:
    score: str
    margin: float
    headline: str
    sentences: list[str]
    warnings: list[str]
    ranking: Ranking | None = None
    effects: tuple[Effect, ...] = ()
    # Among the leader and the cells shown to be within the margin of it.
    cheapest: CellKey | None = None
    fastest: CellKey | None = None
    # Whether it rests on scores corrected by people's marks. `plain` never does.
    corrected: bool = False
    plain: Ranking | None = None
    # None only when no trial has a score.
    pick: Pick | None = None
    limits: Limits = NO_LIMITS
    # The scores that it rests on, best first.
    intervals: Mapping[CellKey, Interval] = field(default_factory=dict)


def decide(
    results: Results,
    margin: float = DEFAULT_MARGIN,
    score: str | None = None,
    limits: Limits = NO_LIMITS,
    *,
    full_names: bool = False,
) -> Verdict:
    name = name_of if full_names else names_in(results)
    experiment = results.experiment
    reviewed = results.reviewed
    score = score or ("answer" if reviewed.ready else results.lead_score)
    corrected = score == "answer" and reviewed.ready
    if not 0 <= margin <= 1:
        raise InputError(f"The margin must be from 0 to 1, not {margin}.")
    if score not in (*results.score_names, "answer"):
        raise InputError(
            f"This experiment has no score called '{score}'. It has: {', '.join(results.score_names)}."
        )
    level = level_at(experiment.looks)
    scores = results.by_case(score)
    means = Means(scores)
    warnings = details.warnings_of(results, score, name)
    plain = rank(scores, margin, level=level, means=means)
    ranking = reviewed.rank(margin, level) if corrected else plain
    checked = (
        check_sentences(results, plain, ranking if corrected else None, name) if score == "answer" else []
    )
    if not ranking:
        return Verdict(score, margin, "No trial has a score yet.", checked, warnings, limits=limits)

    cells = {summary.cell: summary for summary in results.cells}
    leader = ranking.leader
    intervals: dict[CellKey, Interval] = {
        cell: reviewed.cells[cell] if corrected else cells[cell].scores[score]
        for cell in (leader, *(each.rival for each in ranking.comparisons))
    }
    # Whoever watches a grid could stop it at a lucky moment, and a cell with no score could be the best.
    unfinished = experiment.done < experiment.total
    complete = not unfinished and len(intervals) == len(cells) > 1

    def shown_among(allowed: Sequence[CellKey]) -> list[CellKey]:
        within = (reviewed if corrected else means).within(margin, level)
        return as_good(allowed, within, ranking) if complete else []

    pick = choose({cell: each.mean for cell, each in intervals.items()}, cells, limits, shown_among)

    questions = reviewed.questions(leader) if corrected else len(scores[leader])
    sentences = [details.of_leader(ranking, intervals, score, questions, name)]
    cheapest = fastest = None
    found: tuple[Effect, ...] = ()
    if ranking.comparisons:
        sentences += details.of_rivals(ranking, level, name)
        close = [cells[leader], *(cells[each.rival] for each in ranking.comparisons if each.within_margin)]
        cheapest = details.least(close, lambda summary: summary.per_trial["cost_usd"])
        fastest = details.least(close, lambda summary: summary.median_s)
        sentences += details.value_for_money(close, cheapest, fastest, margin, name)
        found = effects(scores)
        if found and not corrected and len(results.models) > 1 and len(results.architectures) > 1:
            sentences.append(" ".join(details.of_effect(effect, level) for effect in found))
        if experiment.looks > 1:
            sentences.append(details.of_looks(experiment.looks, level))
    return Verdict(
        score,
        margin,
        _headline(name(pick.cell), pick, ranking, cells, margin, limits, unfinished),
        sentences + checked,
        warnings,
        ranking,
        found,
        cheapest.cell if cheapest else None,
        fastest.cell if fastest else None,
        corrected,
        plain,
        pick,
        limits,
        intervals,
    )


def _headline(
    who: str,
    pick: Pick,
    ranking: Ranking,
    cells: Mapping[CellKey, CellSummary],
    margin: float,
    limits: Limits,
    unfinished: bool,
) -> str:
    allowed = sum(not limits.objection(summary) for summary in cells.values())
    under = " under your limits" if allowed < len(cells) else ""
    if not pick.within_limits:
        return f"No cell is known to meet your limits; without them, the best guess is {who}."
    if not ranking.comparisons:
        return f"Only {who} has scores, so there is nothing to compare."
    if not pick.shown:
        if unfinished:
            return f"The best guess so far{under} is {who}."
        if len(ranking.comparisons) + 1 < len(cells):
            return f"Not every cell has a score, so {who} is only the best guess{under}."
        return f"Too close to call: the best guess{under} is {who}."
    if ranking.clear and pick.cell == ranking.leader:
        return f"{who} wins: it is shown to beat every other cell."
    if allowed == 1:
        return f"Use {who}: it is the only cell shown to meet your limits."
    near = f"shown to be within {margin:g} of the best{under}"
    if merit := _merit([cells[cell] for cell in pick.good]):
        return f"Use {who}: of the cells {near}, it is {merit}."
    return f"Use {who}: it is {near}."


def _merit(good: Sequence[CellSummary]) -> str:
    """What put the first of them first."""
    pick, *others = good
    cost = pick.per_trial["cost_usd"]
    costs = [each.per_trial["cost_usd"] for each in others]
    if not others:
        return ""
    if cost is not None and None in costs:
        return "the cheapest with a known cost"
    if any(other != cost for other in costs):
        return "the cheapest"
    times = [each.median_s for each in others]
    return "the fastest" if None not in times and any(other != pick.median_s for other in times) else ""
