"""Reasons to think that a score is wrong. A doubted score names no pick and passes no gate."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath

from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.analysis.picking import Limits
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import OWN_MODEL, CellKey
from bakeoff.evals.records.text import counted
from bakeoff.evals.scoring.answer import match_warnings
from bakeoff.evals.tasks import TASK_TYPES

# The share of a cell's scores that may not be missing.
MANY_MISSING = 0.1
# A generous count of the times that one model call waits for Bakeoff's event loop.
WAITS_A_CALL = 10
# How an export of 0.2 tells of a doubt.
_MIXED = re.compile("^(?!.* is in doubt[.] ).*(changed part-way through|old and new scores are mixed)")


@dataclass(frozen=True)
class Doubt:
    # Why, and what would end it. Cells are named in full.
    message: str
    # None if it concerns every cell.
    cells: frozenset[CellKey] | None = None

    def concerns(self, cell: CellKey) -> bool:
        return self.cells is None or cell in self.cells


def doubts_about(results: Results, score: str, margin: float) -> list[Doubt]:
    """Every doubt about one score, apart from its missing values, which a test can take at their worst."""
    if score == "answer" and results.reviewed.ready:
        # People's labels correct any scorer, or any mixture of them.
        return list(of_agents(results))
    found = [*of_agents(results), *of_scorers(results, score)]
    if score == results.lead_score:
        found += contradicted(results, margin)
    return list(dict.fromkeys(found))


def cut_short(results: Results, scores: Mapping[CellKey, Interval], rival: float = 0) -> list[Doubt]:
    """Doubt the cells that are behind, and might lead if the output cap had not cut off so many replies."""
    shares = {cell: count_cut_off(results, cell) / len(results.rows(cell)) for cell in scores}
    cells = held_back(scores, shares, rival)
    return [Doubt(results.experiment.provenance.warnings["cut off"], cells)] if cells else []


def count_cut_off(results: Results, cell: CellKey) -> int:
    return results.experiment.provenance.cut_off.get(f"{cell[1]} on {cell[0]}", 0)


def held_back(
    scores: Mapping[CellKey, Interval], shares: Mapping[CellKey, float], rival: float = 0
) -> frozenset[CellKey]:
    """The cells that trail the best by less than their share of cut-off trials, where that share is large."""
    best = max([rival, *(each.mean for each in scores.values())])
    return frozenset(
        cell
        for cell, score in scores.items()
        if shares[cell] >= MANY_MISSING and score.mean < best < score.mean + shares[cell]
    )


def did_no_work(results: Results, score: str) -> set[CellKey]:
    """The cells that scored only on questions where it is right to do nothing, if there are others."""
    kind = TASK_TYPES.get(results.suite.kind)
    free = {id for id, case in results.cases.items() if kind and kind.needs_no_work(results.suite, case)}
    return {
        cell
        for cell, cases in results.by_case(score).items()
        if (others := cases.keys() - free) and not any(any(cases[id]) for id in others)
    }


def slowed(results: Results, scores: Mapping[CellKey, Interval], limits: Limits) -> list[Doubt]:
    """A doubt if Bakeoff's own lag may be all that puts a better cell over the limit on time."""
    provenance = results.experiment.provenance
    kept = 1 - WAITS_A_CALL * provenance.lag_share
    if kept == 1 or limits.median_s is None:
        return []
    lenient = replace(limits, median_s=limits.median_s / max(kept, 1e-9))

    def best_within(limits: Limits) -> float:
        cells = (each.cell for each in results.cells if each.cell in scores and not limits.objection(each))
        return max((scores[cell].mean for cell in cells), default=0)

    return [Doubt(provenance.warnings["lag"])] if best_within(lenient) > best_within(limits) else []


def missing_shares(results: Results, score: str, *, corrected: bool = False) -> dict[CellKey, float]:
    """The share of each cell's scores that is missing. A corrected score lacks only what a service lost."""
    shares = {}
    for summary in results.cells:
        if corrected:
            shares[summary.cell] = summary.statuses.get("provider_error", 0) / max(summary.trials, 1)
        elif missing := results.missing(score, summary.cell):
            scored = sum(map(len, results.by_case(score).get(summary.cell, {}).values()))
            shares[summary.cell] = missing / (missing + scored)
    return {cell: share for cell, share in shares.items() if share}


def many_missing(shares: Mapping[CellKey, float], least: float = MANY_MISSING) -> list[Doubt]:
    """One doubt for all the cells that lack at least that share of their scores."""
    if not (cells := [cell for cell in shares if shares[cell] >= least]):
        return []
    worst = max(sorted(cells), key=shares.__getitem__)
    message = (
        f"Scores are missing: {shares[worst]:.0%} of the trials of {worst[1]} on {worst[0]}. "
        "They may be the hard ones, so retry or score them before deciding."
    )
    return [Doubt(message, frozenset(cells))]


def contradicted(results: Results, margin: float) -> list[Doubt]:
    """Doubt the cells whose uncorrected score is more than the margin outside the range that labels allow."""
    labelled = results.reviewed.cells
    cells = frozenset(
        summary.cell
        for summary in results.cells
        if (scored := summary.scores.get(results.lead_score))
        and (allowed := labelled.get(summary.cell))
        and not allowed.low - margin - 1e-9 <= scored.mean <= allowed.high + margin + 1e-9
    )
    message = "People's labels contradict the scorer. Label more answers, or score them with a better judge."
    return [Doubt(message, cells)] if cells else []


