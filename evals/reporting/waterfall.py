"""A trial's spans as nested bars, each of which opens to show what went in and what came out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from bakeoff.agents.runtime.spans import Span
from bakeoff.agents.runtime.values import texts_in
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting.blocks import read
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import Names
from bakeoff.evals.tasks.task_type import TaskType


def waterfall(
    trial: Trial, kind: TaskType | None, key: str, title: str = "Steps", case: Case | None = None
) -> str:
    """A trial's spans as HTML. `key` must differ between the waterfalls of one page."""
    errors = span_errors(trial)
    notes = kind.span_notes(case, trial) if kind and case else {}
    noted = [span for span in trial.spans if span.id in notes]
    return render(
        "waterfall.html",
        trial=trial,
        rows=list(nested(trial.spans)),
        end=max((span.start_s + span.duration_s for span in trial.spans), default=0) or 1,
        errors=errors,
        notes=notes,
        opened=noted[-1] if noted and trial.status == "ok" else first_to_read(trial, kind),
        read=partial(read, kind=kind),
        key=key,
        models=Names((span.name, "") for span in trial.spans if span.kind == "model").models,
        heading=title,
    )


def nested(spans: Sequence[Span]) -> Iterator[tuple[int, Span]]:
    """Each span with its depth, straight after its parent, even where two branches ran at once."""
    known = {span.id for span in spans}
    children = defaultdict(list)
    for span in spans:
        children[span.parent_id if span.parent_id in known else None].append(span)
    waiting = [(0, span) for span in reversed(children[None])]
    while waiting:
        depth, span = waiting.pop()
        yield depth, span
        waiting += [(depth + 1, child) for child in reversed(children[span.id])]


def span_errors(trial: Trial) -> dict[int, str]:
    """Each span's error, by id. That includes a failed query or test, which is returned rather than raised."""
    reported = {error for event in trial.evidence if (error := getattr(event, "error", ""))}
    errors = {}
    for span in trial.spans:
        texts = () if span.kind == "model" or not reported else list(texts_in(span.returned))
        handed_back = (error for error in sorted(reported) if any(error in text for text in texts))
        if error := span.error or next(handed_back, ""):
            errors[span.id] = error
    return errors


def first_to_read(trial: Trial, kind: TaskType | None) -> Span | None:
    """The span to open first: where the trial went wrong, or else where it last asked the model."""
    errors = span_errors(trial)
    # An error passes up through every span around the one that it began in.
    passed_on = {span.parent_id for span in trial.spans if span.id in errors}
    failed = [span for span in trial.spans if span.id in errors and span.id not in passed_on]
    if failed:
        return failed[0 if trial.status == "ok" else -1]
    blamed = kind.blamed_steps.get(trial.cause, ()) if kind else ()
    candidates = [span for span in trial.spans if span.name in blamed]
    candidates = candidates or [span for span in trial.spans if span.kind == "model"] or list(trial.spans)
    return candidates[-1] if candidates else None
