"""Real frameworks on the gateway, starting from the examples in docs/gateway.md."""

import json
import re
from pathlib import Path

import pytest

from bakeoff.evals.records.locations import ROOT
from support.server import Raw, Reply, call

pytestmark = pytest.mark.slow

EXAMPLES = re.findall(
    r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/gateway.md").read_text("utf-8"), re.DOTALL
)
PYDANTIC_AI = "with_pydantic_ai.py:answer"
OPENAI_AGENTS = "with_openai_agents.py:answer"
LANGCHAIN = "with_sdk.py:through_langchain"
MORE = {
    "with_pydantic_ai.py": """
from pydantic import BaseModel
from pydantic_ai import NativeOutput, Tool
from pydantic_ai.models.openai import OpenAIChatModel


class Count(BaseModel):
    people: int


def model_at(base_url, api_key, kind=OpenAIChatModel):
    return kind("gpt-4o", provider=OpenAIProvider(base_url=base_url, api_key=api_key))


def chat(question, base_url, api_key):
    return agent.run_sync(question, model=model_at(base_url, api_key)).output


async def streamed(question, base_url, api_key):
    async with agent.run_stream(question, model=model_at(base_url, api_key, OpenAIResponsesModel)) as run:
        return await run.get_output()


async def streamed_chat(question, base_url, api_key):
    async with agent.run_stream(question, model=model_at(base_url, api_key)) as run:
        return await run.get_output()


async def by_tool(question, base_url, api_key):
    return str((await agent.run(question, model=model_at(base_url, api_key), output_type=Count)).output.people)


async def by_schema(question, base_url, api_key):
    model = model_at(base_url, api_key, OpenAIResponsesModel)
    return str((await agent.run(question, model=model, output_type=NativeOutput(Count))).output.people)


async def with_the_suite(question, tools, base_url, api_key):
    async def retrieve(query: str) -> str:
        return await tools[0].ainvoke({"query": query})

    offered = [Tool(retrieve, name="retrieve_documents"), Tool(retrieve, name="search"), look_up]
    return (await Agent(model_at(base_url, api_key), tools=offered).run(question)).output
""",
    "with_sdk.py": """
def through_langchain(messages, base_url, api_key):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    def look_up(topic: str) -> str:
        "Look up a fact."
        return "140"

    model = ChatOpenAI(model="any", base_url=base_url, api_key=api_key)
    return create_agent(model, [look_up]).invoke({"messages": messages})
""",
    "with_openai_agents.py": """
from agents.tracing import get_trace_provider


async def streamed(question, base_url, api_key):
    config = RunConfig(model_provider=OpenAIProvider(base_url=base_url, api_key=api_key), tracing_disabled=True)
    run = Runner.run_streamed(agent, question, run_config=config)
    events = [event.data async for event in run.stream_events() if event.type == "raw_response_event"]
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


def kind_of_trace(question, base_url, api_key):
    return type(get_trace_provider().create_trace("never started")).__name__
""",
}


@pytest.fixture(autouse=True)
def examples(server, monkeypatch):
    for name, code in EXAMPLES:
        Path(name).write_text(code + MORE.get(name, ""), "utf-8")
    server.script = looks_up
    # Set first, so that the gateway's own setting is undone afterwards.
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "")
    monkeypatch.delenv("OPENAI_AGENTS_DISABLE_TRACING")


def looks_up(request):
    if request.tools and not request.results:
        return call("look_up", topic="ferry")
    return f"{request.model} says 140."


def steps(trial):
    return [(span.name, span.error) for span in trial.spans if span.kind == "tool"]


@pytest.mark.parametrize(
    "agent", [PYDANTIC_AI, OPENAI_AGENTS, "with_sdk.py:answer", "with_sdk.py:answer_async", LANGCHAIN]
)
def test_each_row_reaches_its_model_and_the_tokens_are_the_server_s(grid, server, agent):
    models = ["fireworks:judge", "ollama:poor", "openai:good", "anthropic:a", "google:b", "azure:c"]
    trials = grid.trials(architectures=[agent], models=models, limit=1)
    assert {(trial.model, trial.answer or trial.error) for trial in trials} == {
        (model, f"{model.partition(':')[2]} says 140.") for model in models
    }
    assert sum(trial.usage.input_tokens for trial in trials) == 100 * len(server.chats)
    assert sum(trial.usage.output_tokens for trial in trials) == 10 * len(server.chats)


