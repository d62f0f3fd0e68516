"""Real SmolLM2-135M, embedded and under real Ollama. It is too small to be right, so these check the plumbing."""

import json
import os
import shutil
import subprocess

import httpx
import pytest

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.models import embedded
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import silent
from bakeoff.agents.tools.rag.toolbox import RagTools
from support.app import answers, free_port, wait_for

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


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    try:
        return embedded._fetch(REPO, tmp_path_factory.mktemp("models"), silent)
    except ProviderError as error:
        pytest.skip(f"needs the model hub: {error}")


@pytest.fixture
def ollama(gguf, tmp_path, monkeypatch):
    if not (program := shutil.which("ollama")):
        pytest.skip("needs Ollama on the PATH")
    monkeypatch.setenv("OLLAMA_HOST", host := f"127.0.0.1:{free_port()}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "OLLAMA_MODELS": str(tmp_path / "ollama"),
        "OLLAMA_NO_CLOUD": "1",
    }
    (tmp_path / "Modelfile").write_text(f'FROM {gguf}\nTEMPLATE """{TEMPLATE}"""\n')
    with subprocess.Popen(
        [program, "serve"], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as serving:
        try:
            wait_for(lambda: answers(f"http://{host}"))
            subprocess.run([program, "create", "tiny"], env=environment, check=True, capture_output=True)
            yield "ollama:tiny"
        finally:
            serving.terminate()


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
