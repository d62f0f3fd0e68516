"""Importing and scoring 1,000 and 10,000 logged answers, by the reference match and by a scripted judge.

Times are this process's CPU seconds, the judge's server included, so neither start-up nor other work counts.
The judge is refused halfway through the larger log, and the same scoring is then asked for again.
"""

import json
import os
import re
import time
from functools import partial
from pathlib import Path

from harness import finish, scratch

from bakeoff.agents.models.resources import Shared
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.exchange.logs.reading import Importing, import_file
from bakeoff.evals.jobs import loop
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.rescoring import Rescoring, rescore
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.storage.store import Store
from support.logs import model_run, run, write_lines
from support.server import Raw, Server

SMALL = 1000
LARGE = 10_000
# "About ten times"
MOST = 13


def table(count):
    rows = "".join(f"How many ride ferry {n}?,It carries {n + n % 2} people.,{n}\n" for n in range(count))
    Path("log.csv").write_text(f"question,answer,reference\n{rows}")
    return Path("log.csv")


def traces(count):
    runs = []
    for n in range(count):
        answer = f"It carries {n} people."
        runs.append(
            run(
                f"r{n}",
                None,
                "chain",
                "desk",
                {"question": f"Ferry {n}?"},
                {"answer": answer},
                0,
                trace_id=f"r{n}",
            )
        )
        runs.append(model_run(f"m{n}", f"r{n}", "big", answer, 0, trace_id=f"r{n}"))
    return Path(write_lines("log.jsonl", runs))


class Judge:
    def __init__(self):
        self.judged = []
        self.refuses_after = None

    def __call__(self, request):
        if self.refuses_after and len(self.judged) >= self.refuses_after:
            return Raw(401)
        self.judged.append(int(re.search(r"Ferry (\d+)", request.text)[1]))
        return json.dumps({"reason": "Read it.", "score": "yes"})


def score(store, name, rescoring):
    job = ExperimentJob(store, store.named(name).id, find_credentials(), Shared(store.home))
    return loop.run(job.run(partial(rescore, rescoring=rescoring)))


def timed(store, file, rescoring, name, fails_at=None):
    judge.judged.clear()
    began = time.process_time()
    experiment = import_file(store, file, Importing(name)).experiment
    imported = time.process_time()
    if fails_at:
        judge.refuses_after = fails_at
        score(store, name, rescoring)
        kept = len(store.trials.unaided(experiment.id, "kind"))
        targets[f"a judge that fails after {len(judge.judged):,} verdicts leaves {kept:,}"] = (
            fails_at <= kept == len(judge.judged) < experiment.done
        )
        judge.refuses_after = None
    assert score(store, name, rescoring) is None
    results = Results(store, store.named(name))
    decide(results)
    ended = time.process_time()
    assert results.cells[0].cases == experiment.done
    print(f"{name}: import {imported - began:.1f} s, score and verdict {ended - imported:.1f} s", flush=True)
    return ended - began


judge = Judge()
server = Server(judge)
targets = {}
with scratch(server.url):
    os.environ["OPENAI_API_KEY"] = "scripted-judge"
    store = Store()
    for label, write, rescoring in (
        ("a table, by the match", table, Rescoring("match")),
        ("LangSmith runs, by a rubric", traces, Rescoring("openai:judge", rubrics={"kind": "It is kind."})),
    ):
        timed(store, write(20), rescoring, f"{label}, to warm up")
        small = timed(store, write(SMALL), rescoring, f"{label}, {SMALL}")
        large = timed(store, write(LARGE), rescoring, f"{label}, {LARGE}", rescoring.rubrics and LARGE // 2)
        targets[f"{label}: {large / small:.1f} times as long"] = large / small <= MOST
    targets[f"{len(judge.judged):,} verdicts were paid for"] = sorted(judge.judged) == list(range(LARGE))
server.close()
finish(targets)
