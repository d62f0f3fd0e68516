"""CSV files of trials, steps and the summary. Trials and steps stream, whatever their number."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, fields
from typing import Any, TextIO

from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.datasets.formats.delimited import write_csv
from bakeoff.evals.datasets.questions.writing import as_row
from bakeoff.evals.records.copies import question_key, sharing_text
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.slices import FURTHER
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import MAIN_SCORES, STATUSES, Trial
from bakeoff.evals.storage.human_labels import HumanLabels
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type, last_cause

Table = tuple[Sequence[str], Iterable[Sequence[object]]]

# With the mark, Excel reads accents rightly; pandas skips it.
ENCODING = "utf-8-sig"
TRIAL_COLUMNS = (
    "experiment", "suite", "model", "architecture", "case_id", "replicate", "status", "question", "reference",
    "answer", "route", "trajectory", "answer_score", "trajectory_score", "latency_s", "model_calls",
    "input_tokens", "output_tokens", "cost_usd", "error",
)  # fmt: skip
LAST_COLUMNS = (
    "cached_tokens", "reasoning_tokens", "judge_cost_usd", "wait_s", "scoring_s", "repeats", "failed_calls",
    "unreadable", "cause", "expected", "chosen", "answer_scorer", "missing_scores", "trials_left", "run_warnings",
    "looks", "race_margin", "race_place",
)  # fmt: skip
WHY_WRONG = "why_wrong"
# Tells apart questions that have the same text, since the table lacks their history and attachments.
QUESTION_KEY = "question_key"
# The columns that come straight from the store.
_KEPT = {"answer_scorer", *(field.name for record in (Trial, Usage) for field in fields(record))}
_STORED = [name for name in (*TRIAL_COLUMNS, *LAST_COLUMNS) if name in _KEPT]


def _trials(store: Store, experiment: Experiment) -> Table:
    suite = store.suite(experiment)
    kind = find_task_type(suite.kind)
    cases = {case.id: case for case in suite.cases}
    places = {} if experiment.race_margin is None else {id: place for place, id in enumerate(cases, 1)}
    further = [name for name in store.trials.score_names(experiment.id) if name not in MAIN_SCORES]
    columns = [*TRIAL_COLUMNS, *(f"{name}_score" for name in further), *LAST_COLUMNS]
    logged = [json.loads(text or "null") for (text,) in store.trials.rows(experiment.id, ["metadata"])]
    columns += _explaining_columns([*MAIN_SCORES, *further], suite.cases, filter(None, logged))
    doubts = _doubts(store, experiment)
    columns += ["run_doubts"] if doubts else []
    fallback = last_cause(experiment, suite)

    def rows() -> Iterator[list[object]]:
        notes = {"run_warnings": "\n".join(experiment.warnings), "run_doubts": "\n".join(doubts)}
        about = {id: _about(case) for id, case in cases.items()}
        for (metadata, *row), explained in store.trials.explained(experiment.id, ["metadata", *_STORED]):
            values: dict[str, Any] = {f"{name}_reason": score.reason for name, score in explained.items()}
            values |= {f"{name}_scorer": score.scorer for name, score in explained.items()}
            values |= zip(_STORED, row, strict=True)
            case = cases[values["case_id"]]
            values |= about[case.id]
            values |= {FURTHER + name: text for name, text in json.loads(metadata or "{}").items()}
            scores = {name: score.value for name, score in explained.items()}
            if scores.get("answer") not in (None, 1):
                values[WHY_WRONG] = values["cause"] or fallback
            values |= {f"{name}_score": value for name, value in scores.items()}
            # An empty cell alone cannot say whether a score is missing or does not apply.
            values["missing_scores"] = " | ".join(name for name, value in scores.items() if value is None)
            values |= {"experiment": experiment.name, "suite": experiment.suite, "route": case.route}
            values |= {"question": case.question, "reference": kind.reference(case)}
            values |= {"trials_left": experiment.total - experiment.done} | notes
            # Without these, an import would claim more than the run could.
            values |= {"looks": experiment.looks, "race_margin": experiment.race_margin}
            values["race_place"] = places.get(case.id)
            # They are long, so only the first row has them.
            notes = dict.fromkeys(notes, "")
            yield [values.get(column) for column in columns]

    return columns, rows()


def _explaining_columns(
    scores: Collection[str], cases: Collection[Case], logged: Iterable[Mapping[str, str]]
) -> list[str]:
    """The columns on what a question is about and why it scored so. `logged` are logged answers' own columns."""
    further = sorted({name for each in (*(case.metadata for case in cases), *logged) for name in each})
    return [
        "tags",
        WHY_WRONG,
        *(f"{name}_reason" for name in scores),
        # answer_scorer is among LAST_COLUMNS.
        *(f"{name}_scorer" for name in scores if name != "answer"),
        *(FURTHER + name for name in further),
        *([QUESTION_KEY] if sharing_text(cases) else []),
    ]


