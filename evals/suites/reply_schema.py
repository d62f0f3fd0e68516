"""Read and check the JSON Schema that a suite gives for its replies."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import MB, decode, read_bytes

SAVED_AS = "reply_schema.json"


def read_schema(given: str | dict[str, Any], folder: Path) -> dict[str, Any]:
    """Read and check a reply schema, given as itself or as the name of a JSON file in the suite's folder."""
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    if isinstance(given, dict):
        text = json.dumps(given, default=str)
    elif (path := (folder / given).resolve()).is_relative_to(folder.resolve()):
        text = decode(path, read_bytes(path, MB))
    else:
        raise InputError(f"reply_schema names {given}, which is outside the suite's folder. Copy it there.")
    try:
        schema = json.loads(text)
        if not isinstance(schema, dict) or schema.get("type") != "object":
            raise InputError('reply_schema must have "type": "object", as providers require. Wrap it in one.')
        validator_for(schema).check_schema(schema)
    except (json.JSONDecodeError, SchemaError) as error:
        problem = getattr(error, "message", error)
        raise InputError(f"reply_schema is not a valid JSON Schema: {problem}. Correct it.") from None
    if outside := [each for each in _references(schema) if not each.startswith("#")]:
        raise InputError(
            f"reply_schema refers to {outside[0][:100]}, and nothing is fetched. Copy that into it."
        )
    return schema


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from (schema[key] for key in ("$ref", "$dynamicRef") if isinstance(schema.get(key), str))
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(part)
