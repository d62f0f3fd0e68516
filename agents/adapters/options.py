"""The options in a column's label, as an agent is given them. Each read is noted, so that none passes unread."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from bakeoff.agents.runtime.errors import InputError


class Options(Mapping[str, Any]):
    def __init__(self, given: Mapping[str, Any] | None = None, of_suite: Collection[str] = ()) -> None:
        self.given = dict(given or {})
        # The names that set up the suite's tools.
        self.of_suite = of_suite
        self.read: set[str] = set()
        # Once the user's code has them all, only running it shows which it reads.
        self.handed_over = False

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return plain_value(self.given[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.given)

    def __len__(self) -> int:
        return len(self.given)

    def __repr__(self) -> str:
        return repr(self.given)

    def text(self, name: str, default: str = "") -> str:
        self.read.add(name)
        return str(self.given.get(name, default))

    def typed(self, name: str, wanted: Any) -> Any:
        """An option as the type that the user's code declares for it, if it declares one."""
        if wanted is str:
            return self.text(name)
        value = self[name]
        with suppress(PydanticUserError):
            for form in (value, self.given[name]):
                with suppress(ValidationError):
                    return TypeAdapter(wanted).validate_python(form)
            shown = wanted.__name__ if isinstance(wanted, type) else wanted
            raise InputError(f"The option {name} must be {shown}, and '{value}' is not.")
        return value

    def under(self, prefix: str) -> dict[str, str]:
        """The options written `prefix.NAME`: each NAME, and its option."""
        return {name.removeprefix(f"{prefix}."): name for name in self if name.startswith(f"{prefix}.")}

    def unread(self) -> list[str]:
        return [name for name in self if name not in self.read and name not in self.of_suite]

    def refuse_others(self, agent: str, known: Iterable[str], fix: str = "") -> None:
        """Raise InputError for an unread option that is not `known`. A name that ends in .NAME is a prefix."""
        known = list(known)
        for name in [] if self.handed_over else self.unread():
            if name not in known and f"{name.partition('.')[0]}.NAME" not in known:
                listed = ", ".join([*known, *self.of_suite])
                raise InputError(
                    f"Nothing in {agent} reads the option '{name}'. {fix}Its options are: {listed}."
                )


def plain_value(value: Any) -> Any:
    """Read an option's text. `5` and `false` become what they say, while `007` and `1.10` stay as typed."""
    if isinstance(value, str):
        with suppress(ValueError):
            parsed = json.loads(value)
            if isinstance(parsed, list | dict) or json.dumps(parsed) == value:
                return parsed
    return value
