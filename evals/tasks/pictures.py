"""What a kind may add to Results and to Learn. It says what goes where; the drawing is done for it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score

# A row, a column, and a value from 0 to 1, or None if it is missing.
Point = tuple[str, str, float | None]


@dataclass(frozen=True)
class Picture:
    """One score broken down, as a heatmap for each cell. A tile is the mean over the questions in it."""

    title: str
    meaning: str
    score: str
    rows: tuple[str, ...]
    # If it has none, it is one heatmap with a column for each cell, and a point's column is "".
    columns: tuple[str, ...]
    # Where one trial's score falls. Its `parts` may each fall in a tile of their own.
    points: Callable[[Case, Score], Iterable[Point]]
    # Trials with one of these causes are counted on their tiles, so that it is not mistaken for a poor score.
    causes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lesson:
    """A subject on Learn, above the latest results on the suite that has its kind's name."""

    # In paragraphs.
    idea: str
    # What is shown beside it: source code, or plain text if there is no language.
    example: str
    language: str = ""
    # A command that tries it.
    command: str = ""
