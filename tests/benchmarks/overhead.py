"""Bakeoff's cost a trial beside a bare loop, pydantic-evals and Inspect, each in a process of its own.

All four run the same corrective_rag graph and tools, on 68 questions x 3 replicates at concurrency 32,
against a server that answers after a fixed delay. Imports and a warm-up run are left out for all.
The runners take turns five times, since a shared machine's speed drifts, and medians are reported.
Run it with `uv run --with inspect-ai --with pydantic-evals`.
"""

import asyncio
import json
import math
import statistics
import subprocess
import sys
import time

from harness import finish, scratch

QUESTIONS, REPLICATES, CONCURRENCY, TURNS = 68, 3, 32, 5
TRIALS = QUESTIONS * REPLICATES
# Grading, then generating.
CALLS_IN_A_ROW = 2
call_times = []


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


async def plain_graph(name="m"):
    """The graph on a stock ChatOpenAI, as a user of the other tools would have it."""
    from langchain_openai import ChatOpenAI

    from bakeoff.agents.architectures import corrective_rag
    from bakeoff.agents.models.resources import Resources, Shared
    from bakeoff.agents.tools.rag.passages import Retrieval
    from bakeoff.agents.tools.rag.retrieval import Retriever
    from bakeoff.agents.tools.rag.toolbox import RagTools
    from bakeoff.evals.records.locations import home
    from bakeoff.evals.records.settings import find_access
    from bakeoff.evals.suites.loading import load_suite

    class Timed(ChatOpenAI):
        async def _agenerate(self, messages, stop=None, run_manager=None, reply_schema=None, **arguments):
            if reply_schema:
                schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": reply_schema}}
                arguments["extra_body"] = {"response_format": schema}
            began = time.perf_counter()
            result = await super()._agenerate(messages, stop, run_manager, **arguments)
            call_times.append(time.perf_counter() - began)
            return result

    suite, model = load_suite("workshop"), Timed(model=name, api_key="none")
    retriever = await Retriever.open(
        suite.corpus, Retrieval(retriever="bm25"), Resources(Shared(home()), find_access())
    )
    graph = corrective_rag.build(model, RagTools(model, retriever, retriever.search, "none_relevant", ""))

    async def ask(question):
        return (await graph.ainvoke({"question": question}))["answer"]

    return ask, [case.question for case in suite.cases[:QUESTIONS]]


def bare_loop():
    loop, limit = asyncio.new_event_loop(), asyncio.Semaphore(CONCURRENCY)
    ask, questions = loop.run_until_complete(plain_graph())

    async def trial(question):
        async with limit:
            return await ask(question)

    async def run(replicates):
        await asyncio.gather(*map(trial, questions * replicates))

    return lambda replicates: loop.run_until_complete(run(replicates))


def pydantic_evals():
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    loop = asyncio.new_event_loop()
    ask, questions = loop.run_until_complete(plain_graph())

    def run(replicates):
        cases = [Case(inputs=question, expected_output="") for question in questions * replicates]
        dataset = Dataset(name="workshop", cases=cases, evaluators=[EqualsExpected()])
        report = loop.run_until_complete(dataset.evaluate(ask, max_concurrency=CONCURRENCY, progress=False))
        assert not report.failures

    return run


def inspect():
    import os

    import inspect_ai
    from inspect_ai.agent import agent_bridge
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes
    from inspect_ai.solver import solver

    os.environ.update(LOCAL_API_KEY="none", LOCAL_BASE_URL=os.environ["OPENAI_BASE_URL"])
    # The bridge is how Inspect traces a LangChain agent's calls.
    ask, questions = asyncio.run(plain_graph("inspect"))

    @solver
    def graph():
        async def solve(state, generate):
            async with agent_bridge():
                state.output.completion = await ask(state.input_text)
            return state

        return solve

    def run(replicates):
        task = inspect_ai.Task(
            [Sample(question, target="x") for question in questions], solver=graph(), scorer=includes()
        )
        limits = {"max_samples": CONCURRENCY, "max_connections": 3 * CONCURRENCY}
        (log,) = inspect_ai.eval(
            task, model="openai-api/local/m", epochs=replicates, display="none", **limits
        )
        assert log.status == "success", log.error

    return run