def of_scorers(results: Results, score: str) -> Iterator[Doubt]:
    """Signs that the references were misread, or that the scoring was unfit, unfinished or mixed."""
    experiment = results.experiment
    labels: Collection[str] = ()
    if score == "answer":
        if misread := experiment.provenance.warnings.get("references"):
            yield Doubt(misread)
        scorers = results.trials["answer_scorer"]
        labels = [label for label in set(scorers) if "/" in str(label)]
        by_match = scorers.isin([each for each in labels if each.startswith("match/")])
        yield from map(
            Doubt, match_warnings(map(results.cases.__getitem__, set(results.trials["case_id"][by_match])))
        )
    else:
        labels = results.scorers.get(score, ())
    yield from map(Doubt, mixed_scorers({score: labels}, experiment.name))
    for topic, warning in experiment.provenance.warnings.items():
        act, *scores = topic.split()
        judge = topic.removeprefix("model of ").removesuffix(" (judge)")
        substituted = any(label.startswith(f"judge/{judge}/") for label in labels)
        unfinished = act == "rescoring" and score in scores
        if warning and (substituted or unfinished or topic == f"endpoint that judged {score}"):
            yield Doubt(warning)


def of_agents(results: Results) -> Iterator[Doubt]:
    """Signs that a cell's trials mix versions, did not use the row's model, hide crashes or had an unchecked user."""
    yield from _uncalled(results)
    experiment = results.experiment
    cells: dict[str, set[CellKey]] = {}
    for cell in experiment.plan.cells() if experiment.plan else ():
        its_own = [f"{what} of {cell.label} on {cell.model}" for what in ("own model", "crashes")]
        its_rows = [f"{what} of {cell.model}" for what in ("endpoint", "model")]
        for topic in (f"code of {cell.variant.code_name}", *its_rows, *its_own):
            cells.setdefault(topic, set()).add(cell.key)
        for path, versions in experiment.provenance.files_read.get(cell.variant.code_name, {}).items():
            if len(versions) > 1:
                mixed = (
                    f"The file {PurePath(path).name} of {cell.label} changed part-way through. "
                    "If another program rewrites it, move it to a hidden folder. Start a new run."
                )
                yield Doubt(mixed, frozenset([cell.key]))
                break
    for summary in () if experiment.plan else results.cells:
        for warning in experiment.warnings:
            if warning.startswith(_in_doubt(summary.cell)):
                yield Doubt(warning, frozenset([summary.cell]))
    for topic, warning in experiment.provenance.warnings.items():
        if warning and topic in cells:
            yield Doubt(warning, frozenset(cells[topic]))
        # An exported file keeps a warning's words and not its topic.
        elif warning and (
            topic in ("prompts", "setup") or (topic.startswith("imported") and _MIXED.search(warning))
        ):
            yield Doubt(warning)


def exported_doubts(results: Results, margin: float) -> list[str]:
    """A run's doubts for a file of trials, which holds no plan or labels. Each names its cell."""
    score = results.lead_score
    means = {each.cell: each.scores[score] for each in results.cells if score in each.scores}
    doubts = [*of_agents(results), *of_scorers(results, score), *cut_short(results, means)]
    doubts += contradicted(results, margin)
    named = [
        _in_doubt(each.cell) + doubt.message.removeprefix(_in_doubt(each.cell))
        for doubt in doubts
        for each in results.cells
        if doubt.concerns(each.cell)
    ]
    return list(dict.fromkeys(named))


def _in_doubt(cell: CellKey) -> str:
    return f"{cell[1]} on {cell[0]} is in doubt. "


def _uncalled(results: Results) -> Iterator[Doubt]:
    """The cells that answered without their model, as from a cache that outlasts a process.

    An agent may answer some questions by rule. It then does so on every row, and for a minority of them.
    """
    for (model, agent), (asked, unasked) in results.model_use.items():
        elsewhere = {id for cell, (ids, _) in results.model_use.items() if cell[1] == agent for id in ids}
        answered = len(asked) + len(unasked)
        cached = len(unasked & elsewhere) >= MANY_MISSING * answered or len(unasked) > len(asked)
        if unasked and cached and model != OWN_MODEL:
            message = (
                f"{agent} answered {len(unasked):,} of {counted(answered, 'question')} without calling {model}, "
                "so its score may not be that model's. Turn off any cache in the agent, and run it again. "
                "An agent that needs no model should not ask for one."
            )
            yield Doubt(message, frozenset([(model, agent)]))


def family_of(label: str) -> str:
    """The job that a scorer does. Two scorers of one family in one score are a mixture.

    Two families may share a score by design, as in a suite where some questions have a reference query.
    """
    method = label.partition("/")[0]
    return "match" if method == "judge" else method


def mixed_scorers(labels: Mapping[str, Collection[str]], experiment: str) -> list[str]:
    """A sentence for each score that mixes scorers. `labels` has the scorers of each score."""
    return [
        worded(
            f"The {score} scores mix different scorers or versions ({', '.join(sorted(used))}).",
            terminal=f"To score them alike: {rescore_command(experiment, score)}",
            page="To score them alike, use “Score again” on the Results page.",
        )
        for score, used in sorted(labels.items())
        if len(set(map(family_of, used))) < len(used)
    ]


def rescore_command(experiment: str, score: str) -> str:
    return f"bakeoff rescore {shlex.quote(experiment)} --score {shlex.quote(score)}"
