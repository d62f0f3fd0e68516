"""How well each cell told a suite's labels apart, as rows for any table and as JSON."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from bakeoff.evals.analysis.classification import Classification, classify
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import fields_of_cell, number, with_interval

MACRO_F1 = "Macro-F1 is the mean of the labels' F1, so a rare label counts as much as a common one."


def classification_of(results: Results, cell: CellKey) -> Classification | None:
    """How well a cell told the suite's labels apart. None if it had none to choose among."""
    labels = {*results.suite.labels}
    trials = results.trials.iloc[results.rows(cell) if labels else []]
    questions = defaultdict(list)
    for id, expected, chosen in trials[["case_id", "expected", "chosen"]].itertuples(index=False):
        if expected in labels:
            questions[results.copies.get(id, id)].append((expected, chosen))
    return classify([*questions.values()], labels) if questions else None


def classifications(results: Results) -> dict[CellKey, Classification]:
    return {each.cell: found for each in results.cells if (found := classification_of(results, each.cell))}


def macro_f1_rows(results: Results) -> list[dict[str, str]]:
    names = names_in(results)
    return [
        {"Cell": names(cell), "Macro-F1 (95% interval)": with_interval(each.macro_f1)}
        for cell, each in classifications(results).items()
    ]


def label_rows(results: Results, cell: CellKey) -> list[dict[str, str]]:
    found = classification_of(results, cell)
    return [
        {
            "Label": each.label,
            "Questions": f"{each.questions:g}",
            "Precision": number(each.precision, 2),
            "Recall": number(each.recall, 2),
            "F1": number(each.f1, 2),
        }
        for each in (found.by_label if found else ())
    ]


def labels_json(results: Results) -> list[dict[str, Any]]:
    return [fields_of_cell(cell) | asdict(each) for cell, each in classifications(results).items()]
