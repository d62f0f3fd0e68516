"""Read answers that people have labelled right or wrong."""

from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.calibration import Labelled
from bakeoff.evals.datasets.formats.tables import read_table
from bakeoff.evals.exchange.importing import Cells
from bakeoff.evals.records.suite import Case

COLUMNS = ("question", "reference", "answer", "label")
MAX_LABELS = 50_000


def read_labels(path: Path) -> list[Labelled]:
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
