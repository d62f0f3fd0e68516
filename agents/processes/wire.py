"""The messages between Bakeoff and a child: length-prefixed pickles that never name a user's class."""

import io
import os
import pickle
import struct
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from types import BuiltinFunctionType, FunctionType
from typing import Any, Literal, NamedTuple

from bakeoff.agents.runtime.errors import TrialEnded

HOST = "127.0.0.1"
LENGTH = struct.Struct("!I")
PROTOCOL = 5

# Both sides have these, provided that the child runs Bakeoff's own Python.
_LIBRARIES = (
    "langchain_core.messages.", "langchain_core.documents.", "langchain_core.outputs.", "langchain_core.tools.base",
    "pydantic_core.", "typing", "types", "uuid",
)  # fmt: skip
_PACKAGES = tuple(each for each in _LIBRARIES if "." in each)


class Packet(NamedTuple):
    # `load` is a call that runs on the child's main thread. A `note` is a call that wants no answer.
    kind: Literal["call", "load", "note", "opened", "cancel", "leave", "result", "error"]
    id: int
    # The seat that it belongs to, or 0.
    seat: int
    # Pickled apart, so that one that cannot be read fails only its own call.
    body: bytes = b""

    def frame(self) -> bytes:
        data = pickle.dumps(tuple(self), PROTOCOL)
        return LENGTH.pack(len(data)) + data


class Crashed(TrialEnded):
    """An exception in a user's code. The message is their own traceback."""

    # With the libraries' frames and every cause.
    whole = ""
    # The outage of a service that lay behind it.
    outage: TrialEnded | None = None


def pack(value: Any, *, plain_only: bool = False) -> bytes:
    """Pickle a value. A class that the other side may lack crosses as plain data, so no user's code is imported."""
    buffer = io.BytesIO()
    (_PlainPickler if plain_only else _Pickler)(buffer, PROTOCOL).dump(value)
    return buffer.getvalue()


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if self._crosses(value):
            return NotImplemented
        if isinstance(value, BaseException):
            return RuntimeError, (str(value) or type(value).__name__,)
        return _same, (plain(value),)

    def _crosses(self, value: Any) -> bool:
        named = isinstance(value, type | FunctionType | BuiltinFunctionType)
        module = str((value if named else type(value)).__module__)
        if named:
            return module.partition(".")[0] in ("bakeoff", "builtins") and "<" not in value.__qualname__
        if isinstance(value, BaseException):
            return module.partition(".")[0] in ("bakeoff", "builtins")
        return module.startswith("bakeoff.") and is_dataclass(value)


class _Pickler(_PlainPickler):
    def reducer_override(self, value: Any) -> Any:
        # A user's subclass of a message or a document crosses as the class that it extends.
        base: Any = next(filter(_is_shared, type(value).__mro__), None)
        if base is not type(value) and hasattr(base, "model_fields"):
            return _same, (
                base.model_construct(**{name: getattr(value, name) for name in base.model_fields}),
            )
        return super().reducer_override(value)

    def _crosses(self, value: Any) -> bool:
        shared = _is_shared(value if isinstance(value, type) else type(value))
        return shared or isinstance(value, BuiltinFunctionType) or super()._crosses(value)


def _is_shared(kind: type) -> bool:
    module = str(kind.__module__)
    return module in _LIBRARIES or module.startswith(_PACKAGES)


def _same(value: Any) -> Any:
    return value


def plain(value: Any) -> Any:
    """The nearest built-in value, one level deep."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | set):
        return list(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
    if isinstance(declared := getattr(type(value), "model_fields", None), dict):
        # A field that its repr hides may hold a key.
        return {
            name: getattr(value, name, None) for name, it in declared.items() if it.repr and not it.exclude
        }
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        return value.item()
    if type(value).__module__ in ("datetime", "decimal", "uuid") or isinstance(value, os.PathLike):
        return str(value)
    return repr(value)
