"""What people write in one cell of a questions file. The caller adds the file and row to an error."""

import ast
import json
import re
import unicodedata
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import clean
from bakeoff.evals.datasets.formats.json_rows import DECODER, Numeral, as_text

# A bar needs spaces around it to separate answers, since |x| and a|b are answers too.
BAR = re.compile(r"(?<=\s)\|(?=\s|$)")
ANY_BAR = re.compile(r"\|")
TAG_MARKS = re.compile(r"[|,;]")
SHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)")

# promptfoo's assertions: those whose value is a right answer, then all the others.
_REFERENCE = re.compile(r"equals|i?contains(-any)?|starts-with|similar|factuality")
_ASSERTION = re.compile(
    rf"(?P<type>(not-)?({_REFERENCE.pattern}|i?contains-\w+|is-(json|xml|sql|html|refusal|valid-[\w-]+)|regex"
    r"|llm-rubric|g-eval|model-graded-[\w-]+|(answer|context)-(relevance|recall|faithfulness)|javascript|python"
    r"|fn|eval|grade|file|webhook|latency|cost|levenshtein|rouge-n|bleu|perplexity|moderation|classifier))"
    r"(\([\d.]+\))?(?P<colon>:(?P<value>.*))?",
    re.DOTALL,
)


def as_list(text: str, decoder: json.JSONDecoder = DECODER) -> list[Any] | None:
    """The cell's JSON list, or the Python list that pandas writes in its place."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        value = decoder.decode(text)
    except (ValueError, RecursionError):
        try:
            value = ast.literal_eval(text) if re.match(r"[\[({\s]+['\"]", text) else None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    return value if isinstance(value, list) else None


def alternatives(text: str, separator: re.Pattern[str] = BAR) -> tuple[str, ...]:
    items = as_list(text)
    if items is None:
        if re.fullmatch(r"\[\s*[\"“].*[\"”],?\s*]", text, re.DOTALL):
            raise InputError(f"{text[:60]} is not a valid JSON list. Separate the alternatives with ` | `.")
        items = separator.split(text)
    if not all(item is None or isinstance(item, str | int | float) for item in items):
        raise InputError(
            f"{text[:60]} is not a list of texts. If it is one text, write it as {_quoted(text)}."
        )
    return tuple(filter(None, map(as_text, items)))


def _quoted(text: str) -> str:
    return json.dumps([text if len(text) < 60 else "..."], ensure_ascii=False)


def final_answer(working: str) -> str:
    """What a worked solution ends in, after GSM8K's `####` or in MATH's `\\boxed{}`. Otherwise ""."""
    if as_list(working) is not None:
        return ""
    if marked := re.search(r"\s####[ \t]*([^\s#].*)\Z", f" {working}"):
        return marked[1]
    _, box, rest = working.rpartition("\\boxed{")
    depth = 1
    for brace in re.finditer(r"(?<!\\)[{}]", rest if box else ""):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return rest[: brace.start()].strip()
    return ""


def answers(text: str, separator: re.Pattern[str], *, typed: bool) -> tuple[str, ...]:
    """The right answers in a cell. `typed` says that it was text in its file, not a JSON value."""
    if SHEET_ERROR.fullmatch(text):
        raise InputError(
            f"{text} is a spreadsheet's error. Correct it or, if it is meant, write {_quoted(text)}."
        )
    items = as_list(text) or []
    if typed and len(items) > 1 and all(isinstance(item, Numeral) for item in items):
        raise InputError(
            f"{text[:60]} could be one answer or several. Write {_quoted(text)} for one, "
            "or separate alternatives with ` | `."
        )
    # SQuAD gives each with its place in the passage.
    if items and all(isinstance(item, dict) and {"text", "answer_start"} <= item.keys() for item in items):
        return tuple(as_text(item["text"]) for item in items)
    if any(isinstance(item, dict) for item in items):
        raise InputError(
            f'{text[:60]} is a list of objects. Make it one object, as in {{"items": [...]}}, '
            "or separate alternatives with ` | `."
        )
    return alternatives(text, separator)


def asserted(text: str, separator: re.Pattern[str], *, typed: bool) -> tuple[str, ...]:
    """The answers in promptfoo's `__expected` or `assert`. A plain answer is left as it is."""
    if (items := as_list(text)) and all(isinstance(item, dict) and "type" in item for item in items):
        checks = [(str(item.get("type")), item.get("value")) for item in items]
    elif (match := _ASSERTION.fullmatch(text)) and (
        match["colon"] or match["type"].startswith(("is-", "contains-"))
    ):
        value = match["value"] or ""
        checks = [(match["type"], value.split(",") if match["type"].endswith("-any") else value)]
    else:
        return answers(text, separator, typed=typed)
    values = [value for kind, value in checks if _REFERENCE.fullmatch(kind) and value]
    if len(values) != 1:
        raise InputError(
            f"the promptfoo assertion {text[:60]!r} does not give one right answer. "
            "Write the answer in its place, or leave it empty."
        )
    return tuple(filter(None, map(as_text, values[0] if isinstance(values[0], list) else values)))


def tags(text: str) -> tuple[str, ...]:
    """The tags in a cell, normalised: `Unanswerable.` must count as `unanswerable`, which changes the scoring."""
    found = (unicodedata.normalize("NFKC", tag).lower().rstrip(". ") for tag in alternatives(text, TAG_MARKS))
    return tuple(filter(None, found))


def route(text: str) -> str | None:
    word = unicodedata.normalize("NFKC", text).lower().rstrip(".")
    if text and word not in ("index", "web"):
        raise InputError(f"{text[:60]!r} is not a route. Write index or web, or leave it empty.")
    return word or None


def paths(text: str) -> list[Any]:
    # The plain decoder, since a step's arguments are compared as numbers.
    items = as_list(text, json.JSONDecoder())
    if items is None:
        if text.startswith(("[", "{")):
            raise InputError("this is not a valid JSON list. Write paths as `a > b | a > c`.")
        items = list(alternatives(text, ANY_BAR))
    elif len(items) > 1 and all(isinstance(item, str) and ">" not in item for item in items):
        raise InputError(f"{text[:60]} could be one path or several. Write `a > b` for one, `a | b` for two.")
    found = [
        [s.strip() for s in re.split(r"-?>|→", clean(item))] if isinstance(item, str) else item
        for item in items
    ]
    if not all(isinstance(steps, list) and all(steps) for steps in found):
        raise InputError(
            "a path has an empty step or is not a list of steps. Write paths as `a > b | a > c`."
        )
    return found
