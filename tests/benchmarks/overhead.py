"""Bakeoff's cost a trial beside a bare loop, pydantic-evals and Inspect, each in a process of its own.

All run the same corrective_rag graph and tools, on 68 questions x 3 replicates at concurrency 32,
against a server that answers after a fixed delay. Imports and a warm-up run are left out for all.
Each peer runs on the stock client, and as NAME+tuned on Bakeoff's.
The runners take turns, since a shared machine's speed drifts, and medians are reported.
Run it with `uv run --with inspect-ai --with pydantic-evals`.
"""

import argparse
import asyncio
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import nullcontext
from typing import NamedTuple

from harness import finish, scratch

QUESTIONS = 68
REPLICATES = 3
CONCURRENCY = 32
SEED = 0
TRIALS = QUESTIONS * REPLICATES
# Grading, then generating.
CALLS_IN_A_ROW = 2
PEERS = ["bare_loop", "pydantic_evals", "inspect"]
RUNNERS = [*PEERS, *(f"{peer}+tuned" for peer in PEERS), "bakeoff"]
ITSELF = [sys.executable, __file__]
call_times = []


class Turn(NamedTuple):
    wall_over_ideal: float
    cpu_ms: float
    call_ms: float

    def __str__(self):
        return "wall/ideal {:5.2f}  CPU {:5.1f} ms a trial  call {:4.0f} ms".format(*self)


