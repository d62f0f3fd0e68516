"""Opening Results on 10,000 and 100,000 trials, exporting them, and `bakeoff --help`.

The trials are one real scripted trial, trace and all, copied with seeded random scores and times. Opening
is timed from the request to the last element, in a running app that has not seen the experiment before.
"""

import asyncio
import random
import subprocess
import time
from dataclasses import replace
from itertools import product

import psutil
from harness import BAKEOFF, finish, scratch
from session import Session

from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.storage.store import Store
from support.app import App
from support.island import competent, write_files
from support.server import Server

MODELS, ARCHITECTURES, REPLICATES = (
    [f"openai:m{n}" for n in range(5)],
    ["react", "chain", "self_rag", "corrective_rag"],
    5,
)


def fill(store, template, count):
    ids, chooser = [f"q{n}" for n in range(count // 100)], random.Random(0)
    suite = Suite(name="large", cases=[Case(id=id, question=f"Question {id}?", answers=["a"]) for id in ids])
    plan = make_plan(suite="large", models=MODELS, architectures=ARCHITECTURES, replicates=REPLICATES)
    experiment = store.create(str(count), suite, ids, plan=plan, provenance=Provenance(), total=count)

    def trials():
        for model, architecture, id, replicate in product(
            MODELS, ARCHITECTURES, ids, range(1, REPLICATES + 1)
        ):
            scores = {
                name: replace(score, value=float(chooser.random() < 0.7))
                for name, score in template.scores.items()
            }
            where = {"model": model, "architecture": architecture, "case_id": id, "replicate": replicate}
            yield replace(template, **where, scores=scores, latency_s=chooser.random())

    store.trials.add(experiment.id, trials())
    store.update(experiment.id, state="done")
    return experiment.id


async def open_results(app, ids):
    session, seconds = await Session().open(app.url), []
    for id in ids:
        seconds.append(await session.visit("results", f"experiment={id}"))
        assert "highest answer score" in session.text or id == ids[0]
    return seconds[1:]


def peak_mb(*arguments):
    process, peak = psutil.Popen([BAKEOFF, *arguments]), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    return peak / 2**20


def help_seconds():
    began = time.perf_counter()
    subprocess.run([BAKEOFF, "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    with scratch(Server(competent).url) as home:
        grid = ["--suite", write_files(home / "island"), "--model", "openai:good", "--arch", "corrective_rag"]
        subprocess.run([BAKEOFF, "run", *grid, "--name", "seed"], check=True, capture_output=True)
        store = Store()
        template = next(
            each.trial for each in store.trials.each(store.named("seed").id) if each.trial.case_id == "q1"
        )
        ids = [store.named("seed").id, fill(store, template, 10_000), fill(store, template, 100_000)]
        app = App([BAKEOFF, "ui", "--port"], home / "log")
        try:
            small, large = asyncio.run(open_results(app, ids))
        finally:
            app.close()
        memory = [peak_mb("export", name, "-o", "out.csv") for name in ("10000", "100000")]
    quickest = sorted(help_seconds() for _ in range(5))[2]
    print(
        f"Results: {small:.2f} s and {large:.2f} s; "
        f"export: {memory[0]:.0f} MB and {memory[1]:.0f} MB; --help: {quickest:.2f} s"
    )
    finish(
        {
            "10,000 trials open in under 1 s": small < 1,
            "100,000 trials open in under 3 s": large < 3,
            "export streams": memory[1] < 1.2 * memory[0],
            "--help takes under 0.3 s": quickest < 0.3,
        }
    )