def _about(case: Case) -> dict[str, str]:
    row = {name: text for name, text in as_row(case).items() if name == "tags" or name.startswith(FURTHER)}
    # The letter stops a spreadsheet from reading it as a number.
    return row | {QUESTION_KEY: case.details.get(QUESTION_KEY) or f"q{question_key(case)[:12]}"}


def _doubts(store: Store, experiment: Experiment) -> list[str]:
    """The doubts that an import could not work out from the rows."""
    custom = experiment.plan and any(cell.variant.architecture.is_custom for cell in experiment.plan.cells())
    if not (experiment.warnings or custom or HumanLabels(store.database, experiment.id).latest()):
        return []
    # Imported here, since any other run is exported without pandas or SciPy.
    from bakeoff.evals.analysis.decision import usual_margin
    from bakeoff.evals.analysis.doubts import exported_doubts
    from bakeoff.evals.analysis.results import Results

    return exported_doubts(Results(store, experiment), usual_margin(experiment))


def _steps(store: Store, experiment: Experiment) -> Table:
    columns = [
        "model", "architecture", "case_id", "replicate", "span_id", "parent_id", "kind", "name", "start_s",
        "duration_s", "wait_s", *(field.name for field in fields(Usage)), "error", "input", "output", "replayed",
    ]  # fmt: skip
    rows = (
        [
            *stored.trial.key, span.id, span.parent_id, span.kind, span.name, span.start_s,
            span.duration_s, span.wait_s, *astuple(span.usage), span.error, span.input, span.output,
            int(span.replayed),
        ]
        for stored in store.trials.each(experiment.id)
        for span in stored.trial.spans
    )  # fmt: skip
    return columns, rows


def _summary(store: Store, experiment: Experiment) -> Table:
    # Imported here, since the other tables seldom need pandas or SciPy.
    from bakeoff.evals.analysis.decision import Decision
    from bakeoff.evals.analysis.results import PER_TRIAL, Results

    results = Results(store, experiment)
    decision = Decision(results, experiment.provenance.terms)
    rows = []
    most = max((k for summary in results.cells for k in summary.pass_k), default=0)
    for summary in results.cells:
        row: dict[str, object] = {"experiment": experiment.name}
        row |= {
            name: getattr(summary, name) for name in ("model", "architecture", "cases", "trials", "missing")
        }
        for name in dict.fromkeys([*MAIN_SCORES, *results.score_names]):
            row |= {
                f"{name}_{end}": getattr(summary.scores.get(name), end, None)
                for end in ("mean", "low", "high")
            }
        row |= {f"pass_{k}": summary.pass_k.get(k) for k in range(1, most + 1)}
        row |= {"disagreement": summary.disagreement, "total_cost_usd": summary.total_cost_usd}
        row |= {f"latency_{name}_s": getattr(summary.latency_s, name, None) for name in ("median", "p95")}
        row |= {f"mean_{name}": summary.per_trial[name] for name in PER_TRIAL}
        row |= {status: summary.statuses.get(status, 0) for status in STATUSES}
        rows.append(row | {"doubts": " ".join(doubt.message for doubt in decision.doubts_of(summary.cell))})
    return list(rows[0]), [list(row.values()) for row in rows]


TABLES: dict[str, Callable[[Store, Experiment], Table]] = {
    "trials": _trials,
    "steps": _steps,
    "summary": _summary,
}


def export(store: Store, experiment: Experiment, table: str, out: TextIO) -> None:
    write_csv(out, *TABLES[table](store, experiment))
