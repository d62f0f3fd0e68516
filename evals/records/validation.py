"""Checked records, and errors that name the file, the field and the fix."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from bakeoff.agents.runtime.errors import InputError

M = TypeVar("M", bound=BaseModel)


class Record(BaseModel):
    # A misspelt setting must not pass as its default.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class InvalidFields(InputError):
    """Values that a page has boxes for were refused. A page names them by its own labels."""

    def __init__(self, message: str, where: str = "", problems: Sequence[ErrorDetails] = ()) -> None:
        super().__init__(message)
        self.where = where
        self.problems = problems


def problem_text(problem: ErrorDetails) -> str:
    return problem["msg"].removeprefix("Value error, ")


def validated(model: type[M], values: Any, where: str, context: Any = None, *, form: bool = False) -> M:
    """Make a record, or raise InputError naming each bad field. With `form`, a page can name its own boxes."""
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            field = ".".join(map(str, problem["loc"]))
            message = problem_text(problem)
            if problem["type"] == "extra_forbidden":
                known = (
                    f". The settings are: {', '.join(model.model_fields)}" if len(problem["loc"]) == 1 else ""
                )
                message = f"not a setting{known}"
            problems.append(f"{field}: {message}" if field else message)
        message = f"{where}: {'; '.join(problems).rstrip('.')}."
        if form:
            raise InvalidFields(message, where, error.errors(include_input=False)) from None
        raise InputError(message) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it again with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
