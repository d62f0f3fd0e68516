"""Try a rubric, or compare answers side by side. No score changes, and the experiment pays within its cap."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.side_by_side import SideBySide, pairs_of
from bakeoff.evals.jobs.batch import run_each
from bakeoff.evals.jobs.job import Job, Stopped
from bakeoff.evals.jobs.ledger import Account
from bakeoff.evals.jobs.preflight import check_prices, require_models
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.rubric import PREVIEWED, Rubric
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Score
from bakeoff.evals.scoring.judge import ask_judge, judging, open_judge
from bakeoff.evals.scoring.preference import first_is_better
from bakeoff.evals.scoring.rubric import RubricScorer
from bakeoff.evals.storage.reusable import Verdicts
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type

S = TypeVar("S", bound=Score | None)

AT_ONCE = 8


async def _judge_paid_by(job: Job, store: Store, experiment: Experiment, judge: str) -> ChatModel:
    judge = ModelRef.parse(judge)
    if plan := experiment.scoring_plan:
        check_prices(plan, [judge])
    await require_models([judge], job.resources.credentials)
    job.charge_to(store, Account.of(experiment.id, plan))
    return await open_judge(judge, job.resources)


async def _verdict_of(asking: Awaitable[S], context: TrialContext) -> S:
    """Await a verdict. A failure that every later call would meet is raised, not returned as a missing score."""
    with context.active():
        score = await asking
    context.raise_if_fatal()
    return score


def answers_for(store: Store, id: str, suite: Suite, rubric: Rubric) -> dict[str, list[int]]:
    """The ids of the trials that a rubric's judge would be asked about, by question."""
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
    """Score a few answers from across the cells. They are the same each time, so that an edit's effect shows."""
    experiment = store.get(id)
    suite = await asyncio.to_thread(store.suite, experiment, documents=True)
    cases = {case.id: case for case in suite.cases}
    by_case = list((await asyncio.to_thread(answers_for, store, id, suite, rubric)).values())[:PREVIEWED]
    if not by_case:
        raise InputError(f"There is no answer{' with a reference' if rubric.reference else ''} to try it on.")
    chosen = [trials[place * len(trials) // len(by_case)] for place, trials in enumerate(by_case)]
    model = await _judge_paid_by(job, store, experiment, judge)
    kind = find_task_type(suite.kind)
    scorer = RubricScorer(model, "preview", rubric, kind.reference)
    shown: dict[int, dict[str, Any]] = {}

    async def judge_one(trial_id: int) -> None:
        trial = kind.as_judged(store.trials.get(trial_id).trial)
        case = cases[trial.case_id]
        if score := await _verdict_of(scorer.score(case, trial), judging(case, kind.instructions(suite))):
            shown[trial_id] = {"question": case.question, "answer": trial.answer, "score": score}
            job.report("Trying the rubric", len(shown) / len(chosen))

    await run_each(chosen, judge_one, "verdicts", model.label, PREVIEWED)
    return [shown[trial_id] for trial_id in chosen]


async def judge_side_by_side(job: Job, store: Store, asked: SideBySide) -> None:
    """Have a judge pick the better of two cells' answers to each question, asked in both orders.

    Each verdict is stored as it comes. One that the judge fails to give is asked for the next time.
    """
    verdicts = Verdicts(store.database)
    pairs = await asyncio.to_thread(pairs_of, store, asked, files=True)
    needed = {asked.key(pair, *order): (pair, order) for pair in pairs for order in pair.orders}
    known = verdicts.recall(needed)
    left = [key for key in needed if key not in known]
    if not left:
        return
    judge = await _judge_paid_by(job, store, store.get(asked.a[0]), asked.judge)
    failures: list[str] = []
    done = 0

    async def ask(key: str) -> str:
        nonlocal done
        pair, order = needed[key]
        words = first_is_better(pair.case, pair.instructions, *order, asked.standard)
        verdict = await _verdict_of(ask_judge(judge, *words), judging(pair.case, ""))
        done += 1
        job.report("Judging side by side", done / len(left))
        if verdict.value is None:
            failures.append(verdict.reason)
            return verdict.reason
        verdicts.keep(asked.a[0], key, verdict)
        return ""

    await run_each(left, ask, "verdicts", judge.label, AT_ONCE)
    if failures:
        raise Stopped(f"{counted(len(failures), 'call')} gave no verdict. The first: {failures[0]}")
