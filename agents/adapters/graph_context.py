"""Fill a graph's runtime context from a column's options and the row's model."""

from contextlib import suppress
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel

from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.row_model import name_for
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.errors import InputError

_MODEL_KEYS = ("model", "llm", "chat_model", "model_name")


@dataclass(frozen=True)
class GraphContext:
    types: dict[str, Any]
    defaults: dict[str, Any]
    given: dict[str, Any]
    # The fields that get the row's model.
    model_keys: list[str]

    @classmethod
    def of(cls, schema: Any, name: str, options: Options, *, has_row: bool) -> "GraphContext":
        types = _types(schema)
        # The suite's own options keep their meaning, and reach a field of their name as well.
        wanted = {key: key for key in types if key in options.given} | options.under("context")
        named = options.text("model_key")
        if named:
            model_keys = [] if named == "none" else named.split("+")
        elif "model_loader" in options.given or not has_row:
            model_keys = []
        else:
            model_keys = [key for key in _MODEL_KEYS if key in types and key not in wanted][:1]
        if unknown := [key for key in (*wanted, *model_keys) if key not in types]:
            raise InputError(
                f"The context of {name} has no field '{unknown[0]}'. It has: {', '.join(types) or 'none'}."
            )
        if both := [key for key in model_keys if key in wanted]:
            raise InputError(f"'{both[0]}' cannot hold both the row's model and a value. Give only one.")
        given = {key: options.typed(option, types[key]) for key, option in wanted.items()}
        return cls(types, _defaults(schema, types), given, model_keys)

    @property
    def absent(self) -> list[str]:
        """The fields that need a value and have none."""
        return [
            key for key in self.types if key not in (*self.defaults, *self.given, *self.model_keys, "inputs")
        ]

    def values(self, model: ChatModel) -> dict[str, Any]:
        return self.given | {key: self._as_wanted(key, model) for key in self.model_keys}

    def _as_wanted(self, key: str, model: ChatModel) -> Any:
        usual = self.defaults.get(key)
        by_name = isinstance(usual, str) or self.types[key] in (str, str | None)
        return name_for(model, usual if isinstance(usual, str) else ":") if by_name else model


def _types(schema: Any) -> dict[str, Any]:
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return {key: field.annotation for key, field in schema.model_fields.items()}
    names = [each.name for each in fields(schema) if each.init] if is_dataclass(schema) else None
    hints = dict.fromkeys(getattr(schema, "__annotations__", ()), Any)
    with suppress(NameError, TypeError):
        hints = get_type_hints(schema)
    return {key: hints.get(key, Any) for key in names or hints}


def _defaults(schema: Any, types: dict[str, Any]) -> dict[str, Any]:
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return {key: field.default for key, field in schema.model_fields.items() if not field.is_required()}
    if is_dataclass(schema):
        return {
            each.name: each.default
            for each in fields(schema)
            if each.default is not MISSING or each.default_factory is not MISSING
        }
    # A TypedDict is a plain dict, which may lack any key.
    return dict.fromkeys(types)
