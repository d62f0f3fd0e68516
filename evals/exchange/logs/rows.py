"""Logged answers from a table, whose rows are answers, conversations or single messages."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import Passage, Retrieved
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import Message
from bakeoff.evals.datasets.formats.files import located
from bakeoff.evals.datasets.formats.grids import Row, Table, column_name
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions import fields
from bakeoff.evals.datasets.questions.objects import as_object
from bakeoff.evals.exchange.importing import Cells
from bakeoff.evals.exchange.logs import payloads
from bakeoff.evals.exchange.logs.columns import REPLIES, choose_columns, unchosen
from bakeoff.evals.exchange.logs.decoding import PRINTED, first, parsed
from bakeoff.evals.exchange.logs.entries import Entry, Log, Unread, moment, tokens
from bakeoff.evals.exchange.logs.messages import messages_in
from bakeoff.evals.exchange.logs.outcomes import settled
from bakeoff.evals.records.trial import STATUSES, Trial

_THREAD = re.compile(r"(conversation|conv|thread|session|chat|dialog|dialogue|ticket)(_?id)?")
# As databases write an empty cell.
_NULLS = ("NULL", r"\N")
_NO_ERROR = ("", "none", "null", "false", "nan", "0", "0.0", "[]")
_FINE = re.compile(r"ok|success(ful)?|succeeded|completed?|done|2\d\d( [a-z ]+)?|")
_FAILED = re.compile(r"error|fail(ed|ure)?|[45]\d\d( [a-z ]+)?")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?|sum|average|mean|count|overall", re.IGNORECASE)


class _Line(NamedTuple):
    """One row: its entry before the messages are read, its answer's cell, and its other filled cells."""

    entry: Entry
    answer: str
    cells: Mapping[str, str]


def read_rows(log: Log, path: Path, table: Table, given: Mapping[str, str]) -> None:
    by_message = {"role", "content"} <= {*table.columns} and "question" not in given
    if by_message:
        table = replace(table, columns=tuple(it for it in table.columns if it not in ("role", "tool_calls")))
        given = {"question": "content", "answer": "", "history": ""} | dict(given)
    chosen = choose_columns(table, given, by_message)
    log.chosen = {field: columns[0] for field, columns in chosen.items() if columns}
    log.notes.append(f"Its columns were read as {', '.join(f'{a}={b}' for a, b in log.chosen.items())}.")
    further = unchosen(table, chosen)
    # Files that were joined end to end repeat their header.
    rows = (row for row in table.rows if any(column_name(it[:99]) != name for name, it in row.cells.items()))
    lines = [_line(path, row, chosen, further) for row in rows]
    while lines and _TOTAL.fullmatch(lines[-1].entry.question.rstrip(":")):
        if re.search(r"[^\W\d]{2}", lines[-1].answer):
            break
        log.left_out["that sum up the rows above"].append(lines.pop().entry.place)
    if scores := [column for column in further if column == "score" or column.endswith("_score")]:
        log.notes.append(
            f"The column {scores[0]} was not read as a score. That takes model, architecture, case_id and replicate."
        )
    if by_message:
        _add_threads(log, lines, next(filter(_THREAD.fullmatch, table.columns), ""))
    elif chosen["answer"]:
        for line in lines:
            with _leaving_out(log, line):
                log.entries.append(_reply(line, chosen["answer"][0].endswith(REPLIES)))
    else:
        _add_chats(log, lines)


@contextmanager
def _leaving_out(log: Log, line: _Line) -> Iterator[None]:
    try:
        yield
    except Unread as cause:
        log.left_out[str(cause)].append(line.entry.place)


