"""Logged answers from a table, whose rows are answers, conversations or single messages."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import Passage, Retrieved
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.datasets.formats.files import located
from bakeoff.evals.datasets.formats.grids import Row, Table
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions import fields
from bakeoff.evals.datasets.questions.columns import expand
from bakeoff.evals.exchange.importing import Cells
from bakeoff.evals.exchange.logs.columns import NAMES, REPLIES, choose_columns, is_chat
from bakeoff.evals.exchange.logs.entries import MAX_HISTORY, Entry, Log, moment, tokens
from bakeoff.evals.exchange.logs.payloads import (
    Message,
    answer_in,
    check_roles,
    last_turn,
    messages_in,
    parsed,
    passages_in,
    spoken,
)
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.trial import STATUSES

_THREADS = [
    name + ending
    for name in ("conversation", "conv", "thread", "session", "chat", "dialog", "dialogue", "ticket")
    for ending in ("_id", "id", "")
]
# As databases write an empty cell.
_NULLS = ("NULL", r"\N")
_FINE = re.compile(r"success(ful)?|succeeded|completed?|done|2\d\d|")
_FAILED = re.compile(r"error|fail(ed|ure)?|[45]\d\d")


def read_rows(path: Path, table: Table, given: Mapping[str, str]) -> Log:
    table = expand(table)
    log = Log()
    if nulls := sum(text in _NULLS for row in table.rows for text in row.cells.values()):
        log.notes.append(f"NULL was read as empty, in {counted(nulls, 'cell')}.")
        table = replace(table, rows=list(map(_without_nulls, table.rows)))
    if {"role", "content"} <= {*table.columns} and "question" not in given:
        table = _conversations(table, log)
    chosen = choose_columns(path, table, given)
    further = [column for column in table.columns if not any(column in each for each in chosen.values())]
    untimed = 0
    seen: set[tuple[object, ...]] = set()
    for row in table.rows:
        cells = {
            field: next(filter(None, (row.cells[column] for column in columns)), "")
            for field, columns in chosen.items()
        }
        entry = _entry(Cells(path, Row(row.number, cells)))
        entry = replace(
            entry, metadata={column: row.cells[column] for column in further if row.cells[column]}
        )
        if cells["time"] and entry.started_at is None:
            untimed = untimed or row.number
        asked = parsed(entry.question)
        with located(entry.place):
            check_roles(asked if is_chat(chosen) else None)
        messages = messages_in(asked)
        if chosen["answer"]:
            _add_reply(log, entry, messages, chosen["answer"][0].endswith(REPLIES))
        else:
            _add_conversation(log, entry, messages, seen)
    names = {field: columns[0] for field, columns in chosen.items() if columns}
    if is_chat(chosen) and "answer" not in names:
        log.notes.append(f"Each of the assistant's replies in {names['question']} is an answer.")
    else:
        log.notes.append(f"The questions are in {names['question']}, and the answers in {names['answer']}.")
    if "reference" in names:
        log.notes.append(f"The references are in {names['reference']}.")
    if untimed:
        log.notes.append(
            f"The time in row {untimed} is not like 2026-03-01T10:00, so an overlap with another file may go unseen."
        )
    if scores := [column for column in further if column == "score" or column.endswith("_score")]:
        log.notes.append(
            f"The column {scores[0]} was not read as a score. That takes model, architecture, case_id and replicate."
        )
    return log


def _without_nulls(row: Row) -> Row:
    return Row(row.number, {column: "" if text in _NULLS else text for column, text in row.cells.items()})


def _conversations(table: Table, log: Log) -> Table:
    """A row for each conversation, from a row for each message."""
    thread = next((column for column in _THREADS if column in table.columns), "")
    log.notes.append(
        f"The column {thread} tells the conversations apart."
        if thread
        else "It was read as one conversation. If it holds several, give it a conversation_id column."
    )
    groups = defaultdict(list)
    for row in table.rows:
        groups[row.cells.get(thread)].append(row)
    rows = []
    kept = [column for column in ("model", "architecture") if column in table.columns]
    for group in groups.values():
        messages = [
            {
                "role": cells["role"],
                "content": _parts(cells["content"]),
                "tool_calls": cells.get("tool_calls"),
            }
            for cells in (row.cells for row in _oldest_first(group))
        ]
        shared: dict[str, str] = {
            name: " + ".join(sorted({row.cells[name] for row in group} - {""})) for name in kept
        }
        rows.append(Row(group[0].number, {"messages": json.dumps(messages), **shared}))
    return Table(("messages", *kept), rows)


def _oldest_first(rows: Sequence[Row]) -> Sequence[Row]:
    """By their times, if all have one. Exports often put the newest first."""
    column = next((name for name in NAMES["time"] if name in rows[0].cells), "")
    timed = [(time, row) for row in rows if (time := moment(row.cells.get(column))) is not None]
    if len(timed) < len(rows):
        return rows
    # Messages with the same time run in the direction of the rest.
    if all(earlier >= later for (earlier, _), (later, _) in pairwise(timed)) and timed[0][0] > timed[-1][0]:
        timed.reverse()
    return [row for _, row in sorted(timed, key=lambda each: each[0])]


def _parts(text: str) -> object:
    found = parsed(text)
    typed = isinstance(found, list) and all(isinstance(part, dict) and "type" in part for part in found)
    return found if typed else text


def _entry(cells: Cells) -> Entry:
    """With the question and the answer as their cells have them."""
    place = f"{cells.path}, row {cells.row.number}"
    milliseconds = cells.number("latency_ms")
    seconds = cells.number("latency_s")
    usage = tokens(cells.whole("input_tokens"), cells.whole("output_tokens"))
    cost = cells.number("cost_usd")
    error = cells.text("error")
    error = "" if error.lower() in ("none", "null", "false", "nan", "0", "[]") else error
    with located(place):
        history = messages_in(parsed(cells.text("history")))
        if cells.text("history") not in ("", "[]") and not history:
            raise InputError(
                'the history is not a conversation. Write [["user", "Hi"], ["assistant", "Hello"]].'
            )
        passages = passages_in(parsed(cells.text("documents")))
        return Entry(
            place,
            cells.text("question"),
            cells.text("answer"),
            spoken(history),
            error,
            _status(cells.text("status")),
            cells.text("model"),
            cells.text("architecture"),
            cells.text("case_id"),
            fields.alternatives(normalize("NFC", cells.text("reference"))),
            fields.tags(cells.text("tags")),
            fields.alternatives(cells.text("rubric"), re.compile(rf"\n|{fields.BAR.pattern}")),
            retrieved=(Retrieved("", passages),) if passages else (),
            steps=_steps(cells.text("steps")),
            started_at=moment(cells.text("time")),
            latency_s=milliseconds / 1000 if seconds is None and milliseconds is not None else seconds,
            usage=usage,
            cost_usd=cost,
        )


def _status(text: str) -> str:
    # pandas writes 200.0 in a column with gaps.
    word = text.lower().removesuffix(".0")
    if word in STATUSES:
        return word
    if _FAILED.fullmatch(word):
        return "agent_error"
    if not _FINE.fullmatch(word):
        raise InputError(
            worded(
                f"status is {text[:60]!r}. Use one of {', '.join(STATUSES)}.",
                terminal="Or ignore it with `--column status=`.",
            )
        )
    return ""


def _steps(text: str) -> tuple[str, ...]:
    listed = parsed(text)
    steps = listed if isinstance(listed, list) else re.split(r"-?>|→", text)
    names = (step.get("name") or step.get("tool") if isinstance(step, dict) else step for step in steps)
    return tuple(filter(None, map(as_text, names)))


def _add_reply(log: Log, entry: Entry, messages: Sequence[Message], in_parts: bool) -> None:
    """A row with an answer of its own, to a question or to a conversation's last turn."""
    said = parsed(entry.answer)
    replies = messages_in(said)
    if in_parts and not replies and isinstance(said, list):
        # Anthropic's parts, or the choices of a plain completion.
        said = {"role": "assistant", "content": said}
        replies = messages_in(said)
    # An answer that is merely JSON stays as it was written.
    answer = answer_in(said) if replies else entry.answer
    if (at := last_turn(messages)) is not None:
        entry = _answering(entry, messages, at, len(messages))
    if answer is None:
        log.left_out["that only called a tool"] += 1
    elif not entry.question or (messages and at is None):
        log.left_out["with no question"] += 1
    else:
        log.entries.append(replace(entry, answer=answer))


