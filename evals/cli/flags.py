"""The flags that several commands share for scoring and spending, and how their text is read."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.text import pairs

Judge = Annotated[
    str | None,
    Option(help="The model that scores answers. Without one, the rule-based reference match does."),
]
Scores = Annotated[
    list[str] | None, Option("--score", help="A reference-free score, or your own as file.py:function.")
]
Mode = Annotated[
    str | None, Option("--trajectory-mode", help="exact, in_order, any_order, subset or superset.")
]
StepMap = Annotated[
    list[str] | None, Option("--step", help="NODE=STEP: count your graph's node as a suite's step.")
]
AllowCode = Annotated[
    bool, Option("--allow-code", help="Let a suite's own code, or code that a model wrote, run.")
]
Unprotected = Annotated[
    bool, Option("--unprotected", help="Run a model's code even where nothing can isolate it.")
]
Prices = Annotated[list[str] | None, Option(help="MODEL=IN,OUT[,CACHED], in dollars a million tokens.")]
MaxCost = Annotated[float | None, Option("--max-cost", help="Stop, resumably, after this many US dollars.")]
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


def from_here(reference: str, folder: str) -> str:
    """Resolve a file named on the command line against the working folder, not the plan's `folder`."""
    where, colon, _ = reference.partition("@")[0].rpartition(":")
    file = Path(where if where.endswith((".py", ".json")) else f"{where.replace('.', '/')}.py")
    if not colon or not file.is_file() or file.resolve() == (Path(folder) / file).resolve():
        return reference
    return f"{file.resolve()}{reference.removeprefix(where)}"


def read_trajectory(mode: str | None, steps: list[str] | None) -> dict[str, Any]:

    return ({"mode": mode} if mode else {}) | ({"step_map": pairs(steps)} if steps else {})


def read_price(text: str) -> tuple[str, dict[str, str]]:
    # A row's settings have = in them too.
    model, _, written = text.rpartition("=")
    rates = [rate.strip() for rate in written.split(",")]
    if not model or not 2 <= len(rates) <= 3:
        raise InputError(f"'{text}' is not a price. Write MODEL=IN,OUT, in dollars a million tokens.")
    return model, dict(zip(("input", "output", "cached"), rates, strict=False))
