import _thread
import asyncio
import gc
import runpy
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from plotly.graph_objects import Figure

from bakeoff.agents.architectures import chain
from bakeoff.evals import api
from bakeoff.evals.records.locations import DATA, bundled_suites
from bakeoff.evals.records.settings import read_settings
from bakeoff.evals.suites.loading import load_suite
from support.island import competent
from support.server import Raw


def build(model, tools):
    return chain.build(model, tools)


def names_a_number(answer):
    return any(letter.isdigit() for letter in answer)


def test_a_notebook_runs_its_own_functions_inside_its_event_loop(island):
    async def cell():
        models, columns = ["openai:good", "openai:poor"], [build, "corrective_rag"]
        return api.run(island, models, columns, scores=[names_a_number, ("yes", lambda: True)], replicates=1)

    before, frozen = (gc.get_threshold(), gc.isenabled()), gc.get_freeze_count()
    # In a thread, since Playwright may keep an event loop running in this one.
    with ThreadPoolExecutor(1) as thread:
        report = thread.submit(asyncio.run, cell()).result()
    assert (gc.get_threshold(), gc.isenabled()) == before and gc.get_freeze_count() <= frozen

    summary = report.summary
    assert summary["architecture"].tolist() == ["python:build", "corrective_rag"] * 2
    assert summary["answer_mean"].tolist() == [0.75, 1, 0.25, 0.5]
    assert summary["names_a_number_mean"].tolist() == [0.5] * 4
    assert summary["yes_mean"].tolist() == [1] * 4
    assert not (summary["total_cost_usd"] > 0).any()
    assert report.finished and len(report.trials) == 16
    assert report.steps["input_tokens"].sum() == report.trials["input_tokens"].sum() > 0
    assert "corrective_rag" in report.verdict().headline + " ".join(report.verdict().sentences)
    assert all(
        isinstance(each, Figure) for each in (report.heatmap(), report.frontier(), report.step_times())
    )
    assert api.load(report.name).trials.equals(report.trials)


def test_an_interrupt_stops_the_run_and_it_resumes(island, server, store, bakeoff, monkeypatch):
    released = threading.Event()

    def script(request):
        if len(server.chats) == 3:
            _thread.interrupt_main()
            released.wait(30)
        return competent(request)

    server.script = script
    with pytest.raises(KeyboardInterrupt, match=r"api\.resume\('mine'\)"):
        api.run(island, "openai:good", build, name="mine", replicates=1, concurrency=1)
    released.set()
    assert (store.named("mine").state, store.named("mine").done) == ("stopped", 2)
    assert not api.load("mine").finished

    refused = bakeoff("resume", "mine")
    assert refused.returncode == 2 and "api.resume(NAME, build)" in refused.stderr
    monkeypatch.setattr(api, "_GIVEN", {})
    assert sorted(api.resume("mine", build).trials["case_id"]) == ["q1", "q2", "q3", "q4"]


def test_a_failed_service_raises_and_a_resume_remembers_the_functions(island, server):
    server.script = lambda request: Raw(401)
    with pytest.raises(api.ProviderError):
        api.run(island, "openai:good", [build], name="mine", replicates=1)
    server.script = competent
    assert api.resume("mine").finished


@pytest.mark.parametrize(
    ("architectures", "settings", "message"),
    [
        ([lambda model, tools: None], {}, "needs a name"),
        ([build, ("build", chain.build)], {}, "needs a name"),
        ([("five", 5)], {}, "must be a LangGraph graph"),
        (["chain"], {"replicate": 2}, "replicate: not a setting"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(island, store, architectures, settings, message):
    with pytest.raises(api.InputError, match=message):
        api.run(island, ["openai:good"], architectures, **settings)
    assert store.all() == []


def test_models_that_no_agent_can_take_are_warned_of(island, server):
    def answer(question):
        return "140"

    with pytest.warns(UserWarning, match="The models have no effect"):
        api.run(island, ["openai:good"], [answer], limit=1, replicates=1)


def test_init_writes_an_example_that_runs(bakeoff, server, store, monkeypatch, capsys):
    answers = {case.question: case.answers[0] for case in load_suite(DATA / "starter" / "suite").cases}
    server.script = lambda request: (
        '{"score": "yes"}' if request.fields else next(answers[q] for q in answers if q in request.text)
    )
    assert bakeoff("init", "start").returncode == 0
    # Not the command's own loop, which would change this process's garbage collector.
    monkeypatch.setattr("bakeoff.evals.jobs.loop.run", asyncio.run)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    done = bakeoff("run", "start/experiment.toml", "--model", "openai:good", "--name", "file")
    assert done.returncode == 0, done.stderr

    monkeypatch.syspath_prepend("start")
    monkeypatch.setattr(sys, "argv", ["run_grid.py", "openai:good"])
    runpy.run_path("start/run_grid.py")
    assert "python:build" in capsys.readouterr().out
    for name in ("file", "larkfield-1"):
        summary = api.load(name).summary
        assert summary["trajectory_mean"].tolist() == [1, 1]
        assert (summary["answer_mean"] > 0.5).all() and summary["concise_mean"].notna().all()

    shutil.copy("start/settings.example.toml", store.home / "settings.toml")
    assert list(read_settings().endpoints) == ["workstation", "vllm"]
    assert "starter" not in bundled_suites()


def test_init_never_overwrites(bakeoff):
    Path("my_agent.py").write_text("mine")
    done = bakeoff("init", ".")
    assert done.returncode == 2 and "my_agent.py" in done.stderr
    assert Path("my_agent.py").read_text() == "mine" and not Path("experiment.toml").exists()
