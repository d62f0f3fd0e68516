"""Single-step scoring: were the right tools called, or rightly none, and with accepted arguments?"""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from bakeoff.agents.runtime.spans import Span
from bakeoff.evals.records.trial import Score

SCORER = "calls/2"
_ADDRESS = re.compile(r"@|[^\W\d]{2}[/\\][^\W\d]{2}|\w\.[^\W\d]{2}")

Schemas = Mapping[str, Mapping[str, Any]]
"""Each tool's parameters as a JSON schema, by the tool's name."""


class Call(NamedTuple):
    name: str
    # In an expected call, each argument's accepted values. None for a call that was malformed or refused.
    arguments: dict[str, Any] | None


def first_calls(spans: Sequence[Span], neutral: Collection[str]) -> list[Call]:
    """The calls of the first reply that made any, failed ones too. A second try does not count."""
    calls: list[Call] = []
    for span in spans:
        if span.kind == "model" and calls:
            break
        if span.kind == "tool" and (span.error or span.name not in neutral):
            calls.append(Call(span.name, None if span.error else span.arguments))
    return calls


def label(calls: Sequence[Call]) -> str:
    return " + ".join(sorted(call.name for call in calls)) or "none"


def score_calls(
    expected: Sequence[Call], made: Sequence[Call], schemas: Schemas | None = None
) -> dict[str, Score]:
    """Score `tool`, `arguments` and `answer`, which needs both. With no call expected, `arguments` is left out."""
    right = sorted(call.name for call in expected) == sorted(call.name for call in made)
    reason = f"Expected {label(expected)}, and it called {label(made)}."
    tool = Score(float(right), reason, SCORER, tuple((call.name, right) for call in made))
    if not expected:
        return {"answer": tool, "tool": tool}
    problem = _worst_pairing(expected, made, schemas or {}) if right else reason
    arguments = Score(float(not problem), problem or "The tool and every argument are accepted.", SCORER)
    return {"answer": arguments, "tool": tool, "arguments": arguments}


def _worst_pairing(expected: Sequence[Call], made: Sequence[Call], schemas: Schemas) -> str:
    """What is still wrong once calls, which may come in any order, are paired as well as they can be."""
    from scipy.optimize import linear_sum_assignment

    problems = [
        [_call_problem(wanted, call, schemas.get(call.name, {})) for call in made] for wanted in expected
    ]
    costs = [
        [
            bool(problem) + len(made) * (wanted.name != call.name)
            for call, problem in zip(made, row, strict=True)
        ]
        for wanted, row in zip(expected, problems, strict=True)
    ]
    paired = zip(*linear_sum_assignment(costs), strict=True)
    return " ".join(filter(None, (problems[row][column] for row, column in paired)))


def _call_problem(wanted: Call, call: Call, schema: Mapping[str, Any]) -> str:
    if call.arguments is None or call.name != wanted.name:
        return f"The call to {call.name} was malformed."
    problem = _problem(wanted.arguments or {}, call.arguments, schema)
    return problem and f"{call.name}: {problem}."


def _problem(accepted: dict[str, Any], given: dict[str, Any], schema: Mapping[str, Any]) -> str:
    """What is wrong with the given arguments, or "" if they are accepted."""
    properties = schema.get("properties", {})
    for name in sorted(accepted.keys() | given.keys()):
        values = accepted.get(name, [""])
        options = values if isinstance(values, list) else [values]
        own = properties[name] if isinstance(properties.get(name), dict) else {}
        optional = name not in schema.get("required", ()) and (name in properties or not properties)
        defaults = [own["default"]] if optional and "default" in own else []
        # Leaving an optional argument out, sending null and sending its default all make the same call.
        unset = name not in given or (optional and any(_same(v, given[name], own) for v in (None, *defaults)))
        if unset and ("" in options or any(_same(o, v, own) for o in options for v in defaults)):
            continue
        if name not in given:
            return f"{name} is missing"
        if name not in accepted:
            return f"{name} was not asked for"
        # The empty string marks an optional argument. It is itself a value only for text.
        if not all(isinstance(option, str) for option in options):
            options = [option for option in options if option != ""]
        if not any(_same(option, given[name], own) for option in options):
            return f"{name} is {_shown(given[name])}, not {' or '.join(map(_shown, options))}"
    return ""


def _same(option: Any, value: Any, schema: Mapping[str, Any]) -> bool:
    if isinstance(option, dict):
        return isinstance(value, dict) and not _problem(option, value, schema)
    if isinstance(option, list):
        items = schema["items"] if isinstance(schema.get("items"), dict) else {}
        alike = isinstance(value, list) and len(value) == len(option)
        return alike and all(_same(a, b, items) for a, b in zip(option, value, strict=True))
    if isinstance(option, str):
        return isinstance(value, str) and _same_text(option, value)
    # To Python, True equals 1.
    return isinstance(option, bool) == isinstance(value, bool) and bool(option == value)


def _same_text(a: str, b: str) -> bool:
    """Whether two texts agree, apart from case and punctuation. In an address or a path, every mark counts."""
    texts = {unicodedata.normalize("NFC", text.casefold()).strip() for text in (a, b)}
    return len(texts if any(map(_ADDRESS.search, texts)) else set(map(_plain, texts))) == 1


def _plain(text: str) -> str:
    """Remove spaces and marks between words. Those beside a digit stay: 1.5 is not 15."""
    return re.sub(r"(?<=[^\W\d_])[,._-](?!\d)|(?<!\d)\s+|\s+(?!\d)", "", text) or text


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:200]
