"""Slices as rows, sentences and JSON."""

from dataclasses import asdict
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.comparing import race_order
from bakeoff.evals.analysis.decision import Decision
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.slices import Reversal, reversals
from bakeoff.evals.analysis.stats import Interval, mean_interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import merge_copies
from bakeoff.evals.records.slices import Slice, every_slice, find_column
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import Namer, fields_of_cell, interval_json, with_interval

MAX_SLICES = 200
REVERSALS_TOLD = 3


def slices_by(results: Results, column: str | None) -> dict[Slice, list[str]]:
    """Every value of one column or, with none named, the slices that are worth offering."""
    if column is None:
        return dict(list(results.slices.items())[:MAX_SLICES])
    cases = results.sliceable
    column = find_column(column, [*results.suite.cases, *cases])
    found = {part: ids for part, ids in every_slice(cases).items() if part.column == column}
    if len(found) > MAX_SLICES:
        raise InputError(
            f"{column} has {len(found):,} values, and at most {MAX_SLICES} can be listed. "
            f"Look at one with --slice {column}=VALUE."
        )
    return found


def scores_in(
    results: Results, score: str, part: Slice, ids: list[str]
) -> dict[CellKey, tuple[Interval | None, int]]:
    """Each cell's score on those questions, and how many of them it has a score for."""
    found = {}
    for summary in results.cells:
        if results.experiment.logged:
            rows = [row for row in results.rows(summary.cell) if part.holds(results.sliceable[row])]
            scores = results.among(score, rows)
        else:
            scores = results.by_case(score).get(summary.cell, {})
            scores = merge_copies({id: scores[id] for id in ids if id in scores}, results.copies)
        scored = list(scores.values())
        found[summary.cell] = mean_interval(scored) if scored else None, len(scored)
    return found


def slice_rows(results: Results, score: str, column: str | None = None) -> list[dict[str, str]]:
    names = names_in(results)
    rows = []
    for part, ids in slices_by(results, column).items():
        row = {"Slice": str(part), "Questions": f"{len(ids):,}"}
        for cell, (interval, scored) in scores_in(results, score, part, ids).items():
            fewer = f" on {scored:,}" if 0 < scored < len(ids) else ""
            row[names(cell)] = with_interval(interval) + fewer
        rows.append(row)
    return rows


def slices_json(results: Results, score: str, column: str) -> list[dict[str, Any]]:
    return [
        {
            **part._asdict(),
            "questions": len(ids),
            "cells": [
                fields_of_cell(cell) | {"questions": scored} | interval_json(interval)
                for cell, (interval, scored) in scores_in(results, score, part, ids).items()
            ],
        }
        for part, ids in slices_by(results, column).items()
    ]


def reversals_in(results: Results, verdict: Decision) -> list[Reversal]:
    """The slices in which a rival beats the leader.

    Empty within a slice, since the correction for multiple tests does not cover slices of slices.
    """
    if not verdict.ranking or results.slice or not results.slices:
        return []
    return reversals(
        results.by_question(verdict.stored_score),
        verdict.ranking.leader,
        results.question_slices,
        race_order(results),
    )


def reversals_told(results: Results, verdict: Decision) -> list[str]:
    return reversal_sentences(reversals_in(results, verdict), names_in(results), verdict.corrected)


def slicing_json(results: Results, verdict: Decision) -> dict[str, Any]:
    return {
        "slice": results.slice._asdict() if results.slice else None,
        "reversals": list(map(reversal_json, reversals_in(results, verdict))),
    }


def reversal_json(reversal: Reversal) -> dict[str, Any]:
    cells = {"leader": fields_of_cell(reversal.leader), "rival": fields_of_cell(reversal.rival)}
    return asdict(reversal) | {"slice": reversal.slice._asdict()} | cells


def reversal_sentences(found: list[Reversal], names: Namer, corrected: bool) -> list[str]:
    """A sentence for each of the surest few reversals. `corrected` says that they stand beside corrected scores."""
    opening = "By the scorer alone, the" if corrected else "The"
    first: dict[Slice, Reversal] = {}
    for each in found:
        first.setdefault(each.slice, each)
    said = [
        f"{opening} order reverses for {each.slice}: {names(each.rival)} beats {names(each.leader)} by "
        f"{each.difference.mean:.2f} on those {each.questions:,} questions, and is {each.elsewhere:.2f} behind "
        f"on the rest (p = {each.adjusted_p:.2g}, allowing for {counted(each.slices_tested, 'slice')})."
        for each in list(first.values())[:REVERSALS_TOLD]
    ]
    if others := list(first)[REVERSALS_TOLD:]:
        said.append(f"It also reverses for {', '.join(map(str, others))}.")
    return said
