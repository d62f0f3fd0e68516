"""Turns a questions file into cases."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.datasets.formats.files import format_of, located
from bakeoff.evals.datasets.formats.grids import Row, Table, column_name
from bakeoff.evals.datasets.formats.json_rows import JSON_SUFFIXES
from bakeoff.evals.datasets.formats.tables import YAML_SUFFIXES, read_table
from bakeoff.evals.datasets.questions import case_files, choices, datasets, doubts, fields, messages, objects
from bakeoff.evals.datasets.questions.columns import (
    EXTRAS,
    HEADERS,
    NAMES,
    choose_columns,
    expand,
    is_output,
)
from bakeoff.evals.datasets.questions.inputs import inputs_of, is_input
from bakeoff.evals.records.copies import STRAIGHT
from bakeoff.evals.records.slices import FURTHER
from bakeoff.evals.records.suite import UNANSWERABLE, Case
from bakeoff.evals.records.validation import validated

MAX_QUESTIONS = 50_000

# A case's fields before they are validated, by the number of its row.
_Drafts = dict[int, dict[str, Any]]


@dataclass(frozen=True)
class Questions:
    cases: tuple[Case, ...] = ()
    # Where the file may have been meant otherwise than it was read.
    warnings: tuple[str, ...] = ()
    # The documents that the file itself holds, by the names in its cases' sources.
    passages: Mapping[str, str] = field(default_factory=dict)


def read_questions(
    path: Path,
    columns: Mapping[str, str] | None = None,
    details: Collection[str] = (),
    prepare: Callable[[Table], Table] = lambda table: table,
) -> Questions:
    """Read a questions file.

    `columns` maps a field to the file's column, or to "" for none. `details` are further columns to keep.
    """
    given = {name: column for name, column in (columns or {}).items() if name not in EXTRAS}
    extras = {name: value for name, value in (columns or {}).items() if name in EXTRAS}
    headers = HEADERS | {column_name(name) for name in (*given.values(), *details) if name}
    table = objects.with_object_references(prepare(read_table(path, headers, MAX_QUESTIONS)), given)
    table = expand(table, whole=column_name(given.get("answer", "")))
    table = datasets.one_question_a_row(path, table, MAX_QUESTIONS)
    table = table if given else datasets.with_instruction(table)
    free = [column for column in table.columns if column not in map(column_name, (*given.values(), *details))]
    options = _named(path, table, extras, "choices", choices.option_columns(free))
    passage = _named(path, table, extras, "passage", ["context"] if datasets.is_squad(table) else [])
    rubric = _named(path, table, extras, "rubric", ["rubric"] if "rubric" in free else [])
    files = _named(path, table, extras, "files", case_files.file_columns(table, free))
    apart = options + passage + rubric + files
    rest = Table(tuple(column for column in table.columns if column not in apart), table.rows)
    chosen = choose_columns(path, rest, given, details, options=bool(options))
    if not table.rows:
        raise InputError(f"{path} has no questions. Add one row for each under the column names.")
    _check_rows(path, table.rows, chosen, headers)

    # What Bakeoff wrote has been interpreted once already, and must read back as it was saved.
    literal = table.columns[: len(NAMES)] == tuple(NAMES)
    drafts, warnings = _drafts(path, table, chosen, extras.get("separator"), literal=literal)
    said = chosen.get("answer", chosen["question"])
    unasked = "answer" not in given and not literal and (is_output(said) or "answer" not in chosen)
    if unasked and any(draft.get("answers") for draft in drafts.values()):
        warnings += doubts.about_logs(table.columns, said)
    if options:
        warnings += _add_options(path, table, options, drafts)
    passages = _add_passages(table, passage[0], drafts) if passage else {}
    unseen = [name for name in datasets.PASSAGES if name in free and name not in chosen.values()]
    if unseen and not passages and "passage" not in extras and "sources" not in chosen:
        warnings.append(
            worded(
                f"The column {unseen[0]} is not shown to the agents. If they need its texts, add them as documents.",
                terminal=f"Or have that done with `--column passage={unseen[0]}`. "
                "With `--column passage=` this is not said.",
            )
        )
    further = [name for name in rest.columns if name not in chosen.values()]
    chats = [chosen[name] for name in ("history", "question") if name in chosen]
    reader = case_files.FileReader(path.parent)
    for row in table.rows:
        with located(f"{path}, row {row.number}"):
            drafts[row.number] |= {
                "metadata": _metadata(row, further),
                "rubric": [text for column in rubric for text in _criteria(row.cells[column])],
                "inputs": inputs_of(row, further, [*chosen.values(), *apart]),
                "files": reader.read(case_files.references_in(row, chats, files)),
            }
    unread = table.filled(name for name in further if name in case_files.COLUMNS and not is_input(name))
    if unread and "files" not in extras:
        warnings.append(
            worded(
                f"The column {unread[0]} names no image or PDF, so the agents do not see it.",
                terminal=f"If it does, read it with `--column files={unread[0]}`. "
                "With `--column files=` this is not said.",
            )
        )
    _give_ids(path, drafts)
    cases = tuple(validated(Case, draft, f"{path}, row {number}") for number, draft in drafts.items())
    return Questions(cases, (*warnings, *doubts.about_repeats(cases)), passages)


def _named(path: Path, table: Table, extras: Mapping[str, str], name: str, usual: list[str]) -> list[str]:
    """The columns that the user named for `name`, or else the usual ones."""
    if name not in extras:
        return usual
    columns = [column_name(column) for column in extras[name].split(",") if column.strip()]
    if missing := [column for column in columns if column not in table.columns]:
        raise InputError(f"{path}: there is no column {missing[0]!r}. It has {', '.join(table.columns)}.")
    return columns


def _drafts(
    path: Path, table: Table, chosen: Mapping[str, str], separator: str | None, *, literal: bool
) -> tuple[_Drafts, list[str]]:
    """Read each row's chosen columns, and warn of any that may have been misread."""
    promptfoo = re.fullmatch(r"expected\d*|assert", chosen.get("answer", ""))
    # An empty separator matches nowhere.
    mark = fields.BAR if separator is None else re.compile(re.escape(separator) or "(?!)")
    typed = format_of(path) not in JSON_SUFFIXES + YAML_SUFFIXES
    # The answer cells that were taken as they stand.
    plain = {}

    def answers(number: int, text: str) -> tuple[str, ...]:
        if not literal and not text.startswith("{") and (final := fields.final_answer(text)):
            return (final,)
        # ["AI", "artificial intelligence"] is two answers, so only objects count as messages here.
        if not literal and "{" in text[:3] and (turns := messages.conversation(text)):
            return (turns[-1][1],)
        if whole := objects.as_object(text):
            return (whole,)
        plain[number] = text
        return (fields.asserted if promptfoo else fields.answers)(text, mark, typed=typed)

    # Each field's name in a Case, and its reader.
    readers: dict[str, tuple[str, Callable[[str], Any]]] = {
        "id": ("id", str),
        "question": ("question", _question if literal else _question_or_messages),
        "route": ("route", fields.route),
        "sources": ("sources", partial(fields.alternatives, separator=fields.ANY_BAR)),
        "tags": ("tags", fields.tags),
        "history": ("history", messages.history),
        "trajectory": ("paths", fields.paths),
    }
    drafts: _Drafts = {}
    warnings = set[str]()
    for row in table.rows:
        draft = drafts[row.number] = {"details": {}}
        readers["answer"] = ("answers", partial(answers, row.number))
        for part, column in chosen.items():
            if part in readers:
                name, read = readers[part]
                with located(f"{path}, row {row.number}, column {column}"):
                    # Composed accents, as in the documents and their names.
                    draft[name] = read(unicodedata.normalize("NFC", row.cells[column]))
            elif row.cells[column]:
                draft["details"][part] = row.cells[column]
        if isinstance(draft["question"], list):
            with located(f"{path}, row {row.number}"):
                warnings.update(_split_conversation(draft))
    return drafts, [*warnings, *(doubts.about_answers(plain) if separator is None else [])]


