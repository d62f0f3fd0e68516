"""Run an answer scorer over labelled answers."""

import asyncio
from collections.abc import Sequence
from itertools import count

from bakeoff.agents.runtime.context import TrialContext, together
from bakeoff.evals.analysis.calibration import Labelled
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.preflight import require_models
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import JudgedAnswer, MatchedAnswer
from bakeoff.evals.scoring.judge import open_judge

AT_ONCE = 8


async def score_labels(job: Job, labels: Sequence[Labelled], judge: str | None) -> list[Score]:
    scorer: JudgedAnswer | MatchedAnswer = MatchedAnswer()
    if judge:
        await require_models([judge], job.resources.credentials)
        scorer = JudgedAnswer(await open_judge(judge, job.resources))
    limit = asyncio.Semaphore(AT_ONCE)
    done = count(1)

    async def score(label: Labelled) -> Score:
        async with limit:
            with TrialContext().active() as context:
                found = await scorer.score(label.case, Trial("", "", label.case.id, 1, answer=label.answer))
        if context.outage and context.outage.fatal:
            raise context.outage
        job.report("Scoring", next(done) / len(labels))
        return found

    return await together(map(score, labels))
