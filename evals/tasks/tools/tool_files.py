"""Reads tool definitions, expected calls, and files in the shape of the Berkeley Function Calling Leaderboard."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.catalogue.definitions import sendable_name
from bakeoff.evals.datasets.formats.files import MB, clean, decode, read_bytes
from bakeoff.evals.datasets.formats.grids import check_length
from bakeoff.evals.datasets.formats.json_rows import has_keys, read_values
from bakeoff.evals.datasets.questions.reading import MAX_QUESTIONS
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.validation import validated

MAX_BYTES = 50 * MB
# BFCL names Python's types, where providers need JSON Schema's.
_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_MULTI_TURN = "it is a multi-turn case, with several turns to answer. Only single-turn files can be run."
_JSON_TYPES = ("object", "number", "array", "string", "integer", "boolean", "null")


def is_bfcl(path: Path) -> bool:
    # Its multi-turn files name classes in place of functions.
    return has_keys(path, r'"question"\s*:\s*\[', r'"(function|involved_classes)"\s*:\s*\[')


def read_bfcl(path: Path, answers: Path | None) -> tuple[Case, ...]:
    beside = (path.with_suffix(f".answers{path.suffix}"), path.parent / "possible_answer" / path.name)
    answers = answers or next((file for file in beside if file.is_file()), None)
    truths = {str(row.get("id")): row.get("ground_truth") for row in (_objects(answers) if answers else [])}
    cases: dict[str, Case] = {}
    for number, row in enumerate(_objects(path), 1):
        id = str(row.get("id", number))
        where = f"{path}, case {id}"
        if id in cases:
            raise InputError(f"{where}: the id is used twice. Give each case its own.")
        if "involved_classes" in row:
            raise InputError(f"{where}: {_MULTI_TURN}")
        turns = _turns(row.get("question"), where)
        # BFCL has no answers for its irrelevance files, where no call is right.
        truth = row.get("ground_truth", truths.get(id, [] if "irrelevance" in id else None))
        if truth is None:
            raise InputError(
                f"{where}: it has no ground_truth. Put the accepted calls in {answers or beside[0]}, "
                "or name their file as `answers` under [tools] in suite.toml."
            )
        *history, (_, question) = [turn for turn in turns if turn[0] != "system"]
        details = {
            "calls": expected_calls(truth, where),
            "functions": definitions(row.get("function"), where),
            "system": "\n".join(text for role, text in turns if role == "system"),
        }
        draft = {"id": id, "question": question, "history": history, "details": details}
        cases[id] = validated(Case, draft, where)
    return tuple(cases.values())


def read_definitions(path: Path) -> list[dict[str, Any]]:
    return definitions(_objects(path), str(path))


def definitions(items: Any, where: str) -> list[dict[str, Any]]:
    if not isinstance(items, list):
        raise InputError(f"{where}: function must be a list of tools.")
    found: list[dict[str, Any]] = []
    for item in items:
        # OpenAI's format wraps each one.
        tool = item.get("function", item) if isinstance(item, dict) else None
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str) or not tool["name"].strip():
            raise InputError(f"{where}: a tool has no name. Give each a name, description and parameters.")
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema") or {}
        found.append(
            {
                "name": sendable_name(tool["name"]),
                "description": clean(str(tool.get("description") or "")),
                "parameters": {"type": "object", "properties": {}}
                | _schema(schema, f"{where}, {tool['name']}"),
            }
        )
    require_distinct((tool["name"] for tool in found), where)
    return found


def require_distinct(names: Iterable[str], where: str) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: two tools would both be called {twice[0]}. Rename one.")


def expected_calls(truth: Any, where: str) -> list[list[Any]]:
    """Turn `[{tool: {argument: [accepted values]}}]`, or its text, into a name and arguments for each call."""
    if isinstance(truth, str):
        try:
            truth = [] if truth.lower() == "none" else json.loads(truth)
        except (ValueError, RecursionError):
            truth = None
    calls = [truth] if isinstance(truth, dict) else truth
    if not isinstance(calls, list) or not all(
        isinstance(call, dict) and len(call) == 1 and isinstance(next(iter(call.values())), dict)
        for call in calls
    ):
        raise InputError(
            f'{where}: write the calls as JSON such as [{{"get_weather": {{"town": ["Kestrow"]}}}}], '
            "or [] for no call."
        )
    return [[sendable_name(name), arguments] for call in calls for name, arguments in call.items()]


def _turns(question: Any, where: str) -> list[tuple[str, str]]:
    if isinstance(question, list) and question and isinstance(question[0], list):
        if len(question) > 1:
            raise InputError(f"{where}: {_MULTI_TURN}")
        question = question[0]
    turns = [
        (turn.get("role"), turn.get("content")) if isinstance(turn, dict) else (None, None)
        for turn in (question if isinstance(question, list) else [])
    ]
    spoken = [role for role, _ in turns if role != "system"]
    if spoken[-1:] != ["user"] or not all(isinstance(text, str) for _, text in turns):
        raise InputError(f"{where}: question must list messages with a role and content, the user's last.")
    return [(str(role), clean(str(text))) for role, text in turns]


def _schema(schema: Any, where: str) -> dict[str, Any]:
    if not isinstance(schema, dict) or not isinstance(schema.get("properties", {}), dict):
        raise InputError(f"{where}: parameters must be a JSON schema, with an object for each property.")
    converted = {key: value for key, value in schema.items() if key != "optional"}
    if isinstance(kind := schema.get("type"), str):
        converted["type"] = _TYPES.get(kind, kind)
        if converted["type"] not in _JSON_TYPES:
            raise InputError(f"{where}: '{kind}' is not a type. Use one of: {', '.join(_JSON_TYPES)}.")
    if "properties" in schema:
        converted["properties"] = {name: _schema(each, where) for name, each in schema["properties"].items()}
    # OpenAI refuses an array with no `items`.
    if converted.get("type") == "array":
        converted["items"] = _schema(schema.get("items", {}), where)
    return converted


def _objects(path: Path) -> list[dict[str, Any]]:
    """Read a JSON list of objects, or one object a line, which BFCL also saves as .json."""
    text = decode(path, read_bytes(path, MAX_BYTES)).strip()
    found = list[Any]()
    for _, value in read_values(path, text, json.JSONDecoder(), listed=False):
        found += value if isinstance(value, list) else [value]
        check_length(path, len(found), MAX_QUESTIONS)
    if not all(isinstance(value, dict) for value in found):
        raise InputError(f"{path} must hold one JSON object a line, or a list of them.")
    return found
