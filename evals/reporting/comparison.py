"""Two cells side by side: which they are, whether one is better, and what puts that in doubt."""

from collections.abc import Iterator
from functools import cached_property
from statistics import fmean

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.comparing import Side, pair
from bakeoff.evals.analysis.decision import DEFAULT_MARGIN
from bakeoff.evals.analysis.doubts import (
    Doubt,
    contradicted,
    cut_short,
    doubts_about,
    many_missing,
    missing_shares,
)
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import ALPHA
from bakeoff.evals.records.cell import CellKey, same_cell
from bakeoff.evals.records.slices import find_slice
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.details import unlabelled_warnings
from bakeoff.evals.reporting.losses import gap_of, lost_by
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.standings import best_first
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.reporting.wording import UNKNOWN, duration, name_of, number
from bakeoff.evals.scoring.trajectory import Trajectory, same_paths
from bakeoff.evals.tasks import find_task_type


class Comparison:
    """Cell B against cell A, with no allowance for any other pair."""

    def __init__(self, a: Side, b: Side, score: str) -> None:
        self.a = a
        self.b = b
        self.score = score
        self.two_runs = a.results.experiment.id != b.results.experiment.id
        self.pairing = pair(a, b, score)
        # B less A, by people's labels where they correct both.
        self.difference = self.pairing.corrected or self.pairing.difference
        self.names = names_in(a.results, b.results)

    @cached_property
    def better(self) -> str | None:
        """The letter of the cell that is confirmed to be better, if either is."""
        gap = self.difference
        if not gap or self.doubts or gap.p_value > ALPHA / self.a.results.slices_among:
            return None
        return "B" if gap.mean > 0 else "A"

    @property
    def headline(self) -> str:
        if not self.difference:
            return "They share no scored question, so they cannot be compared."
        if self.better:
            return f"{self.better} is better: {self.names((self.a if self.better == 'A' else self.b).cell)}."
        return (
            "Neither is called better, because the comparison is in doubt."
            if self.doubts
            else "Too close to call."
        )

    @property
    def summary(self) -> str:
        """The difference on the shared questions, and the median times on them if both are known."""
        pairing = self.pairing
        if not pairing.difference:
            return ""
        shared = counted(len(pairing.questions[0]), "shared question")
        said = f"B minus A is {gap_of(pairing.difference)} on {shared}. "
        said += f"B improves on {len(lost_by('A', pairing))} and regresses on {len(lost_by('B', pairing))}."
        if gap := pairing.corrected:
            said = f"Corrected by people's labels, B minus A is {gap_of(gap)}. By the scorer alone, {said}"
        a, b = (side.median_s(pairing.means) for side in (self.a, self.b))
        times = f" The median trial takes {duration(a)} in A and {duration(b)} in B."
        return said if None in (a, b) else said + times

    @cached_property
    def doubts(self) -> list[str]:
        """What would make the difference mean something other than it seems to."""
        corrected = bool(self.pairing.corrected)
        found = list(self._unlike())
        for side, other in ((self.a, self.b), (self.b, self.a)):
            results = side.results
            doubts = doubts_about(results, "answer" if corrected else self.score, DEFAULT_MARGIN)
            doubts += many_missing(
                {side.cell: missing_shares(results, self.score, corrected=corrected).get(side.cell, 0)}
            )
            if rival := other.results.interval(self.score, other.cell):
                own = results.interval(self.score, side.cell)
                doubts += cut_short(results, {side.cell: own}, rival.mean) if own else []
            if side.is_corrected(self.score) and not corrected:
                doubts += contradicted(results, DEFAULT_MARGIN)
            found += [self._of(side, each.message) for each in doubts if each.concerns(side.cell)]
            run = results.experiment
            if run.lacks_trials:
                found.append(f"{run.name} has only {run.done:,} of its {counted(run.total, 'trial')}.")
            if corrected and results.experiment.race_margin is not None:
                found.append(
                    "A race stops on its results, so the range and p are only rough. Go by its verdict."
                )
        return list(dict.fromkeys(found))

    @property
    def warnings(self) -> list[str]:
        """The doubts, and then whatever else concerns either cell, a cell in `shared`, or a whole run."""
        pairs = [self, *self.shared]
        found = [doubt for each in pairs for doubt in each.doubts]
        if not self.pairing.corrected and any(side.is_corrected(self.score) for side in (self.a, self.b)):
            found.append(
                "This goes by the scorer alone. People's labels correct only cells of one experiment."
            )
        if self.pairing.corrected:
            found += unlabelled_warnings(self.a.results)
        for sides in ([each.a for each in pairs], [each.b for each in pairs]):
            doubts = doubts_about(sides[0].results, self.score, DEFAULT_MARGIN)
            found += (self._of(side, warning) for side in sides for warning in self._stored(side, doubts))
        return list(dict.fromkeys(found))

    @cached_property
    def shared(self) -> list["Comparison"]:
        """Every cell that both experiments have, compared, the greatest fall first. Empty for one experiment."""
        first, second = self.a.results, self.b.results
        if not self.two_runs:
            return []
        cells = _shared([each.cell for each in first.cells], [each.cell for each in second.cells])
        found = [Comparison(Side(first, a), Side(second, b), self.score) for a, b in cells]
        return sorted(found, key=lambda each: each.difference.mean if each.difference else 0)

    def _of(self, side: Side, warning: str) -> str:
        return f"In {side.results.experiment.name}: {warning}" if self.two_runs else warning

    def _stored(self, side: Side, doubts: list[Doubt]) -> Iterator[str]:
        """Its run's warnings, less those known to be only about other cells."""
        results, cell, run = side.results, side.cell, side.results.experiment
        # A topic ends with its subject, as in "tools of react". A judge or simulated user serves every cell.
        others = {name for each in results.cells for name in (*each.cell, name_of(each.cell))}
        others -= {*cell, name_of(cell), *(run.plan.helpers if run.plan else ())}
        elsewhere = {each.message for each in doubts if not each.concerns(cell)}
        if run.provenance.cut_off and name_of(cell) not in run.provenance.cut_off:
            elsewhere.add(run.provenance.warnings.get("cut off", ""))
        for topic, warning in run.provenance.warnings.items():
            if warning and warning not in elsewhere and topic.partition(" of ")[2] not in others:
                yield warning

    def _unlike(self) -> Iterator[str]:
        """The ways in which two experiments did not measure the same thing."""
        a, b, score, ids = self.a.results, self.b.results, self.score, self.pairing.means
        if not self.two_runs:
            return
        ours, theirs = a.scorers.get(score), b.scorers.get(score)
        if ours and theirs and ours != theirs:
            yield (
                f"A's {score} scores are by {', '.join(sorted(ours))}, and B's by {', '.join(sorted(theirs))}. "
                "Another judge, rubric or prompt may explain the difference. Score them alike first."
            )
        if not a.experiment.plan or not b.experiment.plan:
            return
        of_a, of_b = find_task_type(a.suite.kind).reference, find_task_type(b.suite.kind).reference
        if other := sum(of_a(a.cases[id]) != of_b(b.cases[id]) for id in ids):
            yield f"The references differ for {counted(other, 'shared question')}."
        if score == Trajectory.name:
            a_rule, b_rule = (
                a.experiment.plan.trajectory_rule(a.suite),
                b.experiment.plan.trajectory_rule(b.suite),
            )
            if other := sum(not same_paths(a.cases[id], a_rule, b.cases[id], b_rule) for id in ids):
                yield (
                    f"A and B accept different paths for {counted(other, 'shared question')}, "
                    "so their trajectory scores cannot be compared."
                )


