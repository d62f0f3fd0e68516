"""What to ship, in one sentence, and what the results do and do not show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.effects import Effect, effects
from bakeoff.evals.analysis.evidence import Evidence
from bakeoff.evals.analysis.picking import Limits, Pick, choose
from bakeoff.evals.analysis.race import Standing
from bakeoff.evals.analysis.ranking import Ranking
from bakeoff.evals.analysis.results import CellSummary, Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting import details
from bakeoff.evals.reporting.checked import check_sentences
from bakeoff.evals.reporting.details import MANY_MISSING
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import name_of

__all__ = ["DEFAULT_MARGIN", "MANY_MISSING", "Verdict", "decide", "usual_margin"]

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
    race: Standing[CellKey] | None = None
    # Those of the sentences that say whether people have checked the scorer. They are never folded away.
    checked: Sequence[str] = ()

    def stored_score(self, results: Results) -> str:
        """The score that each trial has. Corrected scores have only the one that predicts the marks."""
        return results.lead_score if self.corrected else self.score

    @property
    def open(self) -> bool:
        """There are cells to choose between, and the pick is only a best guess."""
        return len(self.intervals) > 1 and self.pick is not None and not self.pick.shown


def usual_margin(experiment: Experiment) -> float:
    return DEFAULT_MARGIN if experiment.race_margin is None else experiment.race_margin


def decide(
    results: Results,
    margin: float | None = None,
    score: str | None = None,
    limits: Limits = NO_LIMITS,
    *,
    full_names: bool = False,
) -> Verdict:
    name = name_of if full_names else names_in(results)
    margin = usual_margin(results.experiment) if margin is None else margin
    usual = "answer" if results.reviewed.ready else results.lead_score
    score = score or usual
    if not 0 <= margin <= 1:
        raise InputError(f"The margin must be from 0 to 1, not {margin}.")
    if score not in (*results.score_names, "answer"):
        raise InputError(
            f"This experiment has no score called '{score}'. It has: {', '.join(results.score_names)}."
        )
    evidence = Evidence(results, score, margin)
    ranking = evidence.ranking
    race = evidence.race
    corrected = evidence.corrected
    warnings = details.warnings_of(results, score, name)
    checked = []
    if score == usual:
        # With no references, the marks correct a rubric's order.
        alone = evidence if score == results.lead_score else Evidence(results, results.lead_score, margin)
        checked = check_sentences(results, alone.plain, ranking if corrected else None, name)
    if not ranking:
        return Verdict(score, margin, "No trial has a score yet.", checked, warnings, limits=limits)

    cells = {summary.cell: summary for summary in results.cells}
    intervals = evidence.intervals
    means = {cell: each.mean for cell, each in intervals.items()}
    pick = choose(means, cells, limits, evidence.shown_among, race.dropped if race else ())
    warnings += details.poor_answers(results, score, pick.cell, name)
    leader = ranking.leader
    questions = results.reviewed.questions(leader) if corrected else len(results.by_case(score)[leader])
    close = [cells[leader], *(cells[each.rival] for each in ranking.comparisons if each.within_margin)]
    cheapest = fastest = None
    if ranking.comparisons:
        cheapest = details.least(close, lambda summary: summary.per_trial["cost_usd"])
        fastest = details.least(close, lambda summary: summary.median_s)
    # A race leaves few questions that every cell has, and chooses them by their results.
    found = effects(results.by_case(score)) if ranking.comparisons and not race else ()

    sentences = (
        details.of_race(race, name)
        if race
        else [details.of_leader(ranking, intervals, score, questions, name)]
    )
    if ranking.comparisons and not race:
        sentences += details.of_rivals(ranking, evidence.level, name)
        sentences += details.value_for_money(close, cheapest, fastest, margin, name)
        if found and not corrected and len(results.models) > 1 and len(results.architectures) > 1:
            sentences.append(" ".join(details.of_effect(effect, evidence.level) for effect in found))
        if results.experiment.looks > 1:
            sentences.append(details.of_looks(results.experiment.looks, evidence.level))
    return Verdict(
        score,
        margin,
        _headline(results, score, name(pick.cell), pick, ranking, margin, limits),
        sentences + checked,
        warnings,
        ranking,
        found,
        cheapest.cell if cheapest else None,
        fastest.cell if fastest else None,
        corrected,
        evidence.plain,
        pick,
        limits,
        intervals,
        race,
        checked,
    )


def _headline(
    results: Results, score: str, who: str, pick: Pick, ranking: Ranking, margin: float, limits: Limits
) -> str:
    cells = {summary.cell: summary for summary in results.cells}
    allowed = sum(not limits.objection(summary) for summary in cells.values())
    under = " under your limits" if allowed < len(cells) else ""
    if not pick.within_limits:
        return f"No cell is known to meet your limits; without them, the best guess is {who}."
    if not ranking.comparisons:
        return f"Only {who} has scores, so there is nothing to compare."
    if not pick.shown:
        if results.experiment.done < results.experiment.total:
            return f"The best guess so far{under} is {who}."
        if len(ranking.comparisons) + 1 < len(cells):
            return f"Not every cell has a score, so {who} is only the best guess{under}."
        if missing := sum(results.missing(score, cell) for cell in cells):
            return (
                f"No pick is shown, with {counted(missing, 'score')} missing: the best guess{under} is {who}."
            )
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
