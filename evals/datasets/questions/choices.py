"""Multiple choice. The options join the question's text as `A. …` lines, and the reference is the letter."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.datasets.formats.json_rows import as_text
from bakeoff.evals.datasets.questions.fields import BAR, as_list
from bakeoff.evals.records.suite import Misreading

# One column that lists the options, or one column for each.
_GROUP = r"(?:(?:inputs?|vars|question)[._])?"
_LISTED = re.compile(rf"{_GROUP}(choices|options|endings|answer_choices|answer_options)(\.text)?")
_SPREAD = re.compile(rf"({_GROUP}(?:choices?|options?|answer|ending|sol|op)[._]?|)([a-z]|\d\d?)")
_LABELLED = re.compile(r"\(?([A-Za-z])\s?[.):]\s*(.+)", re.DOTALL)


class Option(NamedTuple):
    # The file's own name for it, if it has one.
    label: str
    text: str


def option_columns(columns: Sequence[str]) -> list[str]:
    if listed := [column for column in columns if _LISTED.fullmatch(column)]:
        return listed[:1]
    families: dict[str, dict[str, str]] = {}
    for column in columns:
        if found := _SPREAD.fullmatch(column):
            families.setdefault(found[1], {})[found[2]] = column
    for stem, family in families.items():
        # answer_1 and answer_2 are more often two right answers.
        numbered = ["0123456789", "123456789"] if stem and "answer" not in stem else []
        for run in (LETTERS.lower(), *numbered):
            if {*run[:2]} <= family.keys():
                return [family[label] for label in takewhile(family.__contains__, run)]
    return []


def options_in(cells: Mapping[str, str], columns: Sequence[str]) -> list[Option]:
    """A row's options, or none if it has fewer than two."""
    if len(columns) > 1:
        return _several([Option(column[-1], cells[column]) for column in columns if cells[column]])
    text = cells[columns[0]]
    items = as_list(text) or (text.splitlines() if "\n" in text else BAR.split(text))
    if len(items) == 1:
        # NumPy prints an array with no commas, and Python joins its texts into one.
        items = as_list(re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", text)) or items
    labels = as_list(cells.get(columns[0].removesuffix("text") + "label", "")) or []
    if len(labels) == len(items):
        items = [{"label": label, "text": item} for label, item in zip(labels, items, strict=True)]
    return _several([_option(item) for item in items])


def _option(item: Any) -> Option:
    if isinstance(item, dict) and "text" in item:
        return Option(as_text(item.get("label")), as_text(item["text"]))
    return Option("", as_text(item))


def _several(options: list[Option]) -> list[Option]:
    if len(options) > len(LETTERS):
        raise InputError(
            f"there are {len(options)} options, and letters for only {len(LETTERS)}. Give fewer."
        )
    # Options that bring their own letters would be shown as `A. A) text`.
    lettered = [found for option in options if (found := _LABELLED.fullmatch(option.text))]
    if "".join(found[1].upper() for found in lettered) == LETTERS[: len(options)]:
        options = [Option(found[1], found[2]) for found in lettered]
    return options if len(options) > 1 else []


def with_options(question: str, options: Sequence[Option]) -> str:
    lines = [f"{LETTERS[place]}. {' '.join(option.text.split())}" for place, option in enumerate(options)]
    return question if set(lines) <= set(question.splitlines()) else "\n".join([question, *lines])


def _by_label(answer: str, options: Sequence[Option]) -> int | None:
    labels = [(option.label or LETTERS[place]).upper() for place, option in enumerate(options)]
    label = answer.strip("().").upper()
    return labels.index(label) if label in labels else None


def _by_text(answer: str, options: Sequence[Option]) -> int | None:
    for place, option in enumerate(options):
        if re.fullmatch(rf"(\(?{LETTERS[place]}[.):]\s*)?{re.escape(option.text)}", answer):
            return place
    texts = [option.text.casefold() for option in options]
    return texts.index(answer.casefold()) if answer.casefold() in texts else None


def _by_letter_or_text(answer: str, options: Sequence[Option]) -> int | None:
    place = _by_text(answer, options)
    return _by_label(answer, [Option("", option.text) for option in options]) if place is None else place


def _counting_from(first: int) -> Callable[[str, Sequence[Option]], int | None]:
    def place(answer: str, options: Sequence[Option]) -> int | None:
        number = re.fullmatch(r"(\d{1,2})(\.0)?", answer)
        return int(number[1]) - first if number and 0 <= int(number[1]) - first < len(options) else None

    return place


# The likeliest first. One of them must hold for the whole file.
_READINGS = {
    "positions counted from 0": _counting_from(0),
    "the options' own text": _by_letter_or_text,
    "positions counted from 1": _counting_from(1),
}


def right_letters(
    rows: Mapping[int, tuple[Sequence[str], Sequence[Option]]],
) -> tuple[dict[int, tuple[str, ...]], list[str]]:
    """From each row's answers and options, its right letters. Also a warning, if they could be others."""
    fitting = {}
    misfits = []
    for name, read in {"labels": _by_label, **_READINGS}.items():
        places = {
            number: [read(each, options) for each in answers] for number, (answers, options) in rows.items()
        }
        if unread := [number for number, found in places.items() if None in found]:
            misfits.append(unread)
        else:
            fitting[name] = {n: tuple(LETTERS[place or 0] for place in found) for n, found in places.items()}
    if not fitting:
        number = min(misfits, key=len)[0]
        raise InputError(
            worded(
                f"the answer {' | '.join(rows[number][0])[:60]!r} in row {number} names none of its options, or not "
                "as the other rows do. Give the option's letter.",
                terminal="Or ignore the options with `--column choices=`.",
            )
        )
    (taken, letters), *others = fitting.items()
    rivals = [name for name, other in others if other != letters]
    if taken == "labels" or not rivals:
        return letters, []
    return letters, [
        Misreading(
            f"The answers were read as {taken}, but could be {' or '.join(rivals)}. Write letters instead."
        )
    ]
