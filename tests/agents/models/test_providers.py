"""What differs between providers and their hosts: caps, cost, endings, and which model answers."""

from itertools import cycle
from pathlib import Path

import httpx
import pytest
from huggingface_hub.errors import GatedRepoError

from bakeoff.agents.models import embedded, hub
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.runtime.progress import silent
from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.pricing import call_cost
from bakeoff.evals.reporting.verdict import decide
from support.island import competent
from support.server import Reply, _shaped

ONE = {"architectures": ["closed_book"], "limit": 1}


def test_a_named_ollama_endpoint_has_ollama_s_cap_and_cost(grid, server, store):
    (store.home / "settings.toml").write_text(
        f'[endpoints.box]\nprovider = "ollama"\nbase_url = "{server.url}"'
    )
    trials = grid.trials(models=["box:good", "ollama:good"], **ONE)
    assert [request.body["options"]["num_predict"] for request in server.chats] == [2048, 2048]
    assert [trial.cost_usd for trial in trials] == [0, 0]


@pytest.mark.parametrize(
    ("host", "cost", "cap"),
    [
        ("https://ollama.com", None, 16_384),
        ("https://gpu.rented.example", None, 2048),
        ("192.168.1.20", 0, 2048),
        ("workstation:11434", 0, 2048),
    ],
)
def test_ollama_s_host_decides_the_cost_and_the_cap(monkeypatch, host, cost, cap):
    """Nothing is sent to these hosts."""
    monkeypatch.setenv("OLLAMA_HOST", host)
    model = "ollama:gpt-oss:120b"
    assert call_cost(model, Usage(100, 10), {}) == cost
    assert make_plan(suite="any", models=[model], **ONE).settings_of(model).max_tokens == cap


def test_google_is_checked_and_called_on_one_version(grid, server):
    grid.trials(models=["google:good"], **ONE)
    assert {request.path.split("/")[1] for request in [*server.probes, *server.chats]} == {"v1beta"}


@pytest.mark.parametrize("ending", ["MALFORMED_RESPONSE", "OTHER", "MISSING_THOUGHT_SIGNATURE"])
def test_gemini_s_own_failures_are_retried_and_then_missing(grid, server, ending):
    server.script = lambda request: Reply(finish=ending)
    (trial,) = grid.stored(grid.run(models=["google:good"], retries=1, **ONE))
    assert (trial.status, trial.scores["answer"].value, len(server.chats)) == ("provider_error", None, 2)


def test_a_reply_that_gemini_could_continue_was_cut_off(grid, server):
    server.script = lambda request: Reply("It is", finish="CONTINUATION")
    assert sum(grid.run(models=["google:good"], **ONE).experiment.provenance.cut_off.values()) == 1


@pytest.mark.parametrize(
    ("model", "chosen", "sent"),
    [
        ("gemini-3-pro", {}, None),
        ("gemini-3-pro", {"temperature": 0.3}, 0.3),
        ("gemini-3-pro@temperature=0.3", {}, 0.3),
        ("gemma-3", {}, 0.3),
    ],
)
def test_gemini_3_is_sent_only_a_chosen_temperature(grid, server, model, chosen, sent):
    results = grid.run(models=[f"google:{model}"], **chosen, **ONE)
    assert (server.chats[0].chat["temperature"], results.experiment.warnings) == (sent, [])


@pytest.mark.parametrize("provider", ["openai", "ollama", "fireworks", "anthropic", "google"])
@pytest.mark.parametrize(("served", "differs"), [("good-2026-05-01", False), ("good-mini", True)])
def test_the_model_that_answered_is_recorded_and_shown_if_it_differs(grid, server, provider, served, differs):
    field = "modelVersion" if provider == "google" else "model"
    server.script = lambda request: _shaped(request, "140") | {field: served}
    experiment = grid.run(models=[f"{provider}:good"], **ONE).experiment
    assert experiment.provenance.sent[f"{provider}:good"]["answered_by"] == [served]
    assert any(served in warning for warning in experiment.warnings) == differs


