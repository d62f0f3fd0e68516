"""What an improvement found, in words, as marked differences, as JSON and as a column to run."""

import re
from difflib import SequenceMatcher
from typing import Any, Literal

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.analysis.results import CellSummary
from bakeoff.evals.jobs.improving.method import candidates_wanted
from bakeoff.evals.records.cell import Variant
from bakeoff.evals.records.improvement import Comparison, Improvement, Spending
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import dollars

Change = Literal["same", "removed", "added"]


def headline(improvement: Improvement) -> str:
    if not improvement.finished:
        return "Not finished."
    found = improvement.comparison
    if not found:
        return "Nothing could be compared."
    size = _size(improvement.request.score, found)
    if found.gain_confirmed and improvement.losses:
        return f"The new text gains {size}, but is worse on {' and '.join(improvement.losses)}."
    if found.gain_confirmed:
        return f"The new text is better: {size}."
    return f"No gain confirmed{'; the new text is worse' if found.high < 0 else ''}: {size}."


def _size(score: str, found: Comparison) -> str:
    return f"{found.gain:+.2f} on {score} (95% interval {found.low:+.2f} to {found.high:+.2f})"


def sentences(improvement: Improvement) -> list[str]:
    said = []
    if found := improvement.comparison:
        said.append(
            f"On {counted(found.questions, 'question')} that neither the teacher nor the race saw, "
            f"the original scored {found.original:.2f} and the new text {found.candidate:.2f}."
        )
        if found.missing:
            said.append(f"{counted(found.missing, 'other question')} lacked a score for one text or both.")
        if found.gain > 0 and not found.gain_confirmed:
            said.append("A difference of that size could be chance. More questions would tell.")
    elif improvement.finished:
        said.append("No held-out question has a score for both texts.")
    said += [f"The new text loses: {_size(*loss)}." for loss in improvement.losses.items()]
    if (room := candidates_wanted(improvement)) < improvement.request.candidates:
        said.append(
            f"The trials allowed can race only {room} of {improvement.request.candidates} candidates."
        )
    if tries := improvement.earlier_tries:
        said.append(
            f"This is try {tries + 1} on these held-out questions. Each try is another chance of a false gain."
        )
    teaching, racing, comparing = improvement.stages
    said.append(
        f"The teacher gave {counted(len(improvement.candidates), 'candidate')} in {counted(teaching.count, 'call')}. "
        f"The race took {counted(racing.count, 'trial')} and the comparison {comparing.count:,}, "
        f"of the {improvement.request.max_trials:,} allowed."
    )
    cost = _cost(*improvement.stages)
    parts = f": the teacher {_cost(teaching)}, the race {_cost(racing)} and the comparison {_cost(comparing)}"
    return [*said, f"The cost was {cost}{parts if improvement.spent_usd else ''}."]


def likely_cost(cell: CellSummary, trials: int) -> str:
    """Say what an improvement's trials would cost. Empty if they are free."""
    agent = cell.cost_usd
    judge = cell.per_trial["judge_cost_usd"]
    if agent is None or judge is None:
        return "The cost of this cell's trials is unknown."
    usd = (agent + judge) * trials
    return (
        f"{trials:,} trials like this cell's would cost about {dollars(usd)}, and the teacher is extra."
        if usd
        else ""
    )


def _cost(*stages: Spending) -> str:
    usd = sum(stage.usd for stage in stages)
    if not any(stage.unknown for stage in stages):
        return dollars(usd)
    return f"at least {dollars(usd)}" if usd else "unknown"


def differences(old: str, new: str) -> list[tuple[Change, str]]:
    """Compare two texts word by word, as parts that are the same, removed or added."""
    before = re.findall(r"\S+\s*|\s+", old)
    after = re.findall(r"\S+\s*|\s+", new)
    parts: list[tuple[Change, str]] = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        parts.append(("same" if tag == "equal" else "removed", "".join(before[start:end])))
        if tag != "equal":
            parts.append(("added", "".join(after[new_start:new_end])))
    return [(change, text) for change, text in parts if text]


def new_column(improvement: Improvement) -> tuple[str, Variant]:
    """A label and a variant with the best candidate's text."""
    text = improvement.best_text
    if text is None or not improvement.finished:
        raise InputError("There is no new text to save: the improvement has not finished.")
    variant = improvement.variant_with(text)
    name = re.split(r"[:/]", variant.architecture.rstrip("/"))[-1]
    return f"{name} with new {improvement.request.prompt} {fingerprint(variant.model_dump())[:4]}", variant


def as_json(improvement: Improvement) -> dict[str, Any]:
    found = improvement.comparison
    unknown = any(stage.unknown for stage in improvement.stages)
    return {
        **improvement.request.model_dump(mode="json", exclude={"experiment_id", "candidates"}),
        "finished": improvement.finished,
        "headline": headline(improvement),
        "gain_shown": bool(found and found.gain_confirmed),
        "comparison": found and found.model_dump(),
        "losses": {score: loss.model_dump() for score, loss in improvement.losses.items()},
        "earlier_tries": improvement.earlier_tries,
        "original": improvement.original,
        "best": improvement.best_text,
        "candidates": improvement.candidates,
        "trials": improvement.racing.count + improvement.comparing.count,
        "cost_usd": None if unknown else improvement.spent_usd,
    }