def _split_conversation(draft: dict[str, Any]) -> list[str]:
    """The last message to answer becomes the question, and those before it the history."""
    turns = draft["question"]
    if turns[-1][0] == "assistant" and "answers" not in draft:
        draft["answers"] = (turns.pop()[1].strip(),)
    if not turns or turns[-1][0] == "assistant":
        raise InputError("the messages do not end in one to answer. Put the user's last.")
    # An instruction may follow the question, or be all that there is.
    spoken = [place for place, (role, _) in enumerate(turns) if role != "system"]
    last = spoken[-1] + (turns[spoken[-1]][0] == "assistant") if spoken else len(turns) - 1
    draft["question"] = _question("\n\n".join(said for _, said in turns[last:]).strip())
    earlier = [("user" if role == "system" else role, said) for role, said in turns[:last]]
    draft["history"] = [*draft.get("history", []), *earlier]
    if any(role == "system" for role, _ in turns):
        return ["System messages are sent as the user's, since each architecture has its own system prompt."]
    return []


def _add_options(path: Path, table: Table, columns: Sequence[str], drafts: _Drafts) -> list[str]:
    rows = {}
    unread = []
    for row in table.rows:
        draft = drafts[row.number]
        with located(f"{path}, row {row.number}"):
            options = choices.options_in(row.cells, columns)
        if options:
            draft["question"] = choices.with_options(draft["question"], options)
            rows[row.number] = draft.get("answers", ()), options
        elif row.cells[columns[0]] not in ("", "[]"):
            unread.append(row.number)
    with located(str(path)):
        letters, warnings = choices.right_letters(rows)
    for number, right in letters.items():
        drafts[number]["answers"] = right
    if unread:
        warnings.append(
            worded(
                f"The column {columns[0]} is not a list of options in row {unread[0]}, so the agents do not see it. "
                "Put ` | ` between the options.",
                terminal="Or ignore the column with `--column choices=`.",
            )
        )
    return warnings


