"""Each tutorial, followed from its page, with the local server in place of the real models."""

import re
import runpy
import shlex
from pathlib import Path

import httpx
import pytest

from bakeoff.evals import api
from bakeoff.evals.records.locations import DATA, ROOT
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.workshop.room import Codes
from support.app import App

pytestmark = pytest.mark.slow

STAND_INS = {
    "embedded:ibm-granite/granite-4.0-350m": "openai:good",
    "embedded:HuggingFaceTB/SmolLM2-135M-Instruct": "openai:poor",
}


def served(text):
    for real, stand_in in STAND_INS.items():
        text = text.replace(real, stand_in)
    return text


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def typed(code):
    return [shlex.split(served(line))[1:] for line in code.splitlines()]


@pytest.fixture
def follow(bakeoff):
    """Does what a tutorial says, and gives each command's result. `smaller` is added to each run."""

    def follow(name, smaller=()):
        done = []
        for language, code in blocks(f"docs/tutorials/{name}.md"):
            if language == "python":
                Path(re.match(r"# (\S+)", code)[1]).write_text(code, "utf-8")
            elif language == "diff":
                agent, (old, new) = Path("my-bakeoff/my_agent.py"), (line[1:] for line in code.splitlines())
                agent.write_text(agent.read_text().replace(old, new))
            elif language == "sh":
                for arguments in typed(code):
                    done.append(bakeoff(*arguments, *(smaller if arguments[0] == "run" else ())))
                    for settings in Path().glob("*/experiment.toml"):
                        settings.write_text(served(settings.read_text()))
        return done

    return follow


@pytest.fixture
def reads_the_documents(server):
    """A model that knows an answer of the starter suite only when it is sent the source."""
    suite = DATA / "starter" / "suite"
    cases = load_suite(suite).cases

    def script(request):
        if request.fields:
            return "Yes."
        for case in cases:
            source = (suite / "corpus" / case.sources[0]).read_text().splitlines()[-1]
            if case.question in request.text and source in request.text:
                return case.answers[0]
        return "I don't know."

    server.script = script


def codes(done):
    return [each.returncode for each in done]


def test_choose_a_model(follow, server):
    server.script = lambda request: "I don't know."
    run, compare = follow("choose-a-model", ["--limit", "2", "--set", "retriever=bm25"])
    assert codes([run, compare]) == [0, 0]
    assert len(api.load("first").summary) == 6
    assert "2 shared questions" in compare.stdout


def test_evaluate_your_agent(follow, reads_the_documents):
    assert codes(follow("evaluate-your-agent")) == [0, 0]
    scores = api.load("mine").summary[["architecture", "answer_mean", "concise_mean"]]
    assert scores.to_numpy().tolist() == [["agent.py:answer", 1, 1], ["closed_book", 0, 1]]


def test_test_conversations(follow, server):
    server.script = lambda request: "No."
    assert codes(follow("test-conversations", ["--limit", "2"])) == [0]
    scores = api.load("desk").summary[["architecture", "answer_mean"]]
    assert scores.to_numpy().tolist() == [["react", 0], ["confirm_first", 0]]


def test_guard_a_pull_request(follow, reads_the_documents):
    done = follow("guard-a-pull-request")
    assert codes(done) == [0, 0, 0, 1]
    assert sorted(re.findall(r"Gate (\w+): (\S+)", done[-1].stderr)) == [
        ("failed", "my_agent.py:build"),
        ("passed", "corrective_rag"),
    ]
    assert "Who may waive a late fee?" in Path("comment.md").read_text("utf-8")


def test_teach_a_room(bakeoff, executable, store, tmp_path, monkeypatch):
    (prepare,), (ui,) = (
        typed(code) for kind, code in blocks("docs/tutorials/teach-a-room.md") if kind == "sh"
    )

    async def no_download(name, resources):
        pass

    # tests/test_real_models.py prepares the real models.
    monkeypatch.setattr("bakeoff.evals.jobs.preparing.downloads.open_embedder", no_download)
    assert bakeoff(*prepare, "--model", "ollama:good", "--suite", "helpdesk").returncode == 0
    flags = ["--model", "ollama:good", "--address", "127.0.0.1", "--port"]
    app = App([executable, *ui, *flags], tmp_path / "app.log")
    try:
        assert "Join code" in httpx.get(app.url, follow_redirects=True).text
        assert f"Join code: {Codes.kept_in(store.home).join}" in app.log.read_text()
    finally:
        app.close()


def test_the_readme_scores_a_function_in_ten_lines(capsys):
    (code,) = (code for language, code in blocks("README.md") if language == "python")
    assert len(code.splitlines()) <= 10
    Path("score.py").write_text(code)
    runpy.run_path("score.py", run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-1].split()[1] == "0.5"