def compare(
    first: Results,
    second: Results,
    a: str | None = None,
    b: str | None = None,
    score: str | None = None,
    only: str | None = None,
) -> Comparison:
    """Compare the cells named `a` and `b`. By default, take the best, and the next best or its like in `second`."""
    score = score or decide(first).stored_score
    for results in (first, second):
        if score not in results.score_names:
            has = ", ".join(results.score_names) or "none yet"
            raise InputError(f"{results.experiment.name} has no score called '{score}'. It has: {has}.")
    # The cells are chosen on all the questions, so that a slice never changes who is compared.
    of_a, of_b = _cells_called(first, score, a), _cells_called(second, score, b)
    if first is not second:
        pairs = [usual_pair(of_a, of_b)]
    elif not (pairs := [(ours, theirs) for ours in of_a for theirs in of_b if ours != theirs]):
        raise InputError("That is one cell. Name two with --a and --b, or a second experiment.")
    sides = [Side(first, pairs[0][0]), Side(second, pairs[0][1])]
    if only is not None:
        sides = [
            side.sliced(find_slice(only, [*side.results.suite.cases, *side.results.sliceable]))
            for side in sides
        ]
    found = Comparison(sides[0], sides[1], score)
    if not found.pairing.difference:
        raise InputError(f"They share no question with a score for {score}, so they cannot be compared.")
    return found


def usual_pair(ours: list[CellKey], theirs: list[CellKey]) -> tuple[CellKey, CellKey]:
    """Of two experiments' cells, best first: the best that both have, or else the best of each."""
    return next(iter(_shared(ours, theirs)), (ours[0], theirs[0]))


def _shared(ours: list[CellKey], theirs: list[CellKey]) -> list[tuple[CellKey, CellKey]]:
    return [(a, b) for a in ours if (b := same_cell(a, theirs)) and same_cell(b, ours) == a]


def cell_json(comparison: Comparison) -> dict[str, object]:
    """One of `shared` as a flat record. Its scores are over the questions that both have."""
    gap = comparison.difference
    a, b = _means(comparison)
    return {
        "model": comparison.a.cell[0],
        "architecture": comparison.a.cell[1],
        "questions": len(comparison.pairing.questions[0]),
        "a": a,
        "b": b,
        "change": gap and gap.mean,
        "low": gap and gap.low,
        "high": gap and gap.high,
        "p_value": gap and gap.p_value,
        "better": comparison.better,
    }


def cell_rows(comparison: Comparison) -> list[dict[str, str]]:
    """A table row for each of `shared`."""
    rows = []
    for each in comparison.shared:
        a, b = _means(each)
        gap = each.difference
        unsure = "in doubt" if each.doubts else "too close to call" if gap else "no shared question"
        rows.append(
            {
                "Cell": each.names(each.a.cell),
                "A": number(a, 2),
                "B": number(b, 2),
                "B minus A": gap_of(gap) if gap else UNKNOWN,
                "Better": each.better or unsure,
            }
        )
    return rows


def _means(comparison: Comparison) -> list[float | None]:
    return [fmean(map(fmean, each.values())) if each else None for each in comparison.pairing.questions]


def _cells_called(results: Results, score: str, named: str | None) -> list[CellKey]:
    """The cells that go by that name, in full or short, in the verdict's order."""
    names = names_in(results)
    verdict = decide(
        results, score="answer" if score == results.lead_score and results.reviewed.ready else score
    )
    cells = best_first(verdict)
    found = [
        cell
        for cell in cells
        if named
        in (None, *cell, name_of(cell), names(cell), names.models[cell[0]], names.architectures[cell[1]])
    ]
    if not found:
        raise InputError(
            f"{results.experiment.name} has no cell called '{named}'. It has: {', '.join(map(names, cells))}."
        )
    return found
