"""Which of a file's columns holds which part of a question."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.datasets.formats.grids import Row, Table, column_name
from bakeoff.evals.datasets.formats.json_rows import DECODER, flatten
from bakeoff.evals.datasets.questions.inputs import is_input

NAMES = {
    "id": ("id", "case_id", "question_id", "example_id", "qid"),
    "question": (
        "question",
        "questions",
        "question_text",
        "user_input",
        "query",
        "input",
        "inputs",
        "prompt",
        "q",
    ),
    "answer": (
        "answer",
        "answers",
        "answer_s",
        "a",
        "correct_answer",
        "gold",
        "gold_answer",
        "ideal",
        "expected",
        "expected_answer",
        "expected_output",
        "expected_response",
        "assert",
        "reference",
        "reference_answer",
        "reference_output",
        "reference_outputs",
        "ground_truth",
        "ground_truths",
        "ground_truth_answer",
        "groundtruth",
        "output",
        "outputs",
    ),
    "route": ("route", "expected_route"),
    "sources": ("sources", "source", "source_s", "source_files", "source_file"),
    "tags": ("tags", "tag", "tag_s"),
    "history": ("history", "chat_history"),
    "trajectory": ("trajectory", "trajectories", "expected_trajectory"),
}
# Names that public data sets use, which count only where a file has none of the usual ones.
_RARER = {
    "question": ("question.stem", "question_stem", "messages", "conversations", "problem"),
    "answer": ("answers.text", "answer.aliases", "answer_key", "target", "targets", "correct_answers"),
}
# Beside options, these too are plain.
_RARER_WITH_OPTIONS = {
    "question": ("ctx", "goal", "sentence", "stem"),
    "answer": ("label", "correct", "correct_option", "answer_index", "answer_idx", "cop"),
}
# LangSmith and promptfoo put a column's group before its name.
_INPUTS = ("inputs.", "input.", "inputs_", "input_", "vars.")
_OUTPUTS = ("outputs.", "output.", "outputs_", "output_", "reference_outputs.", "reference.", "reference_")
_GROUPS = ("", *_INPUTS, *_OUTPUTS, "metadata.", "metadata_")
_ALLOWED = {"id": ("",), "question": ("", *_INPUTS), "answer": ("", "vars.", *_OUTPUTS)}
_SPELLINGS = {
    field: {group + name for group in _ALLOWED.get(field, _GROUPS) for name in names}
    for field, names in NAMES.items()
}
_CHATS = ("messages", "conversations")
HEADERS = frozenset({*_CHATS} | _SPELLINGS["id"] | _SPELLINGS["question"] | _SPELLINGS["answer"])
# What else `[columns]` may say: four columns that are read apart, and the mark between answers.
EXTRAS = ("choices", "files", "passage", "rubric", "separator")
# Columns which show that a file holds a run's results, so that its `answer` is a model's.
_RESULTS = {"contexts", "retrieved_contexts", "user_input", "architecture"}
TRACED = {"run_type", "dotted_order", "parent_run_id"}


class AmbiguousColumns(InputError):
    """The person must say which of `choices` holds `field`."""

    def __init__(self, message: str, field: str = "", choices: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.field = field
        self.choices = choices


def expand(table: Table, whole: str = "") -> Table:
    """Spread a JSON object in each cell over columns. LangSmith's CSV has those where its JSONL has nested keys."""
    for column in ("inputs", "outputs", "reference_outputs"):
        if column not in table.columns or column == whole:
            continue
        try:
            objects = [DECODER.decode(row.cells[column] or "{}") for row in table.rows]
            parts = [flatten(each, f"{column}.") for each in objects]
        except (ValueError, RecursionError):
            continue
        empty = {name: "" for part in parts for name in part if name not in table.columns}
        rows = [
            Row(row.number, empty | row.cells | part, {column: found} | row.nested)
            for row, part, found in zip(table.rows, parts, objects, strict=True)
        ]
        table = Table((*(name for name in table.columns if name != column), *empty), rows)
    return table


