"""Real models: the default one, and SmolLM2-135M, which is too small to be right and so checks the plumbing."""

import json
import os
import subprocess

import httpx
import pytest

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.models import embedded
from bakeoff.agents.models.conversion import can_convert
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import silent
from bakeoff.agents.tools.rag.toolbox import RagTools
from bakeoff.evals.exchange.transcript import Setup
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.service.chat import Chat
from bakeoff.evals.service.worker.client import Worker
from bakeoff.evals.suites.loading import load_suite
from support.app import wait_for
from support.ollama import PROGRAM, serving

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
# The model was never taught to call tools, so its template shows it two calls to imitate.
TOOL_TEMPLATE = """<|im_start|>system
{{ range .Tools }}Tool: {{ json .Function }}{{ end }}<|im_end|>
<|im_start|>user
Book deck 9.<|im_end|>
<|im_start|>assistant
{"name": "book", "arguments": {"deck": {"number": 9}}}<|im_end|>
<|im_start|>user
Book deck 2.<|im_end|>
<|im_start|>assistant
{"name": "book", "arguments": {"deck": {"number": 2}}}<|im_end|>
{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls -}}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
BOOKING = '''
from langchain_core.tools import tool
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from pydantic import BaseModel


class Deck(BaseModel):
    number: int


@tool
def book(deck: Deck | None = None) -> str:
    """Book a place on the ferry."""
    return f"Booked {deck!r}"


def build(model, tools):
    async def ask(state):
        return {"messages": [await model.bind_tools([book]).ainvoke("Book deck 4.")]}

    steps = [("ask", ask), ("tools", ToolNode([book]))]
    return StateGraph(MessagesState).add_sequence(steps).set_entry_point("ask").compile()
'''
SMALL = {"limit": 1, "temperature": 0, "max_tokens": 24, "max_calls": 8}

pytestmark = pytest.mark.usefixtures("one_thread")


def fetched(repo, tmp_path_factory):
    try:
        return embedded._fetch(repo, tmp_path_factory.mktemp("models"), silent)
    except ProviderError as error:
        pytest.skip(f"needs the model hub: {error}")


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    return fetched(REPO, tmp_path_factory)


@pytest.fixture(scope="module")
def granite(tmp_path_factory):
    return fetched(embedded.DEFAULT_MODEL, tmp_path_factory)


@pytest.fixture
def default(granite, store):
    """The default model by its own name, already converted in this test's home."""
    (store.home / "models").mkdir()
    os.link(granite, store.home / "models" / granite.name)
    return f"embedded:{embedded.DEFAULT_MODEL}"


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Other tests run beside these."""
    monkeypatch.setenv("BAKEOFF_THREADS", "1")


@pytest.fixture
def ollama(gguf, tmp_path, monkeypatch):
    if not PROGRAM:
        pytest.skip("needs Ollama on the PATH")
    with serving(tmp_path, "tiny", f'FROM {gguf}\nTEMPLATE """{TEMPLATE}"""\n') as host:
        monkeypatch.setenv("OLLAMA_HOST", host)
        yield "ollama:tiny"


def test_the_lessons_run_is_a_contest_on_the_default_model(grid, default):
    trials = grid.trials(
        suite="workshop", models=[default], architectures=["react", "corrective_rag"], limit=2, temperature=0
    )
    paths = {
        name: [trial.trajectory for trial in trials if trial.architecture == name]
        for name in ("react", "corrective_rag")
    }
    assert all({"retrieve_documents", "web_search"} & set(path) for path in paths["react"])
    assert sorted("web_search" in path for path in paths["corrective_rag"]) == [False, True]
    assert [trial.scores["answer"].value for trial in trials] == [1] * 4
    assert sum(trial.unreadable for trial in trials) == 0


def test_the_default_model_drafts_questions_that_its_passages_answer(bakeoff, default):
    assert bakeoff("suite", "draft", "workshop", "--model", default, "--count", 2).returncode == 0
    corpus = load_suite("workshop").corpus
    drafts = load_suite("drafts.csv").cases
    assert [case.question[-1] for case in drafts] == ["?", "?"]
    assert any(case.answers[0].lower() in corpus[case.sources[0]].lower() for case in drafts)


def test_the_default_model_holds_a_conversation_in_the_playground(default, island):
    plan = make_plan(suite=str(island), models=[default], architectures=["corrective_rag"], temperature=0)
    chat = Chat(worker := Worker(), Setup(plan=plan, pairs=[(default, "corrective_rag")]))
    try:
        for question in ("How tall is the island lighthouse?", "Who does the island bakery belong to?"):
            chat.ask(find_credentials(), question)
            wait_for(lambda: chat.refresh() or not chat.busy, 300)
    finally:
        worker.close()
    assert "38" in chat.rounds[0][0].trial.answer
    assert "Ilsa Varn" in chat.rounds[1][0].trial.answer


def test_a_trial_reuses_a_shared_opening_but_not_another_trial_of_its_question(grid, gguf):
    settings = SMALL | {"models": [f"embedded:{gguf}"], "architectures": ["closed_book"], "max_tokens": 2}
    replicates = grid.trials(replicates=2, **settings)
    assert [trial.usage.cached_tokens for trial in replicates] == [0, 0]
    questions = grid.trials(**settings | {"limit": 2})
    assert max(trial.usage.cached_tokens for trial in questions) > 10


def test_a_model_that_was_converted_before_keeps_its_weights(tmp_path):
    earlier = tmp_path / "HuggingFaceTB--SmolLM2-360M-Instruct.gguf"
    earlier.write_bytes(b"as it was")
    assert (
        embedded._fetch("HuggingFaceTB/SmolLM2-360M-Instruct", tmp_path, silent).read_bytes() == b"as it was"
    )


@pytest.mark.parametrize(
    ("change", "converts"),
    [
        ({}, True),
        ({"layer_types": ["mamba", "attention"]}, False),
        ({"num_local_experts": 64}, False),
        ({"vocab_size": 49152}, False),
    ],
)
def test_only_plain_granite_is_converted(tmp_path, change, converts):
    config = {"model_type": "granitemoehybrid", "vocab_size": 100352, "layer_types": ["attention"]}
    (tmp_path / "config.json").write_text(json.dumps(config | change))
    assert can_convert(tmp_path / "config.json") == converts


@pytest.mark.parametrize("typed", ["0", "-1", "two", "9999"])
def test_a_bad_thread_count_is_named(monkeypatch, typed):
    monkeypatch.setenv("BAKEOFF_THREADS", typed)
    with pytest.raises(ProviderError, match="BAKEOFF_THREADS"):
        embedded._threads()


def test_every_rag_architecture_runs_on_the_embedded_engine(grid, gguf):
    names = [name for name, architecture in ARCHITECTURES.items() if architecture.fits(RagTools)]
    trials = {
        trial.architecture: trial
        for trial in grid.trials(models=[f"embedded:{gguf}"], architectures=names, **SMALL)
    }
    assert all(
        trial.usage.output_tokens > 0 and trial.status != "provider_error" for trial in trials.values()
    )
    assert (trials["corrective_rag"].status, trials["corrective_rag"].unreadable) == ("ok", 0)


def test_the_converted_model_makes_sense_and_refuses_an_overlong_prompt(grid, gguf, island):
    (island / "questions.csv").write_text(
        f"id,question,answer\n1,What is the capital of France?,Paris\n2,{'so ' * 600},x\n"
    )
    trials = grid.trials(
        models=[f"embedded:{gguf}"], architectures=["closed_book"], context_tokens=256, **SMALL | {"limit": 2}
    )
    assert [(trial.status, trial.scores["answer"].value) for trial in trials] == [("ok", 1), ("limit", 0)]


def test_real_ollama(grid, ollama, island):
    with pytest.raises(ProviderError, match="no tool calling"):
        grid.create(models=[ollama], architectures=["react"])
    with pytest.raises(ProviderError, match="ollama pull absent"):
        grid.create(models=["ollama:absent"])
    (island / "questions.csv").write_text(
        f"id,question,answer\n1,How many ride the ferry?,140\n2,ferry {'so ' * 900},x\n"
    )
    fits, overflows = grid.trials(models=[ollama], context_tokens=512, **SMALL | {"limit": 2})
    assert (fits.status, fits.unreadable, fits.usage.input_tokens > 50) == ("ok", 0, True)
    # Left to itself, Ollama would cut the prompt and say nothing.
    assert overflows.status == "limit"


def test_real_ollama_gets_a_nested_optional_argument_whole_and_calls_the_tool(
    grid, ollama, tmp_path, monkeypatch
):
    from bakeoff.agents.models.ollama import _Strict

    async def noting(transport, request):
        bodies.append(json.loads(request.content))
        return await send(transport, request)

    bodies = []
    send = _Strict.handle_async_request
    monkeypatch.setattr(_Strict, "handle_async_request", noting)
    url = f"http://{os.environ['OLLAMA_HOST']}"
    created = {"model": "caller", "from": "tiny", "template": TOOL_TEMPLATE, "stream": False}
    httpx.post(f"{url}/api/create", json=created, trust_env=False, timeout=60).raise_for_status()
    (tmp_path / "booking.py").write_text(BOOKING)
    (trial,) = grid.trials(
        models=["ollama:caller"], architectures=["booking.py:build"], **SMALL | {"max_tokens": 60}
    )
    assert trial.answer == "Booked Deck(number=4)"
    # Ollama can give back the prompt that it makes of a request.
    render = bodies[0] | {"_debug_render_only": True}
    rendered = httpx.post(f"{url}/api/chat", json=render, trust_env=False, timeout=60).json()
    seen, _ = json.JSONDecoder().raw_decode(
        rendered["_debug_info"]["rendered_template"].partition("Tool: ")[2]
    )
    assert seen["parameters"]["properties"]["deck"]["anyOf"] == [
        {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
        {"type": "null"},
    ]


def test_after_prepare_a_run_needs_no_network(bakeoff, executable, gguf, server, store):
    model = ["--model", f"embedded:{REPO}"]
    assert bakeoff("prepare", "--suite", "workshop", *model).returncode == 0
    grid = [
        "--suite",
        "workshop",
        "--arch",
        "chain",
        "--limit",
        "1",
        "--replicates",
        "1",
        "--max-tokens",
        "8",
    ]
    # Anything asked of the hub would now come to the test's server.
    subprocess.run(
        [executable, "run", *grid, *model], env=os.environ | {"HF_ENDPOINT": server.url}, check=True
    )
    assert (store.all()[0].done, server.requests) == (1, [])
