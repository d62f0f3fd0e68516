"""Try a rubric on a few stored answers. No score is stored."""

import asyncio
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.jobs.batch import run_each
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.judging import judge_paid_by, verdict_of
from bakeoff.evals.records.rubric import PREVIEWED, Rubric
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.scoring.judge import judging
from bakeoff.evals.scoring.rubric import RubricScorer
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type


def answers_for(store: Store, id: str, suite: Suite, rubric: Rubric) -> dict[str, list[int]]:
    """By question, the trials that the judge would be asked about."""
    reference_of = find_task_type(suite.kind).reference
    found: dict[str, list[int]] = {
        case.id: [] for case in suite.cases if not rubric.reference or reference_of(case)
    }
    columns = ["model", "architecture", "id", "case_id", "status = 'ok' AND answer != ''"]
    for *_, trial_id, case_id, answered in sorted(store.trials.rows(id, columns)):
        if answered and case_id in found:
            found[case_id].append(trial_id)
    return {case_id: trials for case_id, trials in found.items() if trials}


async def preview_rubric(job: Job, store: Store, id: str, judge: str, rubric: Rubric) -> list[dict[str, Any]]:
    """The same answers each time, so that an edit's effect shows: other questions, from across the cells."""
    experiment = store.get(id)
    suite = await asyncio.to_thread(store.suite, experiment, documents=True)
    cases = {case.id: case for case in suite.cases}
    by_case = list((await asyncio.to_thread(answers_for, store, id, suite, rubric)).values())[:PREVIEWED]
    if not by_case:
        raise InputError(f"There is no answer{' with a reference' if rubric.reference else ''} to try it on.")
    chosen = [trials[place * len(trials) // len(by_case)] for place, trials in enumerate(by_case)]
    model = await judge_paid_by(job, store, experiment, judge)
    kind = find_task_type(suite.kind)
    scorer = RubricScorer(model, "preview", rubric, kind.reference)
    shown: dict[int, dict[str, Any]] = {}

    async def judge_one(trial_id: int) -> None:
        trial = kind.as_judged(store.trials.get(trial_id).trial)
        case = cases[trial.case_id]
        if score := await verdict_of(scorer.score(case, trial), judging(case, suite.instructions)):
            shown[trial_id] = {"question": case.question, "answer": trial.answer, "score": score}
            job.report("Trying the rubric", len(shown) / len(chosen))

    await run_each(chosen, judge_one, "verdicts", model.label, PREVIEWED)
    return [shown[trial_id] for trial_id in chosen]
