"""A judge picks the better of two cells' answers to each question, asked in both orders."""

import asyncio

from bakeoff.evals.analysis.side_by_side import SideBySide, pairs_of
from bakeoff.evals.jobs.batch import run_each
from bakeoff.evals.jobs.job import Job, Stopped
from bakeoff.evals.jobs.judging import judge_paid_by, verdict_of
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.scoring.judge import ask_judge, judging
from bakeoff.evals.scoring.preference import first_is_better
from bakeoff.evals.storage.store import Store
from bakeoff.evals.storage.verdicts import Verdicts

AT_ONCE = 8


async def judge_side_by_side(job: Job, store: Store, asked: SideBySide) -> None:
    """Each verdict is stored as it comes. One that the judge fails to give is asked for the next time."""
    verdicts = Verdicts(store.database)
    pairs = await asyncio.to_thread(pairs_of, store, asked, files=True)
    needed = {asked.key(pair, *order): (pair, order) for pair in pairs for order in pair.orders}
    known = verdicts.recall(needed)
    left = [key for key in needed if key not in known]
    if not left:
        return
    judge = await judge_paid_by(job, store, store.get(asked.a[0]), asked.judge)
    failures: list[str] = []
    done = 0

    async def ask(key: str) -> str:
        nonlocal done
        pair, order = needed[key]
        words = first_is_better(pair.case, pair.instructions, *order, asked.standard)
        verdict = await verdict_of(ask_judge(judge, *words), judging(pair.case, ""))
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
