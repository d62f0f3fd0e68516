"""Read the cases of a suite of conversations: a scenario or fixed turns, reference actions, and facts to state."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.values import parsed
from bakeoff.agents.tools.catalogue.definitions import sendable_name
from bakeoff.evals.datasets.formats.files import located
from bakeoff.evals.datasets.formats.grids import Table, column_name
from bakeoff.evals.datasets.questions.fields import BAR, as_list
from bakeoff.evals.datasets.questions.reading import Questions, read_questions
from bakeoff.evals.records.plan import MAX_TURNS
from bakeoff.evals.records.suite import Case

COLUMNS = ("scenario", "turns", "actions", "must_say")
# A reply is unlikely to have a longer fact word for word.
MAX_FACT_WORDS = 8
# As OpenAI, tau-bench, LangChain, Anthropic and others call them.
_ARGUMENTS = ("arguments", "kwargs", "args", "input", "parameters", "params")
_ACTIONS = 'actions must be a JSON list, as in [{"name": "cancel", "arguments": {"id": 7}}].'


def scenario_of(case: Case) -> str:
    return str(case.details.get("scenario", ""))


def is_typed(case: Case) -> bool:
    """Whether it is a message from a person in the Playground, and not one of the suite's cases."""
    return not case.details


def turns_of(case: Case) -> list[str]:
    return [case.question] if is_typed(case) else list(case.details.get("turns", ()))


def actions_of(case: Case) -> list[dict[str, Any]]:
    return list(case.details.get("actions", ()))


def facts_of(case: Case) -> list[str]:
    return list(case.details.get("must_say", ()))


def expects_something(case: Case) -> bool:
    """An empty list of actions says that nothing may change. A blank with no facts says nothing."""
    return "actions" in case.details or bool(facts_of(case))


def wordings(fact: str) -> list[str]:
    return [each.strip() for each in BAR.split(fact) if each.strip()]


def read_cases(path: Path, columns: Mapping[str, str]) -> Questions:
    columns = {"answer": "", **columns}
    read = read_questions(path, columns, COLUMNS, partial(_with_questions, path, columns))
    return replace(read, cases=tuple(_parsed(case, path) for case in read.cases))


def _with_questions(path: Path, columns: Mapping[str, str], table: Table) -> Table:
    """A case's question, which people and judges see, is its scenario, or else its turns."""
    scenario, turns = (column_name(columns.get(name, name)) for name in ("scenario", "turns"))
    rows = []
    for row in table.rows:
        with located(f"{path}, row {row.number}"):
            asked = row.cells.get(scenario) or "\n".join(_texts(row.cells.get(turns, "")))
            if not asked:
                raise InputError("a conversation needs a scenario or turns, as text. Give it one.")
        rows.append(replace(row, cells=row.cells | {"question": asked}))
    return Table(tuple(dict.fromkeys([*table.columns, "question"])), rows)


def _parsed(case: Case, path: Path) -> Case:
    readers: dict[str, Callable[[str], Any]] = {
        "scenario": str,
        "turns": _turns,
        "actions": _actions,
        "must_say": _facts,
    }
    with located(f"{path}, case {case.id}"):
        if case.history:
            raise InputError("a conversation starts with no history. Put the user's messages in turns.")
        details = {name: readers[name](text) for name, text in case.details.items()}
    return case.model_copy(update={"details": details})


def _texts(cell: str) -> list[str]:
    """A JSON list, or one a line."""
    listed = as_list(cell)
    if listed is None and re.match(r"\[\s*[\"“]", cell):
        raise InputError(f"this list is not valid JSON: {cell[:80]}")
    if not all(isinstance(each, str) for each in listed or ()):
        raise InputError("turns and must_say are lists of texts. Write each item as text.")
    return [each.strip() for each in (cell.splitlines() if listed is None else listed) if each.strip()]


def _turns(cell: str) -> list[str]:
    if len(turns := _texts(cell)) > MAX_TURNS:
        raise InputError(f"it has {len(turns)} turns, and the limit is {MAX_TURNS}.")
    return turns


def _facts(cell: str) -> list[str]:
    facts = _texts(cell)
    for fact in facts:
        if not 0 < max((len(each.split()) for each in wordings(fact)), default=0) <= MAX_FACT_WORDS:
            raise InputError(
                f"must_say is matched by its words, so a fact has 1 to {MAX_FACT_WORDS}. "
                f"Shorten this one, or move it to the rubric column: {fact}"
            )
    return facts


def _actions(cell: str) -> list[dict[str, Any]]:
    if (listed := as_list(cell, json.JSONDecoder())) is None:
        raise InputError(_ACTIONS)
    actions = []
    for each in listed:
        if not isinstance(each, dict) or not isinstance(each.get("name"), str):
            raise InputError(_ACTIONS)
        # OpenAI writes the arguments as text.
        given: Any = next(filter(None, map(each.get, _ARGUMENTS)), {})
        if not isinstance(given := parsed(given) if isinstance(given, str) else given, dict):
            raise InputError(_ACTIONS)
        actions.append({"name": sendable_name(each["name"]), "arguments": given})
    return actions
