"""Which of a log's columns holds what."""

from collections.abc import Mapping

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.grids import Table, column_name
from bakeoff.evals.datasets.questions.objects import as_one_column, holds_objects
from bakeoff.evals.exchange.logs.decoding import parsed
from bakeoff.evals.exchange.logs.entries import Unread
from bakeoff.evals.exchange.logs.messages import messages_in
from bakeoff.evals.exchange.logs.payloads import ANSWERS, DOCUMENTS, HISTORIES, QUESTIONS, ask

# An API's reply, flattened. It is read as messages.
REPLIES = ("choices", "candidates", "response.output", "response.content", "output.message.content")
NAMES = {
    "question": (*QUESTIONS, "questions", "inputs", "user", "messages", "conversations", "conversation", "contents"),
    "answer": (
        *ANSWERS, "answers", "outputs", "outputs.messages", "output.messages", "response.message.content",
        "assistant", *REPLIES,
    ),
    "reference": (
        "reference", "references", "reference_answer", "reference_output", "reference_outputs", "ground_truth",
        "ground_truths", "expected", "expected_answer", "expected_output", "correct_answer", "gold",
        "gold_answer", "ideal",
    ),
    "model": ("model", "model_name"),
    "architecture": ("architecture",),
    "case_id": ("case_id", "question_id", "example_id"),
    "history": HISTORIES,
    "system": ("system_prompt", "system_message", "instructions", "request.system"),
    "documents": DOCUMENTS,
    "steps": ("steps", "trajectory"),
    "tags": ("tags",),
    "rubric": ("rubric",),
    "status": ("status", "status_code", "http_status"),
    # All that a row fills are read, since any of them may be the one that tells of an outage.
    "error": (
        "error", "error.type", "error.code", "error.status", "error.message", "error_type", "error_code",
        "error_message", "error_str", "exception",
    ),
    "time": ("timestamp", "started_at", "start_time", "created_at", "created", "time", "date"),
    "latency_s": ("latency_s",),
    "latency_ms": ("latency_ms", "duration_ms"),
    "input_tokens": ("input_tokens", "prompt_tokens", "usage.input_tokens", "usage.prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens", "usage.output_tokens", "usage.completion_tokens"),
    "cost_usd": ("cost_usd",),
}  # fmt: skip
_ASKED = ("inputs.", "input.", "request.", "request.body.", "body.")
_SAID = ("outputs.", "output.", "response.", "response.body.")
_GROUPS = {"question": _ASKED, "answer": _SAID, "reference": _ASKED}
_SPELLINGS = {
    field: [
        group + name for group in ("", *_GROUPS.get(field, (*_ASKED, *_SAID, "metadata."))) for name in names
    ]
    for field, names in NAMES.items()
}
HEADERS = frozenset({*_SPELLINGS["question"], *_SPELLINGS["answer"], "role", "content", "run_type"})


def with_whole_objects(table: Table, given: Mapping[str, str]) -> Table:
    """If the references are objects, put them and the answers back into one column each."""
    for field in ("reference", "answer"):
        groups = [column_name(given[field])] if field in given else NAMES[field]
        group = next((group for group in groups if holds_objects(table, group)), None)
        if not group:
            break
        # LangSmith's two names would be spread out again.
        table = as_one_column(table, group, group if field in given else group.replace("outputs", "output"))
    return table


def choose_columns(table: Table, given: Mapping[str, str], by_message: bool) -> dict[str, list[str]]:
    """Find each field's columns. A row's value is in the first of them that it fills."""
    chosen = {field: [column_name(name)] if name.strip() else [] for field, name in given.items()}
    for field, columns in chosen.items():
        if columns and columns[0] not in table.columns:
            raise ask(field, table.columns, f"there is no column {given[field]!r} for the {field}")
    # A column that holds whole chats may be named as the answer, the question or both.
    if (named := chosen.get("answer")) and chosen.get("question", named) == named:
        chats = any(_is_chat(row.cells[named[0]], "user") for row in table.rows[:20])
        chosen |= {"question": named, "answer": []} if chats else {}
    filled = {column for row in table.rows for column, text in row.cells.items() if text}
    for field in [field for field in NAMES if field not in chosen]:
        free = unchosen(table, chosen)
        found = [column for column in dict.fromkeys(_SPELLINGS[field]) if column in free]
        if field == "reference":
            found += [column for column in free if column.startswith("reference_outputs.")]
        if field in ("question", "answer", "reference"):
            found = _only_one(field, [column for column in found if column in filled] or found[:1])
        chosen[field] = found
    free = unchosen(table, chosen)
    if not chosen["question"]:
        raise ask("question", free, "no column is called question")
    questions = (row.cells[chosen["question"][0]] for row in table.rows[:20])
    # Any column of messages is a chat, and holds its own answers.
    if not chosen["answer"] and not (by_message or any(map(_is_chat, questions))):
        raise ask("answer", free, "no column is called answer")
    # An answer that is an object was spread over further columns. Its own cell is empty, and would score 0.
    inside = [it for it in free if it in filled and it.startswith(tuple(f"{n}." for n in chosen["answer"]))]
    if inside and "answer" not in given:
        raise ask("answer", [*chosen["answer"], *inside], "some answers are objects")
    if chosen["answer"] and chosen["answer"] in (chosen["reference"], chosen["question"]):
        raise InputError(
            f"the column {chosen['answer'][0]} is the logged answer, so it cannot also be the reference "
            "or the question."
        )
    return chosen


def unchosen(table: Table, chosen: Mapping[str, list[str]]) -> list[str]:
    return [column for column in table.columns if not any(column in each for each in chosen.values())]


def _is_chat(text: str, role: str = "assistant") -> bool:
    try:
        return any(each.role == role for each in messages_in(parsed(text)))
    except Unread:
        return True


def _only_one(field: str, found: list[str]) -> list[str]:
    # Beside a plainer name, these are who asked and how it went.
    found = [column for column in found if column not in ("user", "assistant", "result")] or found
    if field == "question" and field in found:
        return [field]
    # Beside a response, `answer` is as often what was expected.
    if len(found) > 1:
        raise ask(field, found, f"more than one column could be the {field}")
    return found