def _line(path: Path, row: Row, chosen: Mapping[str, Sequence[str]], further: Sequence[str]) -> _Line:
    filled = {column: text for column, text in row.cells.items() if text and text not in _NULLS}
    text = {field: first(filled, *columns) or "" for field, columns in chosen.items()}
    cells = Cells(path, Row(row.number, text))
    milliseconds, seconds = cells.number("latency_ms"), cells.number("latency_s")
    errors = (filled.get(column, "") for column in chosen["error"])
    error = "\n".join(each for each in errors if each.lower() not in _NO_ERROR)
    # pandas writes 200.0 in a column with gaps.
    status = text["status"].lower().removesuffix(".0")
    if _FAILED.fullmatch(status):
        status, error = "agent_error", f"HTTP {status} {error}".strip() if status[0].isdecimal() else error
    elif _FINE.fullmatch(status):
        status = "ok"
    passages = payloads.passages_in(parsed(text["documents"]))
    listed = parsed(text["steps"])
    steps = listed if isinstance(listed, list) else re.split(r"-?>|→", text["steps"])
    trial = Trial(
        text["model"],
        text["architecture"],
        text["case_id"],
        0,
        status,
        error=error,
        trajectory=tuple(filter(None, (as_text(first(step, "name", "tool") or step) for step in steps))),
        started_at=moment(text["time"]),
        latency_s=milliseconds / 1000 if seconds is None and milliseconds is not None else seconds,
        usage=tokens(cells.whole("input_tokens"), cells.whole("output_tokens")),
        cost_usd=cells.number("cost_usd"),
        evidence=(Retrieved("", passages),) if passages else (),
        metadata={column: filled[column] for column in further if column in filled}
        | ({"day": text["time"]} if text["time"] and moment(text["time"]) is None else {}),
    )
    with located(f"{path}, row {row.number}"):
        if status not in STATUSES:
            raise InputError(
                worded(
                    f"status is {text['status'][:60]!r}, which is not one of {', '.join(STATUSES)}.",
                    terminal="If it is not about the answer, ignore it with `--column status=`.",
                    page="If it is not about the answer, ignore it under Columns.",
                )
            )
        reference = normalize("NFC", text["reference"])
        references = (whole,) if (whole := as_object(reference)) else fields.alternatives(reference)
        rubric = fields.alternatives(text["rubric"], re.compile(rf"\n|{fields.BAR.pattern}"))
        entry = Entry(
            f"row {row.number}", text["question"], trial, (), references, fields.tags(text["tags"]), rubric
        )
    return _Line(entry, text["answer"], filled | {name: text[name] for name in ("history", "system")})


def _conversation(line: _Line) -> list[Message]:
    """The messages of a row, up to its answer column."""
    value, history = parsed(line.entry.question), messages_in(parsed(line.cells["history"]))
    if line.cells["history"] not in ("", "[]") and not history:
        raise Unread('whose history is not a conversation such as [["user", "Hi"], ["assistant", "Hello"]]')
    # A question may itself be JSON, such as a record to classify.
    wrapped = (
        isinstance(value, str) or first(value, *payloads.QUESTIONS, "args", "kwargs") or messages_in(value)
    )
    messages = payloads.asked_in(value) if wrapped else [Message("user", line.entry.question)]
    told = messages_in(["system", line.cells["system"]]) if line.cells["system"] else []
    return [*told, *(history if len(messages) < 2 else ()), *messages]


def _reply(line: _Line, in_parts: bool) -> Entry:
    """The entry for a row with an answer column. With `in_parts`, that column is an API's flattened reply."""
    said = parsed(line.answer)
    if in_parts and isinstance(said, list) and not messages_in(said):
        # Anthropic's parts, or the choices of a plain completion.
        said = {"role": "assistant", "content": said}
    # A chain's result repeats the question beside the answer.
    is_result = PRINTED.match(line.answer) or first(said, *payloads.QUESTIONS) == line.entry.question
    if messages_in(said) or (is_result and first(said, *payloads.ANSWERS)):
        said = payloads.answer_in(said)
    elif not isinstance(said, str):
        # An answer that is merely JSON stays as it was written.
        said = as_text(said) if line.answer.startswith('"') else line.answer
    if said is None:
        raise Unread("that only called a tool")
    return _answering(line.entry, _conversation(line), said)


def _answering(entry: Entry, messages: Sequence[Message], said: Any) -> Entry:
    """Complete an entry from its answer and its messages, which end with the question and its tool calls."""
    if not (question := payloads.question_in(messages)):
        raise Unread("with no question")
    at = payloads.last_turn(messages) or 0
    used = [each for each in messages[at + 1 :] if each.calls or each.role == "tool"]
    results = tuple(Passage("tool", it.text) for it in used if it.text and not (it.calls or it.failed))
    trial = replace(
        entry.trial,
        trajectory=entry.trial.trajectory or payloads.steps_in(used),
        evidence=entry.trial.evidence or ((Retrieved("", results),) if results else ()),
        messages=(*payloads.leading_to(messages), *used),
    )
    history = payloads.spoken(messages[:at])
    return replace(entry, question=payloads.readable(question), history=history, trial=settled(trial, said))


