"""The names that a user types for agents and scorers, each parsed once.

A reference is a string, so it serves as a key and is stored and shown as it is. Its attributes say what it means.
"""

import re
from functools import cached_property
from typing import Any, Self

from pydantic_core import CoreSchema, core_schema


class Ref(str):
    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what a user typed. A reference is returned as it is."""
        return text if isinstance(text, cls) else cls(text.strip())

    @classmethod
    def stored(cls, text: str) -> Self:
        """Read a name from the store. It keeps its spelling, and is never refused."""
        return text if isinstance(text, cls) else cls(text)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        def read(value: Any, as_text: Any, info: core_schema.ValidationInfo) -> Ref:
            if isinstance(value, cls):
                return value
            # Users write TOML and flags. Only the store holds JSON.
            return (cls.stored if info.mode == "json" else cls.parse)(as_text(value))

        return core_schema.with_info_wrap_validator_function(read, core_schema.str_schema())


class CodeRef(Ref):
    """A bundled name, or the user's own code as `where:name`."""

    @cached_property
    def is_custom(self) -> bool:
        return ":" in self

    @cached_property
    def where(self) -> str:
        """The file, module or project that holds it. Empty for a bundled name."""
        return self.rpartition(":")[0]

    @cached_property
    def name(self) -> str:
        return self.rpartition(":")[2]


class AgentRef(CodeRef):
    """An architecture without its options: `react`, `file.py:name`, `langgraph.json:name` or a URL."""

    @cached_property
    def is_url(self) -> bool:
        return bool(re.match(r"(a2a\+)?https?://", self, re.IGNORECASE))


class ScorerRef(CodeRef):
    """A further score: `groundedness` or `file.py:function`. Its `name` is the score's."""
