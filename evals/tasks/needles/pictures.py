"""Length against the number of needles, and against their depth."""

from bakeoff.agents.runtime.errors import OutOfContext, OutOfRoom
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Score
from bakeoff.evals.tasks.needles.recipe import Recipe, needles_of
from bakeoff.evals.tasks.task_type import Picture, Point

_CAUSES = (OutOfContext.cause, OutOfRoom.cause)


def pictures(recipe: Recipe) -> list[Picture]:
    lengths = tuple(map(_length, recipe.lengths))
    # A wrong sum says nothing of where the model looked, so listing is used if the suite has it.
    plainest = recipe.tasks[0]

    def by_count(case: Case, score: Score) -> list[Point]:
        row = _row(case.details["task"], len(case.details["needles"]))
        return [(row, _length(case.details["length"]), score.value)]

    def by_depth(case: Case, score: Score) -> list[Point]:
        if case.details["task"] != plainest:
            return []
        needles = needles_of(case)
        # A trial with no answer has lost no position in particular.
        found = [passed for _, passed in score.parts] or [None] * len(needles)
        return [
            (_depth(needle.depth), _length(case.details["length"]), passed)
            for needle, passed in zip(needles, found, strict=True)
        ]

    counts = tuple(_row(task, count) for task in recipe.tasks for count in recipe.needles)
    depths = tuple(map(_depth, recipe.depths))
    positions = f"How often a needle at each depth was found, in the {plainest} task."
    return [
        Picture(
            "Length and needles", "The share of needles found.", "answer", counts, lengths, by_count, _CAUSES
        ),
        Picture("Positions", positions, "answer", depths, lengths, by_depth, _CAUSES),
    ]


def _length(tokens: int) -> str:
    return f"{tokens:,} tokens"


def _row(task: str, count: int) -> str:
    return f"{task}, {counted(count, 'needle')}"


def _depth(depth: int) -> str:
    return {0: "start", 100: "end"}.get(depth, f"{depth}% in")
