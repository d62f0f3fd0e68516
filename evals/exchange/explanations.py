"""The columns of a trials table that say what a question is about, and why a trial scored as it did."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.grids import Row
from bakeoff.evals.datasets.questions import fields
from bakeoff.evals.datasets.questions.writing import as_row
from bakeoff.evals.records.copies import question_key, sharing_text
from bakeoff.evals.records.slices import FURTHER
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score

WHY_WRONG = "why_wrong"
# Tells apart questions that have the same text, since the table lacks their history and attachments.
QUESTION_KEY = "question_key"


def columns_for(
    scores: Collection[str], cases: Collection[Case], logged: Iterable[Mapping[str, str]]
) -> list[str]:
    """The names of these columns for one experiment. `logged` are the further columns of its logged answers."""
    further = sorted({name for each in (*(case.metadata for case in cases), *logged) for name in each})
    return [
        "tags",
        WHY_WRONG,
        *(f"{name}_reason" for name in scores),
        # The answer's has long had a column.
        *(f"{name}_scorer" for name in scores if name != "answer"),
        *(FURTHER + name for name in further),
        *([QUESTION_KEY] if sharing_text(cases) else []),
    ]


def of_case(case: Case) -> dict[str, str]:
    row = {name: text for name, text in as_row(case).items() if name == "tags" or name.startswith(FURTHER)}
    # The letter stops a spreadsheet from reading it as a number.
    return row | {QUESTION_KEY: case.details.get(QUESTION_KEY) or f"q{question_key(case)[:12]}"}


def of_scores(scores: Mapping[str, Score]) -> dict[str, Any]:
    reasons = {f"{name}_reason": score.reason for name, score in scores.items()}
    return reasons | {f"{name}_scorer": score.scorer for name, score in scores.items()}


def read_case(case: Case, cells: Mapping[str, str]) -> Case:
    """The case, with the row's tags and further columns added."""
    further = {
        name.removeprefix(FURTHER): text for name, text in cells.items() if text and name.startswith(FURTHER)
    }
    tags: tuple[str, ...] = ()
    # Another tool's tags may be objects, which is no reason to refuse its scores.
    with suppress(InputError):
        tags = fields.tags(cells.get("tags", ""))
    details = {QUESTION_KEY: key} if (key := cells.get(QUESTION_KEY)) else {}
    return case.model_copy(update={"tags": tags, "metadata": further, "details": details})


def read_score(name: str, score: Score, cells: Mapping[str, str]) -> Score:
    """The score, with the row's reason and scorer where it has them."""
    reason = cells.get(f"{name}_reason", score.reason)
    return replace(score, reason=reason, scorer=cells.get(f"{name}_scorer") or score.scorer)


def read_last_cause(rows: Iterable[Row]) -> str:
    """What the file calls a wrong answer with nothing wrong on the way to it."""
    causes = (row.cells.get(WHY_WRONG, "") for row in rows if not row.cells.get("cause"))
    return next(filter(None, causes), "")
