"""Run an answer scorer over labelled answers."""

import asyncio
from collections.abc import Sequence

from bakeoff.agents.models.access import Access
from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.progress import Progress
from bakeoff.evals.analysis.calibration import Labelled
from bakeoff.evals.records.locations import home
from bakeoff.evals.records.trial import Score
from bakeoff.evals.running.preflight import check_models, require
from bakeoff.evals.scoring.answer import score_answer
from bakeoff.evals.scoring.judge import Judge, open_judge

AT_ONCE = 8


async def score_labels(
    labels: Sequence[Labelled], judge_name: str | None, access: Access, progress: Progress
) -> list[Score]:
    if not judge_name:
        return [await score_answer(label.case, label.answer, None) for label in labels]
    require(check_models({judge_name: False}, access))
    resources = Resources(Shared(home()), access, progress=progress)
    limit = asyncio.Semaphore(AT_ONCE)
    done = 0

    async def score(label: Labelled) -> Score:
        nonlocal done
        async with limit:
            found = await score_answer(label.case, label.answer, judge := Judge.using(model))
        if judge.fatal_error:
            raise judge.fatal_error
        done += 1
        progress("Judging", done / len(labels))
        return found

    try:
        model = await open_judge(judge_name, resources)
        return await together(map(score, labels))
    finally:
        await resources.close()
