"""What the gateway adds to a traced call.

One async agent takes turns between the row's model and the gateway, inside a real trial, against a local server
that answers at once. The target is for the gateway alone, so its client is a bare one. What the OpenAI SDK costs on
top is the agent's own in any setting, and is printed too.
"""

import json
from statistics import median
from time import perf_counter

import aiohttp
from harness import finish, scratch
from openai import AsyncOpenAI

from bakeoff.evals import api
from support.island import write_files
from support.server import Server

CALLS = 120
WARM_UP = 20
TARGET_MS = 5
MESSAGES = [{"role": "user", "content": "How many ride the island ferry? " * 60}]
PARAMETERS = {"type": "object", "properties": {"topic": {"type": "string"}}}
FUNCTIONS = [{"name": f"tool_{n}", "description": "Look it up.", "parameters": PARAMETERS} for n in range(4)]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
CHAT = {"model": "any", "messages": MESSAGES, "tools": TOOLS}
RESPONSES = {"model": "any", "input": MESSAGES, "tools": [{"type": "function", **each} for each in FUNCTIONS]}

times = {}


async def takes_turns(question, model, base_url, api_key):
    bound = model.bind_tools(TOOLS)
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {api_key}"}, raise_for_status=True) as http,
        AsyncOpenAI(base_url=base_url, api_key=api_key) as sdk,
    ):

        async def post(path, body):
            async with http.post(f"{base_url}/{path}", data=json.dumps(body)) as response:
                await response.read()

        ways = {
            "direct": lambda: bound.ainvoke(MESSAGES),
            "chat": lambda: post("chat/completions", CHAT),
            "chat, streamed": lambda: post("chat/completions", CHAT | {"stream": True}),
            "responses": lambda: post("responses", RESPONSES),
            "responses, streamed": lambda: post("responses", RESPONSES | {"stream": True}),
            "SDK, chat": lambda: sdk.chat.completions.create(**CHAT),
            "SDK, responses": lambda: sdk.responses.create(**RESPONSES),
        }
        for _ in range(WARM_UP + CALLS):
            for name, way in ways.items():
                began = perf_counter()
                await way()
                times.setdefault(name, []).append(1000 * (perf_counter() - began))
    return "140"


def main():
    server = Server(lambda request: "It carries 140.")
    with scratch(server.url) as folder:
        suite = str(write_files(folder / "island"))
        settings = {"limit": 1, "replicates": 1, "max_calls": 7 * (WARM_UP + CALLS), "deadline_s": 600}
        report = api.run(suite, ["openai:good"], [takes_turns], **settings)
        (traced,) = report.trials["model_calls"]
    server.close()
    medians = {name: median(each[WARM_UP:]) for name, each in times.items()}
    direct = medians.pop("direct")
    print(f"{'direct':20} {direct:5.2f} ms")
    for name, ms in medians.items():
        print(f"{name:20} {ms:5.2f} ms, {ms - direct:+.2f}")
    added = max(ms - direct for name, ms in medians.items() if "SDK" not in name)
    finish(
        {
            "every call was traced": traced == len(server.chats) == settings["max_calls"],
            f"the gateway adds under {TARGET_MS} ms": added < TARGET_MS,
        }
    )


if __name__ == "__main__":
    main()
