"""However a user's code reaches a model, the call is counted or the cost is unknown."""

import asyncio
import json
import os
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
import urllib3
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI

from bakeoff.evals import api

BODY = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}
POOL = ThreadPoolExecutor(1)


def url():
    return os.environ["OPENAI_BASE_URL"] + "/chat/completions"


@pytest.fixture
def trials(island):
    """Of an agent that does this, and then calls the row's model once."""

    def run(action, **settings):
        async def agent(question, model):
            await action(model)
            return (await model.ainvoke(question)).text

        return api.run(island, ["openai:gpt-4o"], [agent], replicates=1, limit=2, **settings).trials

    return run


async def in_a_shared_pool(model):
    await asyncio.wrap_future(POOL.submit(model.invoke, "Hi"))


async def in_the_loops_executor(model):
    await asyncio.get_running_loop().run_in_executor(None, model.invoke, "Hi")


async def in_a_thread(model):
    thread = threading.Thread(target=model.invoke, args=["Hi"])
    thread.start()
    await asyncio.to_thread(thread.join)


async def by_a_traced_client(model):
    await ChatOpenAI(model="gpt-4o").ainvoke("Hi")


@pytest.mark.parametrize("action", [in_a_shared_pool, in_the_loops_executor, in_a_thread, by_a_traced_client])
def test_a_call_is_its_own_trials_wherever_it_is_made(trials, action):
    assert list(trials(action).input_tokens) == [200, 200]


def test_a_call_from_a_pool_spends_the_budget(trials):
    assert list(trials(in_a_shared_pool, max_calls=1).status) == ["limit", "limit"]


async def by_urllib(model):
    (await asyncio.to_thread(urllib.request.urlopen, url(), json.dumps(BODY).encode())).close()


async def by_urllib3(model):
    await asyncio.to_thread(urllib3.request, "POST", url(), json=BODY)


async def by_aiohttp(model):
    async with aiohttp.ClientSession() as session, session.post(url(), json=BODY) as response:
        await response.read()


async def with_no_callbacks(model):
    await model.agenerate([[HumanMessage("Hi")]])


@pytest.mark.parametrize("action", [by_urllib, by_urllib3, by_aiohttp, with_no_callbacks])
def test_a_call_that_left_no_span_makes_the_cost_unknown(trials, action):
    found = trials(action)
    assert list(found.status) == ["ok", "ok"]
    assert found.cost_usd.isna().all()


def test_a_trial_cannot_stop_the_loop_that_others_run_on(trials):
    async def stop(model):
        asyncio.get_running_loop().stop()

    assert list(trials(stop, deadline_s=10).status) == ["ok", "ok"]
