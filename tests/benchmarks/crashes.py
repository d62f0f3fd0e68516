"""Twenty `kill -9`s at seeded random moments, of the worker or the app, then two processes resuming at once."""

import asyncio
import random
import subprocess
import time
from collections import Counter

from harness import BAKEOFF, finish, scratch
from session import Session

from bakeoff.evals.jobs.experiments import create_experiment
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import load_suite
from support.app import App, wait_for
from support.island import competent
from support.server import Server

KILLS = 20


async def page_of(app, id):
    session = await Session().open(app.url)
    await session.visit("", f"experiment={id}")
    return session


async def main(home, server):
    store, chooser, said = Store(), random.Random(0), Counter()
    plan = make_plan(
        suite="workshop",
        models=["openai:good"],
        architectures=["corrective_rag@retriever=bm25"],
        replicates=16,
    )
    experiment = create_experiment(store, plan, load_suite("workshop"), find_credentials(), "it")
    id, kept, app = experiment.id, set(), App([BAKEOFF, "ui", "--port"], home / "log")
    try:
        session = await page_of(app, id)
        for victim in chooser.sample(["worker", "app"] * (KILLS // 2), KILLS):
            await session.press("Resume")
            wait_for(lambda: store.get(id).done > len(kept))
            await asyncio.sleep(chooser.random())
            # Each row keeps its id only if its trial is never run again.
            kept.update(store.trials.rows(id, ["id", "case_id", "replicate"]))
            (app.worker if victim == "worker" else app.process).kill()
            wait_for(lambda: not store.get(id).running)
            if victim == "app":
                app.process.wait()
                app = App([BAKEOFF, "ui", "--port"], home / "log")
            session = await page_of(app, id)
            said[victim] += (
                f"{'Interrupted' if victim == 'worker' else 'Stopped'} after {store.get(id).done:,} of"
                in session.text
            )
    finally:
        app.close()
    return store, id, kept, said


if __name__ == "__main__":
    server = Server(competent)
    server.delay = 0.1
    with scratch(server.url) as home:
        store, id, kept, said = asyncio.run(main(home, server))
        time.sleep(0.5)
        before = store.get(id).done
        racers = [
            subprocess.Popen([BAKEOFF, "resume", "it"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            for _ in range(2)
        ]
        exits = sorted(racer.wait() for racer in racers)
        rows, final = set(store.trials.rows(id, ["id", "case_id", "replicate"])), store.get(id)
        print(
            f"{before} of {final.total} trials done across the kills; "
            f"the page explained {dict(said)}; racers exited {exits}"
        )
        finish(
            {
                "no finished trial lost or rerun": kept <= rows,
                "every trial stored once": len({row[1:] for row in rows})
                == len(rows)
                == final.done
                == final.total,
                "the page said what happened each time": said.total() == KILLS,
                "one of two resumes ran": exits == [0, 1],
                "the store is sound": store.database.read("PRAGMA integrity_check").fetchone() == ("ok",),
            }
        )
