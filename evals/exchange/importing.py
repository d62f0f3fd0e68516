"""Read a trials table, ours or another tool's, as an experiment."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.datasets.formats.grids import Row, Table
from bakeoff.evals.datasets.formats.tables import read_table
from bakeoff.evals.datasets.questions.fields import tags
from bakeoff.evals.exchange.export import QUESTION_KEY, WHY_WRONG
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import MAX_TRIALS
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.slices import FURTHER
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import AGENT_FAILURES, STATUSES, Score, Trial, TrialKey
from bakeoff.evals.scoring.labels import find_labels
from bakeoff.evals.storage.store import Store

REQUIRED = ("model", "architecture", "case_id", "replicate")
WORDS = {
    **dict.fromkeys(("true", "pass", "yes", "correct"), 1.0),
    **dict.fromkeys(("false", "fail", "no", "incorrect"), 0.0),
}
_EMPTY = ("", "nan", "na", "n/a", "none", "null")
_SECONDS_AND_DOLLARS = ("latency_s", "wait_s", "scoring_s", "cost_usd", "judge_cost_usd")
_COUNTS = ("model_calls", "repeats", "failed_calls", "unreadable")


@dataclass(frozen=True)
class Cells:
    """A row's numbers, with errors that say where they are."""

    path: Path
    row: Row

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.row.number}: {problem}")

    def text(self, column: str) -> str:
        return self.row.cells.get(column, "")

    def number(self, column: str) -> float | None:
        if (text := self.text(column)).lower() in _EMPTY:
            return None
        whole, comma, rest = text.partition(",")
        if comma and len(rest) == 3 and whole.strip("0"):
            raise self.error(
                f"{column} is '{text}', which could be thousands or a decimal. Write it with no comma."
            )
        try:
            value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        except ValueError:
            value = math.nan
        if not 0 <= value < 1e15:
            raise self.error(f"{column} is '{text}'. It must be a number, not negative, or empty.")
        return value

    def whole(self, column: str) -> int | None:
        if (value := self.number(column)) is not None and not value.is_integer():
            raise self.error(f"{column} is '{self.text(column)}'. It must be a whole number.")
        return None if value is None else int(value)

    def score(self, column: str) -> float | None:
        word = self.text(column).lower()
        value = WORDS[word] if word in WORDS else self.number(column)
        if value is not None and value > 1:
            raise self.error(f"{column} is {value:g}. Scores run from 0 to 1: divide by the scale's top.")
        return value


def import_trials(store: Store, path: Path, name: str, table: Table | None = None) -> Experiment:
    """Store a table of trials as an experiment: all of it, or nothing if any row is wrong."""
    store.check_name(name)
    table = table or read_table(path, REQUIRED, MAX_TRIALS)
    if lacking := [column for column in REQUIRED if column not in table.columns]:
        raise InputError(
            f"{path} has no column called {', '.join(lacking)}. It needs {', '.join(REQUIRED)} and a score, "
            "or else question and answer."
        )
    scores = {column.removesuffix("_score"): column for column in table.columns if column.endswith("_score")}
    scores = {name: column for name, column in scores.items() if not name.startswith(FURTHER)}
    if "score" in table.columns:
        scores["score" if "answer" in scores else "answer"] = "score"
    if not scores:
        raise InputError(
            f"{path} has no scores. Name a column answer_score, score, or anything ending in _score. "
            "To score its answers here, give it the columns question and answer."
        )
    if not table.rows:
        raise InputError(f"{path} has no trials.")
    if "missing_scores" not in table.columns:
        # Another tool's file may carry a column that it never fills.
        scores = {
            name: column for name, column in scores.items() if any(row.cells[column] for row in table.rows)
        } or scores
    trials: dict[TrialKey, Trial] = {}
    cases: dict[str, Case] = {}
    rows = [Cells(path, row) for row in table.rows]
    for cells in rows:
        trial = _trial(cells, scores)
        if trials.setdefault(trial.key, trial) is not trial:
            raise cells.error("an earlier row has the same model, architecture, case_id and replicate.")
        if trial.case_id not in cases:
            cases[trial.case_id] = _case(cells)
        elif cells.text("question") not in ("", cases[trial.case_id].question):
            raise cells.error(f"case_id {trial.case_id} has a different question in an earlier row.")
    asked = tuple(cases.values())
    suite = Suite(name=table.rows[0].cells.get("suite") or path.stem, cases=asked, labels=find_labels(asked))
    left = max(cells.whole("trials_left") or 0 for cells in rows)
    notes = (cells.text(column) for cells in rows for column in ("run_warnings", "run_doubts"))
    warnings = dict.fromkeys(line for note in notes for line in note.splitlines())
    # What the file calls a wrong answer with nothing wrong on the way to it.
    last_causes = (cells.text(WHY_WRONG) for cells in rows if not cells.text("cause"))
    provenance = Provenance(
        conditions=(f"Imported from {path.name}, with no traces.",),
        warnings={f"imported {number}": warning for number, warning in enumerate(warnings, 1)},
        last_cause=next(filter(None, last_causes), ""),
        looks=max(cells.whole("looks") or 1 for cells in rows),
        race_margin=rows[0].number("race_margin"),
    )
    order = list(cases) if provenance.race_margin is None else _race_order(path, rows, trials)
    with store.database.write():
        total = len(trials) + left
        experiment = store.create(name, suite, order, plan=None, provenance=provenance, total=total)
        store.trials.add(experiment.id, trials.values())
        store.spending.add_imported(experiment.id, trials.values())
        if left:
            store.update(experiment.id, state="stopped", message="It was unfinished when it was exported.")
    return store.get(experiment.id)


