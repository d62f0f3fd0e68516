"""Warnings about a file that was read in one way and may have been meant in another."""

import re
from collections.abc import Mapping, Sequence

from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.datasets.questions import fields
from bakeoff.evals.records.copies import find_copies
from bakeoff.evals.records.suite import Case, Misreading

# One side of a bar that belongs to the answer: a type, a command in a pipe, or part of a table or of code.
_CODE = re.compile(
    r"None|null|undefined|int|str|float|bool|bytes|string|number|boolean|list|dict|\w+\[.*]"
    r"|(grep|sort|uniq|wc|head|tail|awk|sed|xargs|cut|tr|tee|less|jq|sh|bash)( .*)?|.* --?[a-z].*|.*[`\n].*",
    re.DOTALL,
)
_LOGGED = (
    "model", "model_name", "architecture", "trace_id", "run_id", "request_id", "session_id", "conversation_id",
    "thread_id", "timestamp", "latency", "latency_s", "latency_ms", "prompt_tokens", "input_tokens",
)  # fmt: skip
# The share of rows that makes a pattern. Some sentences have a semicolon, so one here and there says nothing.
_MANY = 0.1
# No part of a list of alternatives has more words than this.
_SHORT = 5


def about_answers(cells: Mapping[int, str]) -> list[str]:
    """Warn of answers that may have been split, or left whole, wrongly. `cells` are the answer column's, by row."""
    texts = {number: text for number, text in cells.items() if text and fields.as_list(text) is None}
    finals = [number for number, text in texts.items() if fields.final_answer(text)]
    barred = [number for number, text in texts.items() if _is_one_answer(fields.BAR.split(text))]
    joined = [number for number, text in texts.items() if re.search(r"\S ?; ?\S", text)]
    listed = [
        number for number in joined if all(len(part.split()) <= _SHORT for part in texts[number].split(";"))
    ]
    warnings = []

    def warn(misread: Sequence[int], text: str) -> None:
        warnings.append(Misreading(text) if len(misread) >= _MANY * len(cells) else text)

    if finals:
        warnings.append(
            f"In {_rows(finals)} the whole working is the reference, as it was saved. "
            "Leave only the final answer, or make the suite again from its first file."
        )
    if barred:
        warn(
            barred,
            worded(
                f"In {_rows(barred)} a bar was read as separating right answers, as in {texts[barred[0]][:60]!r}. "
                'If that is one answer, write it as ["a | b"].',
                terminal="Or turn splitting off with `--column separator=`.",
            ),
        )
    if joined and len(joined) >= _MANY * len(cells):
        warn(
            listed,
            worded(
                f"In {_rows(joined)} text with semicolons was read as one answer, as in {texts[joined[0]][:60]!r}. "
                "If any one part is right, put ` | ` between them. "
                'If all are needed, write it as ["a; b"].',
                terminal="Or read the file with `--column 'separator=;'`.",
            ),
        )
    return warnings


def about_logs(columns: Sequence[str], answer: str) -> list[str]:
    """Warn if the file looks like a log. `answer` is the column that was taken for the references, unasked."""
    signs = [column for column in columns if column.rpartition(".")[2] in _LOGGED]
    if not signs:
        return []
    return [
        Misreading(
            worded(
                f"This looks like a log, since it has the column {signs[0]}, and what {answer} says was taken for the "
                "right answer. If a model said it, nobody may have checked it.",
                terminal=f"To score such answers, use `bakeoff import`. "
                f"If they are right, pass `--column answer={answer}`.",
                page="To score such answers, import the file on Experiments.",
            )
        )
    ]


def _is_one_answer(parts: Sequence[str]) -> bool:
    unclosed = any(
        part.count(left) != part.count(right) for part in parts for left, right in ("()", "[]", "{}")
    )
    return len(parts) > 1 and (unclosed or any(_CODE.fullmatch(part.strip()) for part in parts))


def _rows(numbers: Sequence[int]) -> str:
    return f"row {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} rows, from row {numbers[0]},"


def about_repeats(cases: Sequence[Case]) -> list[str]:
    """Warn of questions that are asked more than once."""
    if not (copies := find_copies(cases)):
        return []
    places = {case.id: place for place, case in enumerate(cases, 1)}
    second, first = (places[id] for id in next(iter(copies.items())))
    text = " ".join(cases[first - 1].question.split())[:60]
    repeated = len(set(copies.values()))
    count = "A question is" if repeated == 1 else f"{repeated:,} questions are"
    return [
        f"{count} asked more than once: questions {first} and {second} are both {text!r}. "
        "Copies count as replicates of one question."
    ]