def choose_columns(
    path: Path, table: Table, given: Mapping[str, str], details: Collection[str], *, options: bool
) -> dict[str, str]:
    """The column of each field and detail that the file has."""
    chosen = _given(path, table, given, details)
    for field in (*details, *NAMES):
        if field in chosen:
            continue
        free = [column for column in table.columns if column not in chosen.values()]
        found = _candidates(field, free, table.columns)
        if not found and not (field == "answer" and any(chosen.get(name) for name in details)):
            rarer = (*_RARER.get(field, ()), *(_RARER_WITH_OPTIONS.get(field, ()) if options else ()))
            found = [name for name in rarer if name in free][:1]
        if len(found) > 1:
            raise _ask(path, field, found, f"more than one column could be the {field}")
        if found:
            chosen[field] = found[0]
        elif field == "question":
            raise _ask(path, field, free, "no column is called question")
        elif nested := [column for column in free if column.startswith(f"{field}.")]:
            raise _ask(path, field, nested, f"the {field} is an object, where text is expected")

    unknown = table.filled(
        name for name in table.columns if name not in chosen.values() and not is_input(name)
    )
    # A conversation may end in its own answer.
    is_chat = chosen["question"] in _CHATS
    if "answer" not in chosen and unknown and not is_chat and not any(chosen.get(name) for name in details):
        raise _ask(path, "answer", unknown, "no column is called answer")
    if (
        "answer" not in given
        and chosen.get("answer") == "answer"
        and {"contexts", "retrieved_contexts"} & {*unknown}
    ):
        raise _ask(path, "answer", ["answer", *unknown], "in a Ragas export, answer is what a model said")
    if "answer" not in given and TRACED & {*table.columns} and is_output(chosen.get("answer", "")):
        problem = f"in a log of runs, {chosen['answer']} is what a model said"
        raise _ask(path, "answer", [chosen["answer"], *unknown], problem)
    return {field: column for field, column in chosen.items() if column}


def is_output(column: str) -> bool:
    """Whether a log, as well as a suite, might call its answers so."""
    return column in ("answer", "answers") or column.startswith("output")


def _given(path: Path, table: Table, given: Mapping[str, str], details: Collection[str]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for field, name in given.items():
        if field not in NAMES and field not in details:
            fields = ", ".join([*NAMES, *details, *EXTRAS])
            raise InputError(
                f"{path}: a column is named for {field!r}, which is not one of the fields: {fields}."
            )
        chosen[field] = column_name(name)
        if chosen[field] not in table.columns and (name.strip() or field == "question"):
            raise _ask(path, field, table.columns, f"there is no column {name!r} for the {field}")
    if chosen.get("answer", "") == chosen.get("question"):
        raise _ask(path, "answer", table.columns, "one column is named as both the question and the answer")
    return chosen


def _candidates(field: str, free: Sequence[str], columns: Sequence[str]) -> list[str]:
    spellings = _SPELLINGS.get(field) or {group + column_name(field) for group in _GROUPS}
    found = [column for column in free if column in spellings]
    if field not in ("question", "history"):
        # input.source is for the agent, and is not the question's sources.
        found = [column for column in found if not column.startswith("input.")]
    if field == "answer":
        return _answers(found, free, columns)
    if field == "question" and not found:
        return [column for column in free if column.startswith(("inputs.", "vars."))]
    return [column for column in found if column == field] or found


def _answers(found: list[str], free: Sequence[str], columns: Sequence[str]) -> list[str]:
    # Reading only the first of answer, answer_2 would mark right answers wrong.
    found += [column for column in free if re.fullmatch(r"(answer|expected)_?\d+", column)]
    # Beside LangSmith's reference_outputs, its outputs are what a model said.
    for group in ("reference_outputs.", "outputs."):
        if grouped := [column for column in free if column.startswith(group)]:
            return [c for c in found if c in grouped or "." not in c] or grouped
    # In a plain sheet, `reference` beside `answer` may as well be a citation, so there the person is asked.
    if any("truth" in column for column in found) or ("reference" in found and _RESULTS & {*columns}):
        found = [column for column in found if column != "answer"]
    return [column for column in found if column not in ("output", "outputs")] or found


def _ask(path: Path, field: str, choices: Sequence[str], problem: str) -> AmbiguousColumns:
    none = "" if field == "question" else f", or `--column {field}=` if there is none"
    return AmbiguousColumns(
        worded(
            f"{path}: {problem}.",
            terminal=f"Choose among {', '.join(choices) or 'its columns'} with `--column {field}=NAME` "
            f"(or under [columns] in suite.toml){none}.",
        ),
        field,
        tuple(choices),
    )
