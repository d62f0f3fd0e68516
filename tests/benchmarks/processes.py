"""What agents' processes gain and cost: a second core, a traced call, a slow start, and memory.

It needs Linux, and a machine with two idle cores. Memory is the proportional set size, so a page that
processes share counts once.
"""

import os
import runpy
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import psutil
from harness import BAKEOFF, finish, scratch

from bakeoff.agents.architectures import ARCHITECTURES, Architecture
from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals import api
from bakeoff.evals.storage.store import Store
from support.island import write_files
from support.server import Server

CALLS = 300
START_S = 3
AGENTS = f"""
from time import perf_counter, thread_time
from statistics import median

from langgraph.graph import START, MessagesState, StateGraph

def computes(question):
    began = thread_time()
    while thread_time() - began < 1:
        sum(range(1000))
    return "140"

async def calls(question, model):
    times = []
    for _ in range({CALLS}):
        began = perf_counter()
        await model.ainvoke(question * 60)
        times.append(perf_counter() - began)
    return str(1000 * median(times))

def build(model, tools, number=0):
    import openai

    async def reply(state):
        found = await tools[0].ainvoke({{"query": state["messages"][-1].text}})
        return {{"messages": [await model.ainvoke(found)]}}

    return StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
"""


def command(name, *more):
    return [BAKEOFF, "run", "--suite", "island", "--name", name, *more]


def trials_of(name):
    store = Store()
    trials = [stored.trial for stored in store.trials.each(store.named(name).id)]
    assert trials and all(trial.status == "ok" for trial in trials), trials[:1]
    return trials


def on_cores(cores):
    """Seconds from the first trial's start to the last one's end, and the median latency."""
    name = f"cores-{cores}"
    subprocess.run(
        command(name, "--arch", "mine.py:computes", "--replicates", "4"),
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
        capture_output=True,
        check=True,
    )
    trials = trials_of(name)
    last = max(trial.started_at + trial.latency_s for trial in trials)
    return last - min(trial.started_at for trial in trials), median(trial.latency_s for trial in trials)


def call_times():
    """The median milliseconds of a traced call from a child, and of the same call made in the parent."""
    settings = {"limit": 1, "replicates": 1, "max_calls": CALLS}
    in_child = api.run("island", ["openai:good"], ["mine.py:calls"], **settings).name
    ARCHITECTURES["calls"] = Bundled("calls", uses_tools=False)
    in_parent = api.run("island", ["openai:good"], ["calls"], **settings).name
    return [float(trials_of(name)[0].answer) for name in (in_child, in_parent)]


class Bundled(Architecture):
    """The same function, run as a bundled architecture is."""

    @property
    def module(self):
        calls = runpy.run_path("mine.py")["calls"]

        def build(model, tools: Toolbox):
            async def reply(messages):
                return Reply(await calls(messages[-1].text, model))

            return SimpleNamespace(reply=reply)

        return SimpleNamespace(build=build, PROMPTS=(), __file__="mine.py")


def latency_after_a_slow_start():
    Path("slow.py").write_text(f"import time\ntime.sleep({START_S})\ndef answer(question): return '140'")
    name = api.run("island", [], ["slow.py:answer"], replicates=1).name
    return max(trial.latency_s for trial in trials_of(name))


def peak_memory():
    """In GB, over the command and all its descendants, and how many there were."""
    agents = [f"--arch=mine.py:build@number={number}" for number in range(4)]
    models = [f"--model=openai:{name}" for name in ("good", "poor", "gpt-4o")]
    peak = (0, 0)
    with subprocess.Popen(
        command("memory", *agents, *models, "--replicates", "8"), stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
                peak = max(peak, (sum(each.memory_full_info().pss for each in family) / 1e9, len(family)))
            time.sleep(0.25)
    assert len(trials_of("memory")) == 4 * 3 * 4 * 8
    return peak


def main():
    server = Server(lambda request: "It carries 140.")
    with scratch(server.url) as folder:
        write_files(folder / "island")
        Path("mine.py").write_text(AGENTS)
        (one, one_latency), (two, two_latency) = on_cores(1), on_cores(2)
        print(f"16 trials of 1 s of CPU: {one:.1f} s on one core, {two:.1f} s on two ({one / two:.2f} ×)")
        print(f"their median latency: {one_latency:.2f} s and {two_latency:.2f} s")
        in_child, in_parent = call_times()
        print(f"a traced call: {in_child:.2f} ms from a child, {in_parent:.2f} ms in the parent")
        latency = latency_after_a_slow_start()
        print(f"longest latency of an agent that takes {START_S} s to load: {1000 * latency:.0f} ms")
        gigabytes, processes = peak_memory()
        print(f"four agents × three rows: {gigabytes:.2f} GB in {processes} processes")
    server.close()
    finish(
        {
            "two cores are at least 1.6 × as fast as one": one / two >= 1.6,
            "a child adds under 5 ms to a traced call": in_child - in_parent < 5,
            "a child's start is outside the latency": latency < 0.1,
            "four agents × three rows fit in 2.5 GB": gigabytes < 2.5,
        }
    )


if __name__ == "__main__":
    main()
