"""People's labels in spreadsheets: a random sample of answers to label and read back, or a file of their own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.calibration import Labelled
from bakeoff.evals.analysis.sampling import Item, Sample
from bakeoff.evals.datasets.formats.delimited import write_csv
from bakeoff.evals.datasets.formats.files import clean
from bakeoff.evals.datasets.formats.tables import read_table
from bakeoff.evals.exchange.importing import WORDS, Cells
from bakeoff.evals.records.suite import Case

COLUMNS = ("question", "reference", "answer", "label")
MAX_LABELS = 50_000


_LABELS = (
    WORDS
    | dict.fromkeys(("1", "1.0", "1,0", "1.00", "1,00", "100%", "y", "right", "✓", "✔"), 1.0)
    | dict.fromkeys(("0", "0.0", "0,0", "0.00", "0,00", "0%", "n", "wrong", "✗", "✘"), 0.0)
)


@dataclass(frozen=True)
class Reading:
    new: int
    known: int
    blank: int
    # Rows whose answer no longer reads as it was written.
    altered: list[int]


def write_sheet(out: TextIO, items: Sequence[Item]) -> None:
    columns = [*COLUMNS, "id"]
    rows = [[item.case.question, item.reference, item.answer, "", item.id] for item in items]
    if any(item.case.rubric for item in items):
        columns.insert(2, "rubric")
        for row, item in zip(rows, items, strict=True):
            row.insert(2, "\n".join(item.case.rubric))
    if any(item.case.history for item in items):
        columns.insert(0, "history")
        for row, item in zip(rows, items, strict=True):
            row.insert(0, "\n".join(f"{role}: {text}" for role, text in item.case.history))
    write_csv(out, columns, rows)


def holds_labels(sample: Sample, path: Path) -> bool:
    """Whether writing over this file would lose someone's work."""
    try:
        rows = read_table(path, COLUMNS, MAX_LABELS).rows
    except InputError:
        return False
    stored = sample.labels.latest()
    filled = [row.cells for row in rows if row.cells.get("label")]
    return any(stored.get(cells.get("id", ""), math.nan) != _label(cells["label"]) for cells in filled)


def _label(text: str) -> float | None:
    return _LABELS.get(text.strip().lower().rstrip("."))


def read_sheet(sample: Sample, path: Path, reviewer: str) -> Reading:
    """Store the labels in a sample's sheet: all of them, or none if any row is wrong."""
    table = read_table(path, [*COLUMNS, "id"], MAX_LABELS)
    if "label" not in table.columns or not (
        "id" in table.columns or {"question", "answer"} <= {*table.columns}
    ):
        raise InputError(f"{path} needs the columns label and id, as `bakeoff review --sample` wrote them.")
    drawn = sample.labels.drawn()
    items = {item.id: item for each in sample.items.values() for item in each if item.id in drawn}
    by_text: dict[tuple[str, ...], list[Item]] = {}
    for item in items.values():
        by_text.setdefault(_text(item.case.question, item.answer), []).append(item)
    labels: dict[str, float] = {}
    altered = []
    filled = [Cells(path, row) for row in table.rows if row.cells["label"].strip()]
    for cells in filled:
        if (label := _label(cells.text("label"))) is None:
            raise cells.error(
                f"label is '{cells.text('label')}'. Write 1 or yes, 0 or no, or leave it empty."
            )
        alike = by_text.get(_text(cells.text("question"), cells.text("answer")), [])
        item = _identify(cells, items, alike)
        if "answer" in table.columns and _text(cells.text("answer")) != _text(item.answer):
            altered.append(cells.row.number)
        if labels.setdefault(item.id, label) != label:
            raise cells.error("an earlier row gives the same answer the opposite label. Keep one of them.")
    with sample.labels.database.write():
        stored = sample.labels.latest()
        new = {id: label for id, label in labels.items() if stored.get(id) != label}
        for id, label in new.items():
            sample.labels.add(id, label, reviewer, path.name)
    return Reading(len(new), len(labels) - len(new), len(table.rows) - len(filled), altered)


def _identify(cells: Cells, items: dict[str, Item], alike: Sequence[Item]) -> Item:
    """Find a row's answer by its id, since spreadsheets turn text into dates and numbers; failing that, by text."""
    if item := items.get(cells.text("id").lower()):
        if alike and item not in alike:
            raise cells.error(
                "its id belongs to another row's answer, as if some columns were sorted without the others. "
                "If each label is beside the right answer, delete the id column."
            )
        return item
    if len(alike) == 1 and not cells.text("id"):
        return alike[0]
    if alike and not cells.text("id"):
        raise cells.error("several sampled answers read like this one. Put its id back.")
    raise cells.error(
        "this answer was not sampled from this experiment. Check the experiment's name, and keep the id column."
    )


def _text(*texts: str) -> tuple[str, ...]:
    return tuple(" ".join(clean(text).split()) for text in texts)


def read_labels(path: Path) -> list[Labelled]:
    """Read a file of answers that people have labelled right or wrong, each with its question and reference."""
    table = read_table(path, COLUMNS, MAX_LABELS)
    labels = []
    if lacking := [column for column in COLUMNS if column not in table.columns]:
        raise InputError(f"{path} has no column called {', '.join(lacking)}. It needs {', '.join(COLUMNS)}.")
    for row in table.rows:
        cells = Cells(path, row)
        label = cells.score("label")
        if label not in (0, 1):
            raise cells.error("label must be 1 for a right answer or 0 for a wrong one.")
        if not (answers := tuple(filter(None, map(str.strip, cells.text("reference").split(" | "))))):
            raise cells.error("reference is empty. Fill it in, or remove the row.")
        case = Case(id=str(row.number), question=cells.text("question"), answers=answers)
        labels.append(Labelled(case, cells.text("answer"), bool(label)))
    if not labels:
        raise InputError(f"{path} has no labels.")
    return labels