async def serve(delay):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": '{"score": "yes"}'},
    }
    body = json.dumps(
        {
            "id": "c",
            "object": "chat.completion",
            "created": 0,
            "model": "m",
            "choices": [choice],
            "usage": usage,
        }
    )
    reply = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()

    async def talk(reader, writer):
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                await reader.readexactly(int(head.partition(b"content-length:")[2].partition(b"\r")[0] or 0))
                await asyncio.sleep(delay)
                writer.write(reply)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(talk, "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


async def plain_graph(tuned, name="m"):
    """The graph on a stock ChatOpenAI, as a user of the other tools would have it, or on Bakeoff's client."""
    from langchain_openai import ChatOpenAI

    from bakeoff.agents.architectures import corrective_rag
    from bakeoff.agents.models.resources import Resources, Shared
    from bakeoff.agents.tools.rag.passages import Retrieval
    from bakeoff.agents.tools.rag.retrieval import Retriever
    from bakeoff.agents.tools.rag.toolbox import RagTools
    from bakeoff.evals.records.locations import home
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.records.suite import sample
    from bakeoff.evals.suites.loading import load_suite

    resources = Resources(Shared(home()), find_credentials())
    if tuned:
        model = (await resources.model(f"openai:{name}")).connection.client
    else:
        model = ChatOpenAI(model=name, api_key="none")

    class Timed(type(model)):
        async def _agenerate(self, messages, stop=None, run_manager=None, reply_schema=None, **arguments):
            arguments.pop("reply_words", None)  # only a local engine can be held to words
            if reply_schema:
                schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": reply_schema}}
                arguments["extra_body"] = {"response_format": schema}
            began = time.perf_counter()
            result = await super()._agenerate(messages, stop, run_manager, **arguments)
            call_times.append(time.perf_counter() - began)
            return result

    model.__class__ = Timed
    suite = load_suite("workshop")
    retriever = await Retriever.open(suite.corpus, Retrieval(retriever="bm25"), resources)
    graph = corrective_rag.build(model, RagTools(model, retriever, retriever.search, "none_relevant", ""))

    async def ask(question):
        return (await graph.ainvoke({"question": question}))["answer"]

    return ask, [case.question for case in sample(suite.cases, QUESTIONS, SEED)]


def bare_loop(tuned):
    loop, limit = asyncio.new_event_loop(), asyncio.Semaphore(CONCURRENCY)
    ask, questions = loop.run_until_complete(plain_graph(tuned))

    async def trial(question):
        async with limit:
            return await ask(question)

    async def run(replicates):
        await asyncio.gather(*map(trial, questions * replicates))

    return lambda replicates: loop.run_until_complete(run(replicates))


def pydantic_evals(tuned):
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    loop = asyncio.new_event_loop()
    ask, questions = loop.run_until_complete(plain_graph(tuned))

    def run(replicates):
        cases = [Case(inputs=question, expected_output="") for question in questions * replicates]
        dataset = Dataset(name="workshop", cases=cases, evaluators=[EqualsExpected()])
        report = loop.run_until_complete(dataset.evaluate(ask, max_concurrency=CONCURRENCY, progress=False))
        assert not report.failures

    return run


def inspect(tuned):
    import inspect_ai
    from inspect_ai.agent import agent_bridge
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes
    from inspect_ai.solver import solver

    os.environ.update(LOCAL_API_KEY="none", LOCAL_BASE_URL=os.environ["OPENAI_BASE_URL"])
    # The bridge is how Inspect traces a LangChain agent's calls, but it makes them with Inspect's own client.
    bridge = nullcontext if tuned else agent_bridge

    # Each run has an event loop of its own, and a client's connections belong to one.
    graphs = [asyncio.run(plain_graph(tuned, "m" if tuned else "inspect")) for _ in range(2)]

    @solver
    def graph(ask):
        async def solve(state, generate):
            async with bridge():
                state.output.completion = await ask(state.input_text)
            return state

        return solve

    def run(replicates):
        ask, questions = graphs.pop()
        samples = [Sample(question, target="x") for question in questions]
        task = inspect_ai.Task(samples, solver=graph(ask), scorer=includes())
        limits = {"max_samples": CONCURRENCY, "max_connections": 3 * CONCURRENCY}
        (log,) = inspect_ai.eval(
            task, model="openai-api/local/m", epochs=replicates, display="none", **limits
        )
        assert log.status == "success", log.error

    return run


def bakeoff():
    from bakeoff.agents.models.resources import Shared
    from bakeoff.evals.jobs import loop
    from bakeoff.evals.jobs.experiment_job import ExperimentJob
    from bakeoff.evals.jobs.experiments import create_experiment
    from bakeoff.evals.jobs.grid import run_trials
    from bakeoff.evals.records.plan import make_plan
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.storage.store import Store
    from bakeoff.evals.suites.loading import load_suite

    store, suite, ids = Store(), load_suite("workshop"), []
    settings = {
        "models": ["openai:gpt-4o"],
        "architectures": ["corrective_rag@retriever=bm25"],
        "limit": QUESTIONS,
        "seed": SEED,
    }
    for replicates in (1, REPLICATES):
        plan = make_plan(suite="workshop", replicates=replicates, concurrency=CONCURRENCY, **settings)
        ids.append(create_experiment(store, plan, suite, find_credentials()).id)
    waiting = iter(ids)

    def run(replicates):
        assert (
            loop.run(
                ExperimentJob(store, next(waiting), find_credentials(), Shared(store.home)).run(run_trials)
            )
            is None
        )

    def traced():
        trials = [each.trial for each in store.trials.each(ids[1])]
        assert [trial.status for trial in trials] == ["ok"] * TRIALS
        return [span.duration_s for trial in trials for span in trial.spans if span.kind == "model"]

    run.traced = traced
    return run


def measure(runner):
    name, _, tuned = runner.partition("+")
    run = bakeoff() if name == "bakeoff" else globals()[name](bool(tuned))
    run(1)
    call_times.clear()
    began = time.perf_counter()
    cpu_before = time.process_time()
    run(REPLICATES)
    wall = time.perf_counter() - began
    cpu = time.process_time() - cpu_before
    calls = run.traced() if name == "bakeoff" else call_times
    print(json.dumps([wall, cpu, statistics.median(calls), len(calls)]), flush=True)
    # The peers leave their clients open, and Python would complain of each on its way out.
    os._exit(0)


def compare(delay, runners, turns):
    """Each runner's medians."""
    ideal = math.ceil(TRIALS / CONCURRENCY) * CALLS_IN_A_ROW * delay
    taken = {runner: [] for runner in runners}
    calls_made = set()
    model = f"{1000 * delay:.0f} ms model"
    server = subprocess.Popen([*ITSELF, "--serve", str(delay)], stdout=subprocess.PIPE, text=True)
    try:
        with scratch(f"http://127.0.0.1:{server.stdout.readline().strip()}"):
            for number, runner in itertools.product(range(1, turns + 1), runners):
                wall, cpu, call, calls = json.loads(subprocess.check_output([*ITSELF, "--measure", runner]))
                calls_made.add(calls)
                assert len(calls_made) == 1, f"{runner} made {calls} model calls, unlike the others"
                turn = Turn(wall / ideal, 1000 * cpu / TRIALS, 1000 * call)
                taken[runner].append(turn)
                print(f"{model}  turn {number}/{turns}  {runner:20} {turn}", flush=True)
    finally:
        server.kill()
    medians = {}
    for runner, each in taken.items():
        medians[runner] = Turn(*map(statistics.median, zip(*each, strict=True)))
        cpu = [turn.cpu_ms for turn in each]
        print(f"{model}  median    {runner:20} {medians[runner]}  (CPU {min(cpu):.1f} to {max(cpu):.1f})")
    return medians


def check_targets(turns):
    fast = compare(0.1, RUNNERS, turns)
    ours = fast["bakeoff"]
    slow = compare(0.5, ["bakeoff"], turns)["bakeoff"]
    peer = fast["pydantic_evals"]
    same_client = fast["pydantic_evals+tuned"]
    finish(
        {
            "wall time no more than pydantic-evals'": ours.wall_over_ideal <= peer.wall_over_ideal,
            "CPU no more than pydantic-evals'": ours.cpu_ms <= peer.cpu_ms,
            "CPU no more than pydantic-evals' on the same client": ours.cpu_ms <= same_client.cpu_ms,
            "CPU at most a quarter of Inspect's": ours.cpu_ms <= fast["inspect"].cpu_ms / 4,
            "CPU at most three quarters of the bare loop's": ours.cpu_ms <= 0.75 * fast["bare_loop"].cpu_ms,
            "500 ms model: wall time within 1.2 x ideal": slow.wall_over_ideal <= 1.2,
            "500 ms model: median call traced within 5%": slow.call_ms <= 525,
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=5, help="how often each runner is measured")
    parser.add_argument("--only", nargs="+", choices=RUNNERS, help="measure these, and check no target")
    parser.add_argument("--delay", type=float, default=0.1, help="with --only, the model's delay in seconds")
    parser.add_argument("--serve", type=float, help=argparse.SUPPRESS)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve is not None:
        asyncio.run(serve(options.serve))
    elif options.measure:
        measure(options.measure)
    elif options.only:
        compare(options.delay, options.only, options.turns)
    else:
        check_targets(options.turns)