def _add_passages(table: Table, column: str, drafts: _Drafts) -> dict[str, str]:
    passages = {}
    for row in table.rows:
        draft = drafts[row.number]
        if datasets.is_squad(table):
            # Several people answered each question, often alike.
            draft["answers"] = tuple(dict.fromkeys(draft.get("answers", ())))
        if row.cells.get("answers.text") == "[]":
            draft["tags"] = (*draft.get("tags", ()), UNANSWERABLE)
        if text := unicodedata.normalize("NFC", row.cells[column]):
            name = datasets.passage_name(unicodedata.normalize("NFC", row.cells.get("title", "")), text)
            passages[name] = text
            if UNANSWERABLE not in draft.get("tags", ()):
                draft["sources"] = (name,)
    return passages


def _metadata(row: Row, further: Sequence[str]) -> dict[str, str]:
    return {
        column.removeprefix(FURTHER if column.startswith(FURTHER) else "metadata."): row.cells[column]
        for column in further
        if row.cells[column] and not is_input(column)
    }


def _criteria(text: str) -> list[str]:
    """A rubric's criteria, from a JSON list, or one a line, or with bars between."""
    listed = fields.as_list(text)
    if listed is None:
        listed = [part for line in text.splitlines() for part in fields.BAR.split(line)]
    if not all(isinstance(each, str) for each in listed):
        raise InputError(
            worded(
                "a rubric is a list of sentences. Write it so.",
                terminal="Or ignore it with `--column rubric=`.",
            )
        )
    return [each.strip() for each in listed if each.strip()]


def _check_rows(path: Path, rows: Sequence[Row], chosen: Mapping[str, str], headers: Collection[str]) -> None:
    """Refuses rows that would be run as questions and are not."""
    asked = chosen["question"]
    for row in rows:
        question = row.cells[asked]
        if len(question) > 50 or column_name(question) not in (asked, "question"):
            continue
        if "answer" not in chosen or column_name(row.cells[chosen["answer"]]) in headers:
            raise InputError(
                f"{path}, row {row.number}: this is a second row of column names. Keep only one."
            )
    if re.fullmatch(r"(grand )?totals?:?", rows[-1].cells[asked], re.IGNORECASE):
        raise InputError(
            f"{path}, row {rows[-1].number}: this is a row of totals, not a question. Delete it."
        )


def _question_or_messages(text: str) -> str | list[messages.Turn]:
    return messages.conversation(text) or _question(text)


def _question(text: str) -> str:
    if not text:
        raise InputError("the question is empty. Write one, or delete the row.")
    if fields.SHEET_ERROR.fullmatch(text):
        raise InputError(f"{text} is a spreadsheet's error. Write the question in its place.")
    if re.fullmatch(r'\[\s*[\[{]*".*]', text, re.DOTALL):
        raise InputError("the question is a list. Give it as text, or as messages with a role and text.")
    return text


def _give_ids(path: Path, drafts: _Drafts) -> None:
    taken: dict[str, int] = {}
    for number, draft in drafts.items():
        if draft.get("id") and taken.setdefault(draft["id"], number) != number:
            raise InputError(
                worded(
                    f"{path}, row {number}: the id {draft['id']!r} is already used in row {taken[draft['id']]}. "
                    "Give each question its own.",
                    terminal="Or ignore the column with `--column id=`.",
                )
            )
    repeats: Counter[str] = Counter()
    for number, draft in drafts.items():
        if draft.get("id"):
            continue
        # From the text, not the position, so that an id outlives sorting and inserting rows.
        asked = [draft["question"].translate(STRAIGHT).split(), draft.get("history", [])]
        words = json.dumps(
            [*asked, *filter(None, [draft["inputs"], [file.sha256 for file in draft["files"]]])],
            sort_keys=True,
        )
        name = stem = "q" + hashlib.sha256(words.encode()).hexdigest()[:10]
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}-{repeats[stem] + 1}"
        draft["id"] = name
        taken[name] = number
