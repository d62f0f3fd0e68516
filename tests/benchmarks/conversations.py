"""Memory, time and storage of long conversations on a large state. It needs Linux.

Each turn is two model calls and one change to a 5 MB state, with a simulated user. Memory is the proportional set size
of Bakeoff and its children. Time is their CPU time, without the scripted server's. Give a number to run fewer than 200.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from harness import BAKEOFF, finish, scratch

from bakeoff.evals.storage.store import Store
from support.bank import BANK, is_user, write_bank
from support.server import Server, call

CONVERSATIONS = int(sys.argv[1]) if sys.argv[1:] else 200
TURNS = 30
START = {"ann": 10} | {f"{n:05}": {"held": n, "notes": ["x" * 100] * 4, "open": True} for n in range(10_800)}
CODE = BANK.replace("dict(START)", '__import__("json").load(open("start.json"))')


def script(request):
    if request.fields:
        return '{"score": "yes"}'
    if is_user(request):
        return f"Please pay in once more. This is message {len(request.messages)}."
    last = request.messages[-1]
    return (
        f"It holds {last['content']}." if last["role"] == "tool" else call("pay_in", account="ann", amount=1)
    )


def measure(server, conversations, turns):
    """Peak MB, CPU seconds a turn and stored bytes a turn."""
    with scratch(server.url):
        actions = [{"name": "pay_in", "arguments": {"account": "ann", "amount": 1}}] * turns
        cases = [{"scenario": f"You are customer {n}.", "actions": actions} for n in range(conversations)]
        (write_bank(*cases, code=CODE) / "start.json").write_text(json.dumps(START))
        flags = f"--suite bank --model openai:good --arch react --max-turns {turns} --replicates 1"
        flags += " --user openai:poor --judge openai:judge"
        run = psutil.Popen(
            [BAKEOFF, "run", *flags.split(), "--allow-code", "--fail-under", "1"], stdout=subprocess.DEVNULL
        )
        peak, cpu, began = 0, {}, time.perf_counter()
        while run.poll() is None:
            with suppress(psutil.Error):
                family = [run, *run.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            server.requests.clear()
            time.sleep(0.5)
        assert run.returncode == 0
        ((stored,),) = Store().database.read("SELECT total(length(trace)) FROM traces")
    figures = peak / 1e6, sum(cpu.values()) / conversations / turns, stored / conversations / turns
    print(
        f"{conversations} conversations of {turns} turns: {time.perf_counter() - began:.0f} s, {figures[0]:,.0f} MB, "
        f"{figures[1] * 1000:.0f} ms of CPU and {figures[2]:,.0f} bytes a turn",
        flush=True,
    )
    return figures


if __name__ == "__main__":
    print(f"The state is {len(json.dumps(START)) / 1e6:.1f} MB.")
    server = Server(script)
    # Both have as many turns in all, so that starting up weighs the same. A square would triple the figures.
    short = measure(server, 30, TURNS // 3)
    long = measure(server, 10, TURNS)
    full = measure(server, CONVERSATIONS, TURNS)
    finish(
        {
            f"{CONVERSATIONS} conversations run in under 2 GB": full[0] < 2000,
            "three times the turns cost under 1.5 times the CPU a turn": long[1] < 1.5 * short[1],
            "three times the turns take under 1.5 times the storage a turn": long[2] < 1.5 * short[2],
        }
    )
