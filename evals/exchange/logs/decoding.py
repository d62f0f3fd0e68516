"""The value that a logged text stands for: JSON, JSON encoded again, or objects as Python prints them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

_CLASS = r"\w*(?:Message|Chunk|Completion|Response|Result|Output)|Command|Document|Prediction|T(?:ext|hinking)Block"
# `str` writes LangChain's and Ollama's replies as bare fields, with no class.
_FIELDS = r"""content=['"\[].* additional_kwargs=|model='\S*' created_at="""
# The start of a printed object.
PRINTED = re.compile(rf"(?:\[|\{{'\w+': \[?)?(?:{_CLASS})\(\s*\w+=|{_FIELDS}", re.DOTALL)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# Outside quotes: an enum, an object with no text of its own, and a space between two fields.
_NOT_PYTHON = re.compile(rf"({_QUOTED})|<[\w.]+: ({_QUOTED}|\d+)>|(<[^<>]*>)|(?<![,(\s]) (?=\w+=)")
_UNPARSED = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parsed(value: Any) -> Any:
    """Decode JSON or a printed object. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return parsed(json.loads(text, strict=False))
    if text.startswith(("{", "[")) or PRINTED.match(text):
        source = _NOT_PYTHON.sub(lambda it: it[1] or it[2] or ("None" if it[3] else ", "), text)
        source = f"Message({source})" if text.startswith(("content=", "model=")) else source
        with suppress(*_UNPARSED), warnings.catch_warnings(action="ignore"):
            return _value_of(ast.parse(source, mode="eval").body)
    return value


def _value_of(node: ast.expr | None) -> Any:
    """Turn a syntax tree into data, without running it. An object becomes its fields, with its class as `type`."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), keywords=fields):
            return {"type": name} | {str(each.arg): _value_of(each.value) for each in fields}
        case ast.Dict(keys=keys, values=values):
            return {str(_value_of(key)): _value_of(item) for key, item in zip(keys, values, strict=True)}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_value_of, items))
        case ast.Constant(value=str() | int() | float() | None) | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("not a printed value")


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(record: Any, *keys: str) -> Any:
    """The first of these keys' values that is not empty."""
    found = (dig(record, key) for key in keys)
    return next((value for value in found if value not in (None, "", [], {})), None)


def objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