def _turn(entry: Entry, messages: Sequence[Message]) -> Entry:
    """The entry for the last turn of these messages."""
    replied = any(each.role == "assistant" for each in payloads.after_question(messages))
    if not replied and not entry.trial.error and entry.trial.status == "ok":
        raise Unread("that had no reply" if payloads.question_in(messages) else "with no question")
    return _answering(entry, messages, payloads.reply_in(messages) or "")


def _turn_ends(messages: Sequence[Message]) -> list[int]:
    """Where each turn ends. Several messages from the user in a row are one turn."""
    asked = [at for at, each in enumerate(messages) if each.role == "user"]
    return [*(end for at, end in pairwise(asked) if end > at + 1), len(messages)]


def _add_chats(log: Log, lines: Sequence[_Line]) -> None:
    """Add the answers of a table with one conversation a row."""
    chats = []
    for line in lines:
        with _leaving_out(log, line):
            chats.append((line, _conversation(line)))
    examples = _examples([messages for _, messages in chats])
    seen = set()
    for line, messages in chats:
        row = line.entry.trial
        if examples and payloads.spoken(messages, len(messages))[: len(examples)] == examples:
            said = [at for at, each in enumerate(messages) if payloads.spoken([each])][len(examples)]
            messages = [*(each for each in messages[:said] if each.role == "system"), *messages[said:]]
        ends = _turn_ends(messages)
        # The row's reference and error are those of its last turn, and its counts may be the whole chat's.
        earlier = Entry(
            line.entry.place, "", Trial(row.model, row.architecture, "", 0, metadata=row.metadata)
        )
        last = replace(row, usage=Usage(), cost_usd=None, latency_s=None) if len(ends) > 1 else row
        for end in ends:
            with _leaving_out(log, line):
                entry = _turn(replace(line.entry, trial=last) if end == ends[-1] else earlier, messages[:end])
                key = row.model, row.architecture, entry.history, entry.question, entry.trial.answer
                # Many logs write the whole conversation again after each turn.
                if end == ends[-1] or key not in seen:
                    log.entries.append(entry)
                seen.add(key)
    if examples:
        log.notes.append(
            f"The {len(examples)} messages that open most rows were left out as a prompt's examples."
        )


def _examples(chats: Sequence[Sequence[Message]]) -> tuple[tuple[str, str], ...]:
    """Find few-shot examples: exchanges that most chats open with, and that none of them ends on."""
    said = [payloads.spoken(chat, len(chat)) for chat in chats]
    common = Counter(each[:2] for each in said).most_common(1)
    if not common or common[0][1] <= max(1, len(said) / 2):
        return ()
    said = [each for each in said if each[:2] == common[0][0]]
    shared = next((at for at, turns in enumerate(zip(*said, strict=False)) if len({*turns}) > 1), 0)
    return said[0][:shared] if said[0][shared:] and said[0][shared][0] == "user" else ()


def _add_threads(log: Log, lines: Sequence[_Line], column: str) -> None:
    """Add the answers of a table with one message a row. `column` tells the conversations apart."""
    if not column:
        log.notes.append(
            "It was read as one conversation. If it holds several, give it a conversation_id column."
        )
    threads = defaultdict[object, list[_Line]](list)
    for line in lines:
        threads[line.cells.get(column)].append(line)
    for thread in threads.values():
        times = [line.entry.trial.started_at or 0 for line in thread]
        if all(times):
            # Exports often put the newest first. Messages with the same time run in the direction of the rest.
            backwards = times[0] > times[-1] and times == sorted(times, reverse=True)
            thread = sorted(thread[:: -1 if backwards else 1], key=lambda it: it.entry.trial.started_at or 0)
        read = []
        for line in thread:
            body = {key: line.cells.get(key, "") for key in ("role", "content", "tool_calls", "tool_call_id")}
            with _leaving_out(log, line):
                read.append([(line, each) for each in messages_in(body)])
        if len(read) < len(thread):
            continue
        said = [each for row in read for each in row]
        messages = [message for _, message in said]
        for end in _turn_ends(messages) if said else ():
            with _leaving_out(log, said[end - 1][0]):
                log.entries.append(_turn(said[end - 1][0].entry, messages[:end]))
