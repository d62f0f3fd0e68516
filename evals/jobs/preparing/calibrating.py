"""Run an answer scorer over labelled answers."""

from collections.abc import Sequence

from bakeoff.agents.runtime.context import TrialContext
from bakeoff.evals.analysis.calibration import Labelled
from bakeoff.evals.jobs.batch import run_each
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
    scores: dict[int, Score] = {}

    async def score(place: int) -> str:
        case, answer = labels[place].case, labels[place].answer
        with TrialContext().active() as context:
            found = scores[place] = await scorer.score(case, Trial("", "", case.id, 1, answer=answer))
        context.raise_if_fatal()
        job.report("Scoring", len(scores) / len(labels))
        return found.reason if judge and found.value is None else ""

    await run_each(range(len(labels)), score, "verdicts", judge or "", AT_ONCE)
    return [scores[place] for place in sorted(scores)]
