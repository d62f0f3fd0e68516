"""The summary and verdict as JSON, and as rows for people to read."""

from dataclasses import asdict
from typing import Any

from bakeoff.evals.analysis.ranking import Ranking
from bakeoff.evals.analysis.results import CellSummary, Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import MAIN_SCORES
from bakeoff.evals.reporting.classification import labels_json
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.periods import periods_json
from bakeoff.evals.reporting.pictures import pictures_json
from bakeoff.evals.reporting.standings import standing_of
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.reporting.wording import (
    UNKNOWN,
    dollars,
    duration,
    fields_of_cell,
    interval_json,
    number,
    title_of,
    with_interval,
)


def report_json(verdict: Verdict) -> dict[str, Any]:
    results = verdict.results
    # Its sentences name models as the rest of the JSON does.
    verdict = verdict.with_full_names()
    ranking = verdict.ranking
    return {
        "experiment": results.experiment.name,
        "suite": results.experiment.suite,
        "state": results.experiment.state,
        # Programs read this value, so the reference match keeps its released name here.
        "answer_scorers": [name.replace("rule-based ref", "keyless ref") for name in results.answer_scorers],
        "cells": [
            _cell_json(summary, results) | _decided(verdict, summary.cell) for summary in results.cells
        ],
        "comparisons": _comparisons(verdict.plain, results if verdict.score == "answer" else None),
        "corrected_comparisons": _comparisons(ranking if verdict.corrected else None),
        "effects": [asdict(effect) for effect in verdict.effects],
        "pictures": pictures_json(results),
        "labels": labels_json(results),
        "over_time": periods_json(results, verdict.stored_score),
        "recommendation": {
            "score": verdict.score,
            "corrected": verdict.corrected,
            "margin": verdict.margin,
            "leader": _named(ranking.leader if ranking else None),
            "winner": _named(verdict.winner),
            "pick": verdict.pick and fields_of_cell(verdict.pick.cell) | {"shown": verdict.pick.confirmed},
            "limits": asdict(verdict.limits),
            "looks": results.experiment.looks,
            "saving_usd_per_1000": verdict.saving,
            "could_be_behind": verdict.behind,
            "doubts": [doubt.message for doubt in verdict.doubts],
            "text": " ".join([verdict.headline, *verdict.sentences]),
            "warnings": verdict.warnings,
        },
    }


def _decided(verdict: Verdict, cell: CellKey) -> dict[str, Any]:
    found = verdict.intervals.get(cell)
    return {"deciding_score": found and interval_json(found), "standing": standing_of(verdict, cell)}


def _comparisons(ranking: Ranking | None, results: Results | None = None) -> list[dict[str, Any]]:
    """The leader against each rival, as JSON. With `results`, each also has the gap corrected by human labels."""
    if not ranking:
        return []
    rows = []
    for each in ranking.comparisons:
        row = {"leader": _named(ranking.leader), **asdict(each), "rival": _named(each.rival)}
        if results and (corrected := results.reviewed.difference(ranking.leader, each.rival)):
            row["corrected"] = asdict(corrected)
        rows.append(row)
    return rows


def _named(cell: CellKey | None) -> dict[str, str] | None:
    return fields_of_cell(cell) if cell else None


def _cell_json(summary: CellSummary, results: Results) -> dict[str, Any]:
    values = asdict(summary)
    scores = values.pop("scores")
    empty = interval_json(None)
    if corrected := results.reviewed.cells.get(summary.cell):
        scores["answer"] = scores.get("answer", empty) | {"corrected": asdict(corrected)}
    return values | {
        **{name: scores.get(name, empty) for name in MAIN_SCORES},
        "further_scores": {
            name: scores.get(name, empty) for name in results.score_names if name not in MAIN_SCORES
        },
        "pass_k": {str(k): value for k, value in summary.pass_k.items()},
    }


def grid_rows(results: Results) -> list[dict[str, str]]:
    """A table row for each cell, with the scores, time and cost that a choice rests on."""
    corrected = results.reviewed.cells
    rows = []
    names = names_in(results)
    for summary in results.cells:
        failed = [f"{count} {status}" for status, count in summary.statuses.items() if status != "ok"]
        shown = dict.fromkeys([*results.main_scores, results.lead_score])
        rows.append(
            {
                "Model": names.models[summary.model],
                "Architecture": names.architectures[summary.architecture],
                **{title_of(name): with_interval(summary.scores.get(name)) for name in shown},
                **({"Corrected answer": with_interval(corrected.get(summary.cell))} if corrected else {}),
                "Trials": str(summary.trials),
                "Missing": str(summary.missing),
                "Failures": ", ".join(failed) or UNKNOWN,
                "Median": duration(summary.median_s),
                "Calls": number(summary.per_trial["model_calls"]),
                "Cost a trial": dollars(summary.cost_usd),
            }
        )
    return rows


def detail_rows(results: Results) -> list[dict[str, str]]:
    """A table row for each cell, with how steady it is and what it uses in a trial."""
    rows = []
    names = names_in(results)
    for summary in results.cells:
        k = max(summary.pass_k, default=0)
        each = summary.per_trial
        rows.append(
            {
                "Model": names.models[summary.model],
                "Architecture": names.architectures[summary.architecture],
                "pass^k": f"{summary.pass_k[k]:.2f} (k = {k})" if k else UNKNOWN,
                "Replicates disagree": UNKNOWN
                if summary.disagreement is None
                else f"{summary.disagreement:.0%}",
                "p95": duration(summary.latency_s.p95 if summary.latency_s else None),
                "Repeated steps": number(each["repeats"]),
                "Failed calls": number(each["failed_calls"]),
                "Unreadable grades": number(each["unreadable"]),
                "Tokens in (cached)": f"{number(each['input_tokens'], 0)} ({number(each['cached_tokens'], 0)})",
                "Out (reasoning)": f"{number(each['output_tokens'], 0)} ({number(each['reasoning_tokens'], 0)})",
                "Cost in all": dollars(summary.total_cost_usd),
                "Judge a trial": dollars(each["judge_cost_usd"]),
            }
        )
    return rows
