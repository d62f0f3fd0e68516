"""200 sessions watch a workshop for ten minutes while 40 of them run experiments, all on loopback.

Each of the 40 types its own key and temperature, so the model server can see if either crosses over.
"""

import asyncio
import random
import statistics
import sys
import time

import psutil
from harness import BAKEOFF, finish, scratch
from session import Session

from bakeoff.evals.storage.store import Store
from bakeoff.evals.workshop.room import Codes
from support.app import App
from support.island import competent
from support.server import Server

WATCHING, RUNNING, REFRESH_S, MODEL_DELAY_S = 200, 40, 2, 2.0
SECONDS = float(sys.argv[1]) if sys.argv[1:] else 600


class Room:
    def __init__(self, app, code):
        self.app, self.code = app, code
        self.refreshes, self.opens, self.memory, self.leaks, self.latest = [], [], [], 0, {}
        self.ends = time.monotonic() + SECONDS

    async def attend(self, number):
        await asyncio.sleep(number * 0.4)
        session = await Session().open(self.app.url, f"Person {number}", self.code)
        while time.monotonic() < self.ends:
            began, followed = time.monotonic(), self.latest.get(number % RUNNING)
            if number < RUNNING and not session.fragment:
                await self.start(session, number)
            elif number >= RUNNING and followed and followed != session.experiment:
                # A quarter of the audience has the heavier Results page open.
                self.opens.append(
                    await session.visit("" if number % 4 else "results", f"experiment={followed}")
                )
            elif session.fragment:
                self.refreshes.append(await session.refresh())
            shown = [body.default for kind, body in session.elements if kind == "text_input"]
            self.leaks += "-secret" in session.text or any(
                "-secret" in text and text != key(number) for text in shown
            )
            assert "bakeoff error" not in session.text, session.text
            await asyncio.sleep(began + REFRESH_S * random.uniform(0.95, 1.05) - time.monotonic())
        await session.socket.close()

    async def start(self, session, number):
        await session.visit("")
        session.fill("OpenAI key", string_value=key(number))
        session.fill("Temperature", double_value=number / RUNNING)
        session.fill("Questions", double_value=30 + number)
        await session.press("Run")
        assert session.experiment, session.text[-2000:]
        self.latest[number] = session.experiment

    async def weigh(self):
        while time.monotonic() < self.ends:
            await asyncio.sleep(SECONDS / 20)
            processes = filter(None, [psutil.Process(self.app.process.pid), self.app.worker])
            self.memory.append(sum(process.memory_info().rss for process in processes) / 2**20)

    async def run(self):
        await asyncio.gather(self.weigh(), *map(self.attend, range(WATCHING)))


def key(number):
    return f"{number}-secret-key"


def main():
    crossed = []

    def script(request):
        server.requests.clear()
        if request.headers["authorization"] != f"Bearer {key(round(RUNNING * request.body['temperature']))}":
            crossed.append(request)
        return competent(request)

    server = Server(script)
    server.delay = MODEL_DELAY_S
    with scratch(server.url) as home:
        command = [BAKEOFF, "ui", "--workshop", "--address", "127.0.0.1", "--model", "openai:good", "--port"]
        app, store = App(command, home / "log"), Store()
        try:
            asyncio.run((room := Room(app, Codes.kept_in(home).join)).run())
            cpu = psutil.Process(app.process.pid).cpu_times()
            server.delay = 0.05
            while any(each.running for each in store.all()):
                time.sleep(1)
        finally:
            app.close()
        runs = [each for each in store.all() if each.owner]
        statuses = [status for each in runs for status in store.trials.statuses(each.id).values()]
        errors = "Traceback" in app.log.read_text() or set(statuses) != {"ok"}
    cuts = statistics.quantiles(room.refreshes, n=100)
    print(f"{len(room.refreshes)} refreshes: median {cuts[49] * 1000:.0f} ms, p95 {cuts[94] * 1000:.0f} ms")
    print(f"The app's CPU time: {(cpu.user + cpu.system) / len(room.refreshes) * 1000:.1f} ms a refresh")
    print(f"{len(room.opens)} pages opened: median {statistics.median(room.opens) * 1000:.0f} ms")
    print(
        f"{len(runs)} experiments, {len(statuses)} trials; MB over time: {[round(mb) for mb in room.memory]}"
    )
    finish(
        {
            "95% of refreshes under 500 ms": cuts[94] < 0.5,
            "no error": not errors,
            "no trial lost": len(statuses) == sum(each.total for each in runs),
            "no key or setting crossed sessions": not crossed and not room.leaks,
            "memory grew under 10% in the second half": room.memory[-1]
            < 1.1 * room.memory[len(room.memory) // 2],
        }
    )


if __name__ == "__main__":
    main()