@pytest.mark.parametrize(
    "agent",
    [
        PYDANTIC_AI,
        OPENAI_AGENTS,
        "with_pydantic_ai.py:chat",
        "with_pydantic_ai.py:streamed",
        "with_pydantic_ai.py:streamed_chat",
        "with_openai_agents.py:streamed",
    ],
)
def test_the_path_is_read_from_the_calls_that_pass_through(grid, agent):
    (trial,) = grid.trials(architectures=[agent], models=["openai:gpt-4o"], limit=1)
    assert (trial.answer or trial.error) == "gpt-4o says 140."
    assert [span.kind for span in trial.spans] == ["model", "tool", "model"]
    assert json.loads(trial.spans[1].input) == {"topic": "ferry"}
    assert trial.spans[1].output == "The island ferry carries 140."
    assert trial.trajectory[0] == "look_up"
    assert trial.cost_usd > 0


def test_a_langchain_client_s_call_is_one_span_inside_its_node(grid):
    results = grid.run(architectures=[LANGCHAIN], limit=1)
    (trial,) = grid.stored(results)
    names = {span.id: span.name for span in trial.spans}
    assert [names[span.parent_id] for span in trial.spans if span.kind == "model"] == ["model", "model"]
    assert "model of its own" not in str(results.experiment.warnings)


@pytest.mark.parametrize("model", ["anthropic:good@thinking=2000", "google:gemini-3-pro@thinking=on"])
def test_signed_thinking_goes_back_though_the_framework_never_sees_it(grid, server, model):
    thinking = Reply(calls=[("look_up", {"topic": "ferry"})], thought="Hm.")
    server.script = lambda request: "140" if request.results else thinking
    (trial,) = grid.trials(architectures=[PYDANTIC_AI], models=[model], limit=1)
    assert (trial.answer or trial.error) == "140"
    assert "c2lnbmVk" in json.dumps(server.chats[1].body)


@pytest.mark.parametrize("name", ["retrieve_documents", "search"])
def test_a_suite_s_tool_is_counted_once_under_any_name(grid, server, name):
    both = Reply(calls=[("look_up", {"topic": "boats"}), (name, {"query": "ferry"})])
    server.script = lambda request: "140" if request.results else both
    (trial,) = grid.trials(architectures=["with_pydantic_ai.py:with_the_suite"], limit=1)
    assert steps(trial) == [("look_up", ""), ("retrieve_documents", "")]


@pytest.mark.parametrize("agent", [PYDANTIC_AI, OPENAI_AGENTS])
@pytest.mark.parametrize("arguments", [{"wrong": 1}, "{not json"])
def test_a_call_that_the_framework_refuses_is_a_failed_call(grid, server, agent, arguments):
    server.script = lambda request: "140" if request.results else Reply(calls=[("look_up", arguments)])
    (trial,) = grid.trials(architectures=[agent], limit=1)
    assert (trial.answer or trial.error) == "140"
    assert trial.failed_calls == 1, trial.spans


@pytest.mark.parametrize("model", ["openai:good", "ollama:good", "fireworks:good", "anthropic:a", "google:b"])
def test_a_structured_answer_is_no_step(grid, server, model):
    server.script = lambda request: '{"people": 140}' if request.fields else call("final_result", people=140)
    agents = ["with_pydantic_ai.py:by_tool", "with_pydantic_ai.py:by_schema"]
    trials = grid.trials(architectures=agents, models=[model], limit=1)
    assert [trial.answer or trial.error for trial in trials] == ["140", "140"]
    assert [steps(trial) for trial in trials] == [[], []]


@pytest.mark.parametrize("agent", [PYDANTIC_AI, OPENAI_AGENTS])
def test_a_spent_budget_is_a_limit(grid, server, agent):
    server.script = lambda request: call("look_up", topic="ferry")
    (trial,) = grid.trials(architectures=[agent], limit=1, max_calls=3)
    assert trial.status == "limit"
    assert len(server.chats) == 3


@pytest.mark.parametrize("agent", [PYDANTIC_AI, OPENAI_AGENTS, "with_sdk.py:answer"])
def test_an_outage_is_missing_and_only_bakeoff_retries(grid, server, agent):
    server.script = lambda request: Raw(503, headers={"retry-after-ms": "1"})
    (trial,) = grid.stored(grid.run(architectures=[agent], limit=1, retries=1))
    assert trial.status == "provider_error"
    assert len(server.chats) == 2


def test_time_per_step_has_the_model_s_time(grid):
    results = grid.run(architectures=[PYDANTIC_AI], limit=1)
    (steps,) = results.step_times.values()
    assert steps.keys() == {"model", "look_up"}


def test_openai_agents_uploads_no_trace_even_if_the_glue_forgets(grid):
    (trial,) = grid.trials(architectures=["with_openai_agents.py:kind_of_trace"], limit=1)
    assert trial.answer == "NoOpTrace"
