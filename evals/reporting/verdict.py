"""The decision in words: one sentence that says what to use, then the reasons and the warnings."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.decision import Decision, usual_score
from bakeoff.evals.analysis.evidence import Evidence
from bakeoff.evals.analysis.picking import NO_LIMITS, Limits
from bakeoff.evals.analysis.results import CellSummary, Results
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting import details
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.periods import falls_told
from bakeoff.evals.reporting.slices import reversals_told
from bakeoff.evals.reporting.wording import Namer, name_of, title_of


class Verdict(Decision):
    """A decision with its sentences. It adds no number of its own."""

    @cached_property
    def name(self) -> Namer:
        return names_in(self.results)

    def with_full_names(self) -> "Verdict":
        other = copy(self)
        other.name = name_of
        return other

    @property
    def headline(self) -> str:
        pick, experiment = self.pick, self.results.experiment
        if not self.intervals:
            return "No trial has a score yet."
        if not pick and self.leader and not self.doubts_of(self.leader):
            which = "cell under your limits" if 0 < len(self.allowed) < len(self.intervals) else "cell"
            floor = "an agent that does nothing" if self.intervals[self.leader].mean else "0"
            return f"No pick: no {which} has scored above {floor} on {title_of(self.score).lower()}."
        if not pick:
            return f"No pick: the highest {title_of(self.score).lower()} score is in doubt."
        who = self.name(pick.cell)
        allowed = sum(not self.limits.objection(summary) for summary in self.cells.values())
        under = " under your limits" if allowed < len(self.cells) else ""
        if not pick.within_limits:
            return f"No cell is known to meet your limits; without them, the best guess is {who}."
        if len(self.intervals) == 1:
            return f"Only {who} has scores, so there is nothing to compare."
        if not pick.confirmed:
            if experiment.done < experiment.total:
                return f"The best guess so far{under} is {who}."
            if len(self.intervals) < len(self.cells):
                return f"Not every cell has a score, so {who} is only the best guess{under}."
            if missing := sum(self.results.missing(self.score, cell) for cell in self.cells):
                lacking = counted(missing, "score")
                return f"No pick is confirmed, with {lacking} missing: the best guess{under} is {who}."
            if self.doubts:
                return f"Some scores are in doubt, so {who} is only the best guess{under}."
            return f"Too close to call: the best guess{under} is {who}."
        if pick.cell == self.winner:
            return f"{who} wins: it is statistically confirmed to beat every other cell."
        if allowed == 1:
            return f"Use {who}: it is the only cell known to meet your limits."
        near = f"confirmed to be within {self.margin:g} of the best{under}"
        if merit := _merit([self.cells[cell] for cell in pick.good]):
            return f"Use {who}: of the cells {near}, it is {merit}."
        return f"Use {who}: it is {near}."

    @property
    def warnings(self) -> list[str]:
        """The doubts, and then what is worth knowing but changes no number."""
        results = self.results
        found = [*details.unfinished(results), *(doubt.message for doubt in self.doubts)]
        found += details.unlabelled_warnings(results) if self.score == "answer" else []
        found += results.experiment.warnings
        found += details.poor_answers(results, self.score, self.pick.cell, name_of) if self.pick else []
        return [details.renamed(each, results, self.name) for each in dict.fromkeys(found)]

    @property
    def remarks(self) -> list[str]:
        """What could change a reader's mind about the pick. These are never folded away."""
        about_pick = " ".join([*details.of_guess(self), *details.of_saving(self, self.name)])
        return [
            *filter(None, [about_pick]),
            *details.of_limits(self),
            *self._checked(),
            *reversals_told(self.results, self),
            *falls_told(self.results, self.stored_score),
        ]

    @property
    def reasons(self) -> list[str]:
        """How the cells compare."""
        ranking, results = self.ranking, self.results
        if not ranking:
            return []
        if self.race:
            return details.of_race(self, self.name)
        leader = ranking.leader
        asked = (
            results.reviewed.questions(leader)
            if self.corrected
            else len(results.by_question(self.score)[leader])
        )
        said = [details.of_leader(ranking, self.intervals, self.score, asked, self.name)]
        if not ranking.comparisons or self.doubts:
            return said
        said += details.of_rivals(ranking, self.level, self.name)
        if self.effects and not self.corrected and len(results.models) > 1 < len(results.architectures):
            said.append(" ".join(details.of_effect(effect, self.level) for effect in self.effects))
        if results.experiment.looks > 1:
            said.append(details.of_looks(results.experiment.looks, self.level))
        return said

    @property
    def sentences(self) -> list[str]:
        return [*self.reasons, *self.remarks]

    def _checked(self) -> list[str]:
        """Say whether people have checked the scorer."""
        results = self.results
        if self.score != usual_score(results):
            return []
        # With no references, the labels correct a rubric's order.
        by_lead = self.score == results.lead_score
        plain = self.plain if by_lead else Evidence(results, results.lead_score, self.margin).plain
        return details.check_sentences(results, plain, self.ranking if self.corrected else None, self.name)


def decide(
    results: Results, margin: float | None = None, score: str | None = None, limits: Limits = NO_LIMITS
) -> Verdict:
    """The verdict on the experiment's stored terms. Any that is given here takes the stored one's place."""
    if margin is not None and not 0 <= margin <= 1:
        raise InputError(f"The margin must be from 0 to 1, not {margin}.")
    if score and score not in (*results.score_names, "answer"):
        has = ", ".join(results.score_names)
        raise InputError(f"This experiment has no score called '{score}'. It has: {has}.")
    given = {"score": score, "margin": margin, **vars(limits)}
    stored = results.experiment.provenance.terms
    return Verdict(results, stored.model_copy(update={k: v for k, v in given.items() if v is not None}))


def _merit(good: Sequence[CellSummary]) -> str:
    """Why the first of these cells was picked over the others, such as "the cheapest"."""
    pick, *others = good
    cost = pick.cost_usd
    costs = [each.cost_usd for each in others]
    if not others:
        return ""
    if cost is not None and None in costs:
        return "the cheapest with a known cost"
    if any(other != cost for other in costs):
        return "the cheapest"
    times = [each.median_s for each in others]
    return "the fastest" if None not in times and any(other != pick.median_s for other in times) else ""