def _add_conversation(
    log: Log, row: Entry, messages: Sequence[Message], seen: set[tuple[object, ...]]
) -> None:
    turns = list(_turns(messages))
    log.left_out["with no question"] += not turns
    for at, end in turns:
        entry = _answering(row, messages, at, end)
        replies = [each for each in messages[at + 1 : end] if each.role == "assistant"]
        if not entry.question:
            log.left_out["with no question"] += 1
            continue
        if not replies and not (row.error or row.status not in ("", "ok")):
            log.left_out["that had no reply"] += 1
            continue
        # What it said before its last call for a tool was not yet the answer.
        final = max((place + 1 for place, each in enumerate(replies) if each.calls), default=0)
        entry = replace(entry, answer="\n\n".join(each.text for each in replies[final:] if each.text))
        key = (entry.model, entry.architecture, entry.history, entry.question, entry.answer)
        if end < len(messages):
            # Many logs write the whole conversation again after each turn.
            if key in seen:
                continue
            # The row's reference, time and error are those of its last turn.
            own = _answering(Entry(row.place, "", "", row.history), messages, at, end)
            entry = replace(own, answer=entry.answer, model=row.model, architecture=row.architecture)
        elif len(turns) > 1:
            # They may be the whole conversation's.
            entry = replace(entry, usage=Usage(), cost_usd=None, latency_s=None)
        seen.add(key)
        log.entries.append(entry)


def _turns(messages: Sequence[Message]) -> Iterator[tuple[int, int]]:
    """Where each turn's last message from the user is, and where the replies to it end."""
    asked = [at for at, each in enumerate(messages) if each.role == "user"]
    for at, end in zip(asked, [*asked[1:], len(messages)], strict=False):
        if end > at + 1 or end == len(messages):
            yield at, end


def _answering(entry: Entry, messages: Sequence[Message], at: int, end: int) -> Entry:
    after = messages[at + 1 : end]
    results = tuple(Passage("tool", each.text) for each in after if each.role == "tool" and each.text)
    return replace(
        entry,
        question=messages[at].text,
        history=spoken(messages[max(0, at - 5 * MAX_HISTORY) : at]) or entry.history,
        steps=entry.steps or tuple(name for each in after for name in each.calls),
        retrieved=entry.retrieved or ((Retrieved("", results),) if results else ()),
    )
