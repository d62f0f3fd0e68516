"""The flags that tell a judge what to look for."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bakeoff.agents.runtime.errors import InputError

Rubrics = Annotated[
    list[str] | None,
    Option("--rubric", help='NAME="criterion" for the judge; repeat for more. Or a TOML file of rubrics.'),
]
JudgePrompt = Annotated[
    str | None,
    Option(help="What the judge is asked in place of whether the answer is correct, or a file of it."),
]


def read_rubrics(flags: list[str] | None) -> dict[str, Any]:
    """Read the --rubric flags. A name given again adds a criterion."""
    from bakeoff.evals.records.validation import read_toml

    from_files: dict[str, Any] = {}
    typed: dict[str, list[str]] = {}
    for flag in flags or ():
        name, equals, criterion = flag.partition("=")
        if equals:
            typed.setdefault(name.strip(), []).append(criterion)
        elif not flag.endswith(".toml"):
            raise InputError(f"'{flag}' is not a rubric. Write NAME=\"criterion\", or name a TOML file.")
        elif (tables := read_toml(Path(flag)).get("rubrics")) and isinstance(tables, dict):
            from_files |= tables
        else:
            raise InputError(f"{flag} has no [rubrics.NAME] table.")
    return from_files | typed


def read_prompt(flag: str | None) -> str | None:
    """Read --judge-prompt as text or a file. One word is taken as a file, so a mistyped name is never sent."""
    # Path.is_file raises for a text that is too long to be a name.
    if flag is None or (len(flag.split()) != 1 and not os.path.isfile(flag)):  # noqa: PTH113
        return flag
    try:
        return Path(flag).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise InputError(f"--judge-prompt: {flag} is not a UTF-8 text file that can be read.") from None
