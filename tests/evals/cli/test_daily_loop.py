"""The files that `bakeoff init` writes, in a git repository, through a change that breaks the agent."""

import json
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.plan import read_plan
from bakeoff.evals.suites.loading import load_suite
from support.server import Raw

WORKFLOW = Path(".github/workflows/bakeoff.yml")
ANSWERS = {case.question: case.answers[0] for case in load_suite(DATA / "starter" / "suite").cases}


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.fixture
def project(bakeoff, server, monkeypatch, tmp_path):
    def model(request):
        question = next(each for each in ANSWERS if each in request.text)
        return "Ask the desk." if "Be coy" in request.text and "late fee" in question else ANSWERS[question]

    server.script = model
    git("init", "-q", "project")
    monkeypatch.chdir("project")
    assert bakeoff("init", ".").returncode == 0
    edit("experiment.toml", '["embedded:ibm-granite/granite-4.0-350m"]', '["openai:good"]')
    edit("experiment.toml", ', "corrective_rag"', "")
    git("add", ".")
    git("commit", "-qm", "Start")


def test_the_workflow_passes_actionlint(project):
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint")
    assert subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True).stdout == ""


def test_the_workflows_commands_go_green_then_red(project, bakeoff, monkeypatch, tmp_path):
    workflow = yaml.safe_load(WORKFLOW.read_text())
    steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["evaluate"]["steps"]}
    monkeypatch.setenv("BAKEOFF_CACHE", workflow["env"]["BAKEOFF_CACHE"])

    def job(step, runner):
        monkeypatch.setenv("BAKEOFF_HOME", str(tmp_path / runner))
        lines = steps[step].replace("$EXPERIMENT", workflow["env"]["EXPERIMENT"]).strip().splitlines()
        return [bakeoff(*shlex.split(line)[1:]).returncode for line in lines]

    assert job("Make the baseline", "main") == [0, 0]
    assert job("Compare with the baseline", "unchanged") == [0]
    edit("my_agent.py", "Answer briefly.", "Be coy.")
    git("commit", "-qam", "Break it")
    assert job("Compare with the baseline", "broken") == [1]
    comment = Path("comment.md").read_text()
    assert "Who may waive a late fee" in comment
    assert "bicycle" not in comment


def test_compare_names_the_commits_and_files_that_differ(project, bakeoff):
    Path("prompt.txt").write_text("One")
    git("add", ".")
    git("commit", "-qm", "Add a prompt")
    bakeoff("run", "experiment.toml", "--name", "before")
    Path("prompt.txt").write_text("Two")
    bakeoff("run", "experiment.toml", "--name", "after", "--temperature", 0)
    said = bakeoff("compare", "before", "after").stdout
    commit = git("rev-parse", "HEAD")[:10]
    assert f"A is at {commit}, and B at {commit} with uncommitted edits." in said
    assert "Files that differ: prompt.txt." in said
    assert "temperature" in said


@pytest.mark.parametrize(("most", "named"), [(300, True), (5, False)])
def test_compare_names_a_prompt_in_another_folder_of_a_small_repository(
    project, bakeoff, monkeypatch, most, named
):
    monkeypatch.setattr("bakeoff.evals.jobs.project.MAX_FILES", most)
    Path("app").mkdir()
    Path("app/agent.py").write_text("def answer(question): return 'No.'")
    for name in ("before", "after"):
        Path("prompt.txt").write_text(name)
        Path("app/near.txt").write_text(name)
        git("add", ".")
        git("commit", "-qm", name)
        bakeoff("run", "--suite", "suite", "--arch", "app/agent.py:answer", "--limit", 1, "--name", name)
    said = bakeoff("compare", "before", "after").stdout
    assert f"Files that differ: app/near.txt{', prompt.txt' * named}." in said


def test_compare_names_the_prompts_that_differ(grid, bakeoff):
    grid.run(name="before", limit=1)
    grid.run(name="after", limit=1, prompts={"generate": "Be brief. $documents $question"})
    assert "Prompts that differ: generate." in bakeoff("compare", "before", "after").stdout


def test_the_pytest_file_takes_the_command_lines_baseline(project, bakeoff, store, monkeypatch):
    edit("experiment.toml", '["my_agent.py:build"]', '["chain", "my_agent.py:build"]')
    bakeoff("run", "experiment.toml", "--name", "main")
    bakeoff("export", "main", "--all", "-o", "baseline.zip")
    edit("test_my_agent.py", "check(fail_under=0.5)", 'check(baseline="baseline.zip")')
    edit("my_agent.py", "Answer briefly.", "Be coy.")
    monkeypatch.setenv("MODEL", "openai:good")
    with pytest.raises(AssertionError, match=r"for my_agent\.py:build on"):
        runpy.run_path(str(Path("test_my_agent.py").resolve()))["test_my_agent_answers_most_questions"]()
    assert "A: my_agent.py:build on" in bakeoff("compare", "main", store.all()[0].name).stdout


def test_compare_names_the_files_that_differ_for_a_column_added_later(project, bakeoff):
    bakeoff("run", "experiment.toml", "--name", "it", "--replicates", 1)
    (agent,) = read_plan(Path("experiment.toml"), Path()).architectures
    edit("my_agent.py", "Answer briefly.", "Be coy.")
    assert bakeoff("extend", "it", "--arch", agent).returncode == 0
    settings = json.loads(bakeoff("compare", "it", "--json").stdout)["settings"]
    assert [name for name in settings if name.startswith("files")] == ["files.my_agent.py"]


def test_the_pytest_file_passes_and_then_names_what_broke(project, server, monkeypatch):
    monkeypatch.setenv("MODEL", "openai:good")
    test = runpy.run_path("test_my_agent.py")["test_my_agent_answers_most_questions"]
    test()
    server.script = lambda request: "Ask the desk."
    with pytest.raises(AssertionError, match="late fee"):
        test()


def test_replace_keeps_the_earlier_run_until_the_new_one_is_whole_and_passes(project, bakeoff, server, store):
    again = ["run", "experiment.toml", "--name", "main", "--replace", "--retries", 0]
    bakeoff(*again)
    first = store.named("main").id
    assert bakeoff(*again).returncode == 0
    (second,) = store.all()
    assert (second.name, second.id != first) == ("main", True)
    server.script = lambda request: "Ask the desk."
    assert bakeoff(*again, "--fail-under", 0.5).returncode == 1
    assert store.named("main").id == second.id
    server.script = lambda request: Raw(500)
    assert bakeoff(*again).returncode == 1
    assert store.named("main").id == second.id