@pytest.mark.parametrize(
    ("model", "served", "doubted"),
    [
        ("good", ["good-mini"], True),
        ("good", ["good", "good-mini"], True),
        ("good-latest", ["good-2", "good-3"], True),
        ("good@answered_by=good-mini", ["poor"], True),
        ("good@answered_by=cheap", ["good"], True),
        ("good-latest", ["poor"], True),
        ("good-flash-latest", ["good-2.5-flash-lite"], True),
        ("good-2024-05-13", ["good-2024-11-20"], True),
        ("good-1000", ["good-5000"], True),
        ("good", ["good-0314", "good-0613"], True),
        ("me/good", ["them/good"], True),
        ("good-q8_0", ["good-Q4_K_M.gguf"], True),
        ("good", ["Owner/Good-Q4_K_M.gguf"], False),
        ("good", ["us.anthropic.good-20250929-v1:0"], False),
        ("good", ["good-08-2024"], False),
        ("host/me/good:nitro", ["me/good"], False),
        ("good-flash-latest", ["good-2.5-flash"], False),
        ("good-0", ["good-20260501"], False),
        ("good:free", ["good"], False),
        ("good-latest", ["good-2"], False),
        ("good@answered_by=good-mini", ["good-mini-2026-05-01"], False),
        ("good@answered_by=any", ["one", "two"], False),
    ],
)
def test_a_row_that_another_model_answered_is_not_picked(grid, server, model, served, doubted):
    names = cycle(served)
    server.script = lambda request: _shaped(request, "140") | {"model": next(names)}
    verdict = decide(grid.run(models=[f"openai:{model}"], architectures=["closed_book"]))
    assert (bool(verdict.doubts), verdict.pick is None) == (doubted, doubted)


@pytest.mark.parametrize("served", [["Owner/Big Model, v2@q4.gguf"], ["one", "two"]])
def test_the_name_that_the_doubt_suggests_ends_it(grid, server, served):
    names = cycle(served)
    server.script = lambda request: _shaped(request, "140") | {"model": next(names)}
    (doubt,) = decide(grid.run(models=["openai:good@temperature=0"], architectures=["closed_book"])).doubts
    suggested = doubt.message.rpartition("run it as ")[2]
    assert not decide(grid.run(models=[suggested], architectures=["closed_book"])).doubts
    assert "answered_by" not in server.chats[-1].body


def test_a_judge_that_another_model_answered_puts_its_scores_in_doubt(grid, server):
    def script(request):
        judging = request.body["model"] == "judge"
        return _shaped(request, competent(request)) | ({"model": "tiny"} if judging else {})

    server.script = script
    assert not decide(grid.run(models=["openai:good"], judge="openai:judge@answered_by=tiny", **ONE)).doubts
    (doubt,) = decide(grid.run(models=["openai:good"], judge="openai:judge", **ONE)).doubts
    assert "openai:judge was answered by tiny" in doubt.message


def test_an_alias_costs_what_the_model_behind_it_costs():
    def cost(row):
        return call_cost(f"openai:{row}", Usage(1000, 100), {})

    assert cost("gpt-4o-mini@answered_by=gpt-4o") == cost("gpt-4o") > cost("gpt-4o-mini")
    assert cost("gpt-4o-mini@answered_by=any") is None


def test_an_alias_with_its_owner_is_refused():
    with pytest.raises(InputError, match="without its owner"):
        ModelRef.parse("openai:fast@answered_by=openai/gpt-5")


@pytest.mark.parametrize("served", ["/home/ann/models/good.gguf", r"C:\Users\ann\good.gguf"])
def test_a_model_that_answers_with_its_path_is_recorded_without_its_folder(grid, server, served):
    server.script = lambda request: _shaped(request, "140") | {"model": served}
    experiment = grid.run(models=["openai:good"], **ONE).experiment
    assert experiment.provenance.sent["openai:good"]["answered_by"] == ["good.gguf"]


@pytest.mark.parametrize(
    ("published", "fetched"),
    [
        (["m-IQ1_S.gguf", "m-Q4_0.gguf", "m-Q6_K.gguf", "mmproj-Q4_K_M.gguf"], ["m-Q4_0.gguf"]),
        (
            ["m-IQ1_S.gguf", "m-Q4_K_M-00002-of-00002.gguf", "m-Q4_K_M-00001-of-00002.gguf"],
            ["m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf"],
        ),
    ],
)
def test_the_best_file_of_a_repository_is_fetched_whole(monkeypatch, tmp_path, published, fetched):
    asked = []
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda repo: published)
    monkeypatch.setattr(hub, "download", lambda repo, name, progress: asked.append(name) or Path(name))
    assert (embedded._fetch("owner/m", tmp_path, silent).name, asked) == (fetched[0], fetched)


def test_a_gated_repository_is_not_blamed_on_the_network(monkeypatch, server):
    def gated(*arguments, **options):
        raise GatedRepoError("", response=httpx.Response(403, request=httpx.Request("GET", server.url)))

    monkeypatch.setattr(hub, "hf_hub_download", gated)
    with pytest.raises(ProviderError, match="gated"):
        hub.download("owner/m", "m.gguf", silent)
