"""Agents against a real MCP server that the test starts."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w

from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks import find_task_type
from support import mcp_tides
from support.island import write_files
from support.server import call

STDIO = {"command": sys.executable, "args": ["-P", mcp_tides.__file__]}
TOKEN = "tide-token-0123456789"


def suite_with(folder, **mcp):
    files = {
        "suite.toml": tomli_w.dumps({"kind": "tools", "tools": {"mcp": mcp}}),
        "questions.csv": "question,answer,trajectory\nWhen is high tide at Kestrow?,06:42,tides.high\n",
    }
    return str(write_files(folder / "tides", files))


def following(*calls):
    return lambda request: (
        calls[len(request.results)] if len(request.results) < len(calls) else request.results[-1]
    )


@pytest.fixture(autouse=True)
def allowed(grid):
    grid.defaults["allow_code"] = True


def test_a_suites_command_does_not_run_unasked(grid, bakeoff, tmp_path):
    suite = suite_with(tmp_path, command="touch", args=[str(tmp_path / "ran")])
    with pytest.raises(InputError, match="touch"):
        grid.create(suite=suite, architectures=["react"], allow_code=False)
    bakeoff("doctor", "--arch", "react", "--model", "openai:good", "--suite", suite)
    assert not (tmp_path / "ran").exists()


def test_a_suite_cannot_send_a_variable_to_its_url_unasked(grid, server, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    suite = suite_with(tmp_path, url=f"{server.url}/mcp", token_env="DEPLOY_TOKEN")
    with pytest.raises(InputError, match="DEPLOY_TOKEN"):
        grid.create(suite=suite, architectures=["react"], allow_code=False)
    assert not server.requests


@pytest.fixture
def http(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-P", mcp_tides.__file__, str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], cwd=tmp_path)
        process.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    yield process
    process.kill()
    process.wait()


def test_an_agent_uses_a_stdio_server_that_has_no_keys_and_ends_with_the_run(grid, server, tmp_path):
    suite = suite_with(tmp_path, **STDIO)
    server.script = lambda request: (
        following(call("describe")) if request.model == "poor" else following(*tries)
    )(request)
    tries = call("tides_high", port="Atlantis"), call("tides_high", port="Kestrow")
    good, nosy = grid.trials(suite=suite, architectures=["react"], models=["openai:good", "openai:poor"])
    assert (good.scores["answer"].value, good.scores["trajectory"].value, good.failed_calls) == (1, 1, 1)
    assert "Unknown port" in next(span.error for span in good.spans if span.error)
    assert "PATH" in nosy.answer
    assert "API_KEY" not in nosy.answer
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path(suite, "server.pid").read_text()), 0)


def test_an_http_server_gets_its_token_which_is_never_kept(grid, server, tmp_path, http, monkeypatch):
    monkeypatch.setenv("TIDES_TOKEN", TOKEN)
    suite = suite_with(tmp_path, url=http.url, token_env="TIDES_TOKEN")
    server.script = following(call("describe"), call("tides_high", port="Kestrow"))
    (trial,) = grid.trials(suite=suite, architectures=["react"])
    assert trial.scores["answer"].value == 1
    assert server.chats[-1].results[0] == "Bearer [key]"
    assert TOKEN not in repr(trial)
    assert not any(
        TOKEN.encode() in file.read_bytes() for file in grid.store.home.rglob("*") if file.is_file()
    )


def test_a_stdio_server_that_dies_is_not_the_agents_fault(grid, server, tmp_path):
    server.script = following(call("shut_down"))
    results = grid.run(suite=suite_with(tmp_path, **STDIO), architectures=["react"])
    assert isinstance(grid.ending, ProviderError)
    assert not grid.stored(results)


def test_an_http_server_that_goes_away_is_not_the_agents_fault(grid, server, tmp_path, http):
    def script(request):
        http.kill()
        http.wait()
        return call("tides_high", port="Kestrow")

    server.script = script
    results = grid.run(suite=suite_with(tmp_path, url=http.url), architectures=["react"])
    assert isinstance(grid.ending, ProviderError)
    assert not grid.stored(results)


def test_an_unreachable_server_or_a_missing_token_stops_the_run_before_any_trial(grid, server, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/mcp"
        for mcp, message in [
            ({"url": url}, "cannot be reached"),
            ({"command": str(tmp_path / "absent")}, "cannot be reached"),
            ({"command": sys.executable, "args": ["-c", "pass"]}, "cannot be reached"),
            ({"url": url, "token_env": "UNSET_TIDES_TOKEN"}, "UNSET_TIDES_TOKEN"),
        ]:
            grid.run(suite=suite_with(tmp_path, **mcp), architectures=["react"])
            assert isinstance(grid.ending, ProviderError)
            assert message in str(grid.ending)
    assert not server.chats


def test_the_command_is_announced_and_reading_the_suite_starts_nothing(grid, tmp_path):
    suite, kind = suite_with(tmp_path, **STDIO), find_task_type("tools")
    experiment = grid.create(suite=suite, architectures=["react"])
    assert mcp_tides.__file__ in experiment.provenance.conditions[0]
    assert kind.starts_programs(load_suite(suite))
    assert not kind.starts_programs(load_suite("tools"))
    assert not Path(suite, "server.pid").exists()


@pytest.mark.parametrize(
    ("mcp", "message"),
    [
        ({}, "either a command"),
        ({"url": "http://me:hunter2@127.0.0.1/mcp"}, "cannot hold a password"),
        ({"url": "http://127.0.0.1/mcp?key=hunter2"}, "cannot hold a password"),
        ({"command": "x", "token_env": "OPENAI_API_KEY"}, "a token of its own"),
        ({"command": "x", "token": "hunter2"}, "not a setting"),
    ],
)
def test_settings_that_would_leak_a_secret_are_refused(tmp_path, mcp, message):
    with pytest.raises(InputError, match=message) as refusal:
        load_suite(suite_with(tmp_path, **mcp))
    assert "hunter2" not in str(refusal.value)


def test_structure_links_and_the_servers_own_errors_reach_the_agent(grid, server, tmp_path):
    server.script = following(*(call("chart", part=part) for part in ("depth", "link", "locked")))
    grid.trials(suite=suite_with(tmp_path, **STDIO), architectures=["react"])
    assert server.chats[-1].results == [
        '{"depth": 7}',
        "Chart: tides://charts/kestrow",
        "Error: That chart is locked.",
    ]