def _race_order(path: Path, rows: Iterable[Cells], trials: Collection[TrialKey]) -> list[str]:
    """The questions in the order that a race planned, which its test needs however the rows are sorted."""
    places = {cells.text("case_id"): cells.whole("race_place") or 0 for cells in rows}
    replicates = {key[3] for key in trials}
    size = len({key[:2] for key in trials}) * len(places) * max(replicates)
    if 0 in places.values() or 0 in replicates or size > MAX_TRIALS:
        raise InputError(
            f"{path} has a race_margin, so race_place and replicate must count from 1, "
            f"in a grid of at most {MAX_TRIALS:,} trials."
        )
    return sorted(places, key=places.__getitem__)


def _case(cells: Cells) -> Case:
    route = cells.text("route").lower()
    further = {name: text for name, text in cells.row.cells.items() if text and name.startswith(FURTHER)}
    draft: dict[str, object] = {
        "id": cells.text("case_id"),
        "question": cells.text("question"),
        "answers": list(filter(None, cells.text("reference").split(" | "))),
        "route": route if route in ("index", "web") else None,
        "metadata": {name.removeprefix(FURTHER): text for name, text in further.items()},
        "details": {QUESTION_KEY: key} if (key := cells.text(QUESTION_KEY)) else {},
    }
    # Another tool's tags may be objects, which is no reason to refuse its scores.
    with suppress(InputError):
        draft["tags"] = tags(cells.text("tags"))
    return Case.model_validate(draft)


def _trial(cells: Cells, columns: dict[str, str]) -> Trial:
    replicate = cells.whole("replicate")
    if replicate is None or not all(map(cells.text, REQUIRED)):
        raise cells.error(f"{', '.join(REQUIRED)} must all be filled in.")
    if (status := cells.text("status").lower() or "ok") not in STATUSES:
        raise cells.error(f"status is '{status}'. Use one of {', '.join(STATUSES)}, or leave it empty.")
    scores = {}
    ours = "missing_scores" in cells.row.cells
    for name, column in columns.items():
        value = None if status == "provider_error" else cells.score(column)
        if status in AGENT_FAILURES and not ours:
            value = 0.0
        if value is not None or not ours or name in cells.text("missing_scores").split(" | "):
            reason = cells.row.cells.get(f"{name}_reason", "Imported.")
            scores[name] = Score(value, reason, cells.text(f"{name}_scorer") or "imported")
    return Trial(
        cells.text("model"),
        cells.text("architecture"),
        cells.text("case_id"),
        replicate,
        status,
        cells.text("answer"),
        cells.text("error"),
        tuple(filter(None, map(str.strip, cells.text("trajectory").split(">")))),
        scores,
        usage=Usage(*(cells.whole(field.name) for field in fields(Usage))),
        cause=cells.text("cause"),
        expected=cells.text("expected") if ours else "",
        chosen=cells.text("chosen") if ours else "",
        **{name: cells.number(name) for name in _SECONDS_AND_DOLLARS},  # type: ignore[arg-type]
        **{name: cells.whole(name) for name in _COUNTS},  # type: ignore[arg-type]
    )
