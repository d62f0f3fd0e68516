"""A task type's own pictures: as tiles, for a page and the HTML report, and as rows, for a terminal and JSON."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import Interval, mean_interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Score
from bakeoff.evals.reporting.grids import colours, trials_address
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import UNKNOWN, fields_of_cell, interval_json, with_interval
from bakeoff.evals.scoring.objects import Fields, field_of, fields_of, reference_objects
from bakeoff.evals.tasks import TASK_TYPES
from bakeoff.evals.tasks.task_type import Picture, Point

# The commonest are drawn.
MAX_FIELDS = 60
NO_EXTRA = "(no extra field)"


@dataclass
class Tile:
    # By question, one value a replicate.
    values: dict[str, list[float]] = field(default_factory=dict)
    # How many trials are missing, or had one of the picture's causes.
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def interval(self) -> Interval | None:
        return mean_interval(list(self.values.values())) if self.values else None

    @property
    def notes(self) -> list[str]:
        return [f"{count} {what}" for what, count in sorted(self.counts.items())]


Tiles = dict[CellKey, dict[tuple[str, str], Tile]]


def pictures_of(results: Results) -> dict[str, Picture]:
    """The suite's pictures, by title. An imported experiment has none, since its questions lack details."""
    kind = TASK_TYPES.get(results.suite.kind)
    if not kind or not results.experiment.plan:
        return {}
    pictures = [*kind.pictures(results.suite), *_of_fields(results.suite)]
    return {each.title: each for each in pictures if each.score in results.score_names}


def _of_fields(suite: Suite) -> list[Picture]:
    expected = {
        case.id: fields_of(objects[0], suite.fields)
        for case in suite.cases
        if (objects := reference_objects(case))
    }
    counts = Counter(name for names in expected.values() for name in names)
    rows = tuple(name for name, _ in counts.most_common(MAX_FIELDS))

    def by_field(case: Case, score: Score) -> list[Point]:
        """A reply with no valid object has no parts, and gets every field wrong."""
        if not score.parts:
            return [(name, "", score.value) for name in expected.get(case.id, ())]
        parts = [(field_of(path), agrees) for path, agrees in score.parts]
        extra = any(name not in counts and not agrees for name, agrees in parts)
        return [*((name, "", agrees) for name, agrees in parts if name in rows), (NO_EXTRA, "", not extra)]

    meaning = "How often each field agreed. A reply with no valid object gets all of them wrong."
    return [Picture("Fields", meaning, Fields.name, (*rows, NO_EXTRA), (), by_field)] if rows else []


def tiles_of(results: Results, picture: Picture) -> Tiles:
    scores = results.scores_with_parts(picture.score)
    tiles: Tiles = {summary.cell: defaultdict(Tile) for summary in results.cells}
    columns = results.trials[["id", "model", "architecture", "case_id", "cause"]]
    for id, model, architecture, case_id, cause in columns.itertuples(index=False):
        if id not in scores:
            continue
        placed = defaultdict(list)
        for row, column, value in picture.points(results.cases[case_id], scores[id]):
            placed[row, column].append(value)
        for place, values in placed.items():
            tile = tiles[model, architecture][place]
            known = [value for value in values if value is not None]
            if known:
                tile.values.setdefault(results.copies.get(case_id, case_id), []).append(fmean(known))
            if cause in picture.causes:
                tile.counts[cause] += 1
            elif not known:
                tile.counts["missing"] += 1
    return tiles


def picture_html(results: Results, title: str, linked: bool = True) -> str:
    picture = pictures_of(results)[title]
    return render(
        "picture.html",
        picture=picture,
        tiles=tiles_of(results, picture),
        names=names_in(results),
        colours=colours,
        link=lambda cell: trials_address(results, cell, by=picture.score) if linked else "",
    )


def picture_rows(results: Results, picture: Picture) -> list[dict[str, str]]:
    names = names_in(results)
    if not picture.columns:
        cells = tiles_of(results, picture)
        return [
            {"": row} | {names(cell): _words(cells[cell].get((row, ""))) for cell in cells}
            for row in picture.rows
        ]
    return [
        {"Cell": names(cell), "": row, **{name: _words(tiles.get((row, name))) for name in picture.columns}}
        for cell, tiles in tiles_of(results, picture).items()
        for row in picture.rows
        if any((row, name) in tiles for name in picture.columns)
    ]


def pictures_json(results: Results) -> dict[str, list[dict[str, Any]]]:
    return {
        title: [
            {**fields_of_cell(cell), "row": row, "column": column, **interval_json(tile.interval)}
            | {"questions": len(tile.values), "counts": dict(tile.counts)}
            for cell, tiles in tiles_of(results, picture).items()
            for row in picture.rows
            for column in picture.columns or [""]
            if (tile := tiles.get((row, column)))
        ]
        for title, picture in pictures_of(results).items()
    }


def _words(tile: Tile | None) -> str:
    if not tile:
        return UNKNOWN
    scored = f"{with_interval(tile.interval)} over {counted(len(tile.values), 'question')}"
    return ", ".join([scored, *tile.notes] if tile.values else tile.notes)