def bakeoff():
    from bakeoff.agents.models.resources import Shared
    from bakeoff.evals.records.plan import make_plan
    from bakeoff.evals.records.settings import find_access
    from bakeoff.evals.running import loop
    from bakeoff.evals.running.experiment_job import ExperimentJob
    from bakeoff.evals.running.experiments import create_experiment
    from bakeoff.evals.running.grid import run_trials
    from bakeoff.evals.storage.store import Store
    from bakeoff.evals.suites.loading import load_suite

    store, suite, ids = Store(), load_suite("workshop"), []
    settings = {
        "models": ["openai:gpt-4o"],
        "architectures": ["corrective_rag@retriever=bm25"],
        "limit": QUESTIONS,
    }
    for replicates in (1, REPLICATES):
        plan = make_plan(suite="workshop", replicates=replicates, concurrency=CONCURRENCY, **settings)
        ids.append(create_experiment(store, plan, suite, find_access()).id)
    waiting = iter(ids)

    def run(replicates):
        assert (
            loop.run(ExperimentJob(store, next(waiting), find_access(), Shared(store.home)).run(run_trials))
            is None
        )

    def traced():
        trials = [each.trial for each in store.trials.each(ids[1])]
        assert [trial.status for trial in trials] == ["ok"] * TRIALS
        return [span.duration_s for trial in trials for span in trial.spans if span.kind == "model"]

    run.traced = traced
    return run


def measure(runner):
    run = globals()[runner]()
    run(1)
    call_times.clear()
    wall, cpu = time.perf_counter(), time.process_time()
    run(REPLICATES)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps([wall, cpu, statistics.median(run.traced() if runner == "bakeoff" else call_times)]))


def compare(delay, runners):
    server = subprocess.Popen(
        [sys.executable, __file__, "serve", str(delay)], stdout=subprocess.PIPE, text=True
    )
    ideal, turns = (
        math.ceil(TRIALS / CONCURRENCY) * CALLS_IN_A_ROW * delay,
        {runner: [] for runner in runners},
    )
    try:
        with scratch(f"http://127.0.0.1:{server.stdout.readline().strip()}"):
            for runner in runners * TURNS:
                wall, cpu, call = json.loads(
                    subprocess.check_output([sys.executable, __file__, "measure", runner])
                )
                turns[runner].append((wall / ideal, 1000 * cpu / TRIALS, 1000 * call))
    finally:
        server.kill()
    found = {runner: list(map(statistics.median, zip(*each, strict=True))) for runner, each in turns.items()}
    for runner, (wall, cpu, call) in found.items():
        spread = "{:.1f} to {:.1f}".format(*(end(turn[1] for turn in turns[runner]) for end in (min, max)))
        print(
            f"{1000 * delay:.0f} ms model  {runner:15} wall/ideal {wall:5.2f}  "
            f"CPU {cpu:5.1f} ms a trial ({spread})  call {call:4.0f} ms",
            flush=True,
        )
    return found


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", delay]:
            asyncio.run(serve(float(delay)))
        case ["measure", runner]:
            measure(runner)
        case [delay, *runners]:
            compare(float(delay), runners)
        case _:
            fast = compare(0.1, ["bare_loop", "pydantic_evals", "inspect", "bakeoff"])
            ours, (slow,) = fast["bakeoff"], compare(0.5, ["bakeoff"]).values()
            finish(
                {
                    "wall time no more than pydantic-evals'": ours[0] <= fast["pydantic_evals"][0],
                    "CPU no more than pydantic-evals'": ours[1] <= fast["pydantic_evals"][1],
                    "CPU at most a quarter of Inspect's": ours[1] <= fast["inspect"][1] / 4,
                    "500 ms model: wall time within 1.2 x ideal": slow[0] <= 1.2,
                    "500 ms model: median call traced within 5%": slow[2] <= 525,
                }
            )
