"""Unknown is not zero, and nothing is mixed, lost or ignored silently."""

import json
import sys
from pathlib import Path

import pytest

from bakeoff.evals import api
from bakeoff.evals.jobs.unused import unused_settings
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.trial.planned import planned_scorers
from support.ferries import no_judge, stop_after
from support.island import competent, write_files
from support.server import Raw, Reply, _openai, _shaped

AGENT = """
from langgraph.graph import START, MessagesState, StateGraph
def think(state):
    from parts.words import REPLY
    return {"messages": [("assistant", REPLY)]}
graph = StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()
"""
GENERATE = "$documents Be brief. Question: $question"


def counting(usage):
    return lambda request: _openai(request, Reply("It is 140.")) | {"usage": usage}


def report(bakeoff, name="it"):
    return json.loads(bakeoff("report", name, "--json").stdout)


def warnings_of(bakeoff, name="it"):
    return " ".join(report(bakeoff, name)["recommendation"]["warnings"])


@pytest.mark.parametrize(
    "usage",
    [None, {"total_tokens": 110}, dict.fromkeys(["prompt_tokens", "completion_tokens", "total_tokens"])],
)
def test_a_reply_with_no_count_is_charged_the_most_that_it_can_cost(ferries, server, store, usage):
    server.script = counting(usage)
    done = ferries("--name", "it", "--max-cost", 0.01, "--concurrency", 1, "--json", model="gpt-4o")
    assert done.returncode == 1
    assert json.loads(done.stdout)["cells"][0]["total_cost_usd"] is None
    assert store.named("it").done == 1


def test_a_cap_stops_scoring_again_on_an_unknown_cost(ferries, bakeoff, server):
    ferries("--name", "it", "--max-cost", 0.5, "--concurrency", 1, model="gpt-4o")
    server.script = lambda request: _openai(request, Reply("yes")) | {"usage": None}
    assert "spending cap" in bakeoff("rescore", "it", "--judge", "openai:gpt-4o").stderr
    assert "needs a price" in bakeoff("rescore", "it", "--judge", "openai:judge").stderr


def test_scoring_again_while_the_judge_is_down_changes_nothing(ferries, bakeoff, server, store):
    ferries("--name", "it")
    before = report(bakeoff)
    server.script = no_judge
    done = bakeoff("rescore", "it", "--judge", "openai:judge")
    assert done.returncode == 1
    assert "scripted failure" in done.stderr
    assert report(bakeoff)["cells"] == before["cells"]
    assert warnings_of(bakeoff) == ""
    assert store.named("it").plan.judge is None


def test_a_judge_that_fails_halfway_leaves_a_warning_whose_advice_ends_it(ferries, bakeoff, server):
    ferries("--name", "it")
    server.script = lambda request: Raw(503) if "ferry 3?" in request.text else competent(request)
    assert bakeoff("rescore", "it", "--judge", "openai:judge").returncode == 1
    assert report(bakeoff)["cells"][0]["missing"] == 0
    assert "bakeoff rescore it --score answer" in warnings_of(bakeoff)
    server.script = competent
    assert bakeoff("rescore", "it", "--score", "answer").returncode == 0
    assert warnings_of(bakeoff) == ""


def test_the_scorer_named_is_the_one_in_the_working_folder(ferries, bakeoff, store, tmp_path, monkeypatch):
    write_files(tmp_path, {"sc.py": "def mine(): return 0.25", "other/sc.py": "def mine(): return 0.75"})
    ferries("--name", "it", "--score", "sc.py:mine")
    stop_after(store, "it", 4)
    monkeypatch.chdir(tmp_path / "other")
    bakeoff("rescore", "it", "--score", "sc.py:mine")
    bakeoff("resume", "it")
    assert report(bakeoff)["cells"][0]["further_scores"]["mine"]["mean"] == 0.75


def test_a_flag_beside_a_file_in_another_folder_names_the_scorer_here(ferries, bakeoff, tmp_path):
    write_files(tmp_path, {"sc.py": "def mine(): return 0.25", "other/sc.py": "def mine(): return 0.75"})
    ferries("--save", "other/run.toml")
    bakeoff("run", "other/run.toml", "--name", "it", "--score", "sc.py:mine")
    assert report(bakeoff)["cells"][0]["further_scores"]["mine"]["mean"] == 0.25


def test_a_judge_is_nothing_to_a_code_suite(grid, bakeoff, server, store):
    server.script = lambda request: "pass"
    before = grid.work(
        grid.create("it", suite="code", architectures=["closed_book"], limit=1, allow_code=True)
    )
    assert "No judge is used" in bakeoff("rescore", "it", "--judge", "openai:judge").stderr
    assert store.named("it") == before.experiment
    assert bakeoff("rescore", "it", "--judge", "openai:judge", "--score", "answer").returncode == 0
    assert store.named("it").plan.judge is None


def test_a_kinds_own_score_is_given_again_by_name(grid, bakeoff, store):
    experiment = grid.work(grid.create("it")).experiment
    assert bakeoff("rescore", "it", "--score", "recall").returncode == 0
    first = next(each for each in store.trials.each(experiment.id) if each.trial.case_id == "q1")
    assert [name for name, _ in first.history].count("recall") == 2
    assert store.named("it").plan.scores == ()


@pytest.mark.parametrize(
    ("suite", "settings"),
    [("shop", {}), ("code", {"allow_code": True}), ("tools", {}), (None, {"judge": "openai:judge"})],
)
def test_a_scorers_label_is_what_it_stores(grid, server, store, island, suite, settings):
    server.script = competent if suite is None else lambda request: "No."
    results = grid.run(suite=suite or str(island), architectures=["react"], limit=2, **settings)
    planned = planned_scorers(results.experiment.plan, store.suite(results.experiment, documents=True))
    for name, labels in store.trials.scorers(results.experiment.id).items():
        assert labels <= {scorer.label for scorer in planned[name].values()}


def test_a_resume_with_nothing_changed_warns_of_nothing(ferries, bakeoff, store):
    Path("sc.py").write_text("def mine(): return 1")
    ferries("--name", "it", "--score", "sc.py:mine", "--judge", "openai:judge")
    stop_after(store, "it", 4)
    bakeoff("resume", "it")
    assert "mix" not in warnings_of(bakeoff)


def test_a_resume_after_editing_a_scorer_warns_until_it_is_scored_again(ferries, bakeoff, store):
    Path("sc.py").write_text("def mine(): return 1")
    ferries("--name", "it", "--score", "sc.py:mine")
    stop_after(store, "it", 4)
    Path("sc.py").write_text("def mine(): return 0")
    bakeoff("resume", "it")
    assert "The mine scores mix" in warnings_of(bakeoff)
    bakeoff("rescore", "it", "--score", "mine")
    assert "mix" not in warnings_of(bakeoff)


def test_a_resume_after_editing_an_imported_module_is_refused(ferries, bakeoff, store, tmp_path):
    write_files(tmp_path, {"mine.py": AGENT, "parts/words.py": "REPLY = '140'"})
    ferries("--name", "it", arch="mine.py:graph")
    stop_after(store, "it", 4)
    write_files(tmp_path, {"parts/words.py": "REPLY = '7'"})
    assert "code of mine.py:graph has changed" in bakeoff("resume", "it").stderr
    assert store.named("it").done == 4


READS = """
import atexit, glob, os, pathlib, uuid
def on_loading(question, prompt=open("words/loaded.txt").read()):
    return prompt
def each_time(question):
    return pathlib.Path("words", "asked.txt").read_text()
def saves_on_leaving(question):
    atexit.register(pathlib.Path("words/asked.txt").write_text, "saved")
    return each_time(question)
def rewrites(question):
    return pathlib.Path("words/asked.txt").write_text("0140") and "140"
def reads_documents(question):
    return [open(name).read() for name in glob.glob("documents/*")] and each_time(question)
def keeps_notes(question):
    pathlib.Path(draft := uuid.uuid4().hex).write_text(question)
    os.replace(draft, "notes.txt")
    with open("log.txt", "a") as log:
        log.write(open("notes.txt").read() + open("log.txt").read()[:9] + open(".env").read())
    return "140"
"""


@pytest.fixture
def reader(bakeoff, ferries, island, tmp_path):
    files = {"mine.py": READS, "words/loaded.txt": "140", "words/asked.txt": "140", ".env": "A=1"}
    write_files(tmp_path, files)
    return lambda name, *flags: bakeoff(
        "run", "--suite", island, "--replicates", 1, "--name", "it", "--arch", f"mine.py:{name}", *flags
    )


@pytest.mark.parametrize(
    ("agent", "file", "python"),
    [("on_loading", "loaded", ""), ("each_time", "asked", ""), ("each_time", "asked", sys.executable)],
)
def test_an_edited_prompt_file_is_neither_resumed_nor_passed(reader, bakeoff, store, agent, file, python):
    reader(f"{agent}@python={python}" if python else agent)
    (prompt := Path(f"words/{file}.txt")).write_text("It is 140.")
    gated = bakeoff("resume", "it", "--fail-under", 1)
    assert (gated.returncode, f"{file}.txt" in gated.stderr) == (1, True)
    stop_after(store, "it", 4)
    assert f"{file}.txt" in bakeoff("resume", "it", "--fail-under", 1).stderr
    assert store.named("it").done == 4
    prompt.write_text("140")
    assert bakeoff("resume", "it", "--fail-under", 1).returncode == 0


def test_an_agent_with_an_edited_prompt_file_can_be_added_as_a_column(reader, bakeoff):
    reader("each_time")
    Path("words/asked.txt").write_text("7")
    assert bakeoff("extend", "it", "--arch", "mine.py:each_time").returncode == 0
    assert sorted(cell["answer"]["mean"] for cell in report(bakeoff)["cells"]) == [0, 1]
    assert "mix" not in warnings_of(bakeoff)


def test_a_prompt_file_that_is_edited_during_a_run_is_a_doubt(ferries, bakeoff, server, tmp_path):
    agent = "def ask(question, model): return model.invoke(open('prompt.txt').read()).text"
    write_files(tmp_path, {"mine.py": agent, "prompt.txt": "Be brief."})
    server.script = lambda request: (tmp_path / "prompt.txt").write_text(f"{request.text}!") and "140"
    done = ferries("--fail-under", 1, "--concurrency", 1, "--name", "ran", arch="mine.py:ask")
    assert (done.returncode, "The file prompt.txt of" in done.stderr) == (1, True)
    bakeoff("export", "ran", "-o", "ran.csv")
    bakeoff("import", "ran.csv", "--name", "it")
    assert report(bakeoff)["recommendation"]["pick"] is None


def test_a_file_that_an_agent_saves_as_it_exits_may_change(reader, bakeoff):
    reader("saves_on_leaving")
    assert Path("words/asked.txt").read_text() == "saved"
    assert bakeoff("resume", "it", "--fail-under", 1).returncode == 0


def test_a_file_that_another_column_writes_may_change(reader, bakeoff):
    reader("each_time")
    bakeoff("extend", "it", "--arch", "mine.py:rewrites")
    assert bakeoff("resume", "it", "--fail-under", 0).returncode == 0


def test_many_documents_neither_swell_the_record_nor_hide_a_prompt(reader, store, tmp_path):
    write_files(tmp_path, {f"documents/{number}.txt": "A ferry." for number in range(400)})
    reader("reads_documents")
    (files,) = store.named("it").provenance.files_read.values()
    assert (len(files), str(tmp_path / "words/asked.txt") in files) == (300, True)


def test_an_agents_own_notes_its_keys_and_files_that_it_never_read_may_change(
    reader, bakeoff, store, tmp_path
):
    assert reader("keeps_notes", "--fail-under", 1).returncode == 0
    stop_after(store, "it", 4)
    write_files(tmp_path, {"words/asked.txt": "7", ".env": "A=2", "log.txt": ""})
    assert bakeoff("resume", "it", "--fail-under", 1).returncode == 0


def test_a_score_that_later_trials_lack_is_warned_of(ferries, bakeoff, store):
    again = ["rescore", "it", "--judge", "openai:judge", "--score", "answer_relevance"]
    ferries("--name", "it")
    stop_after(store, "it", 4)
    bakeoff(*again)
    bakeoff("resume", "it")
    assert "Later trials have no answer_relevance" in warnings_of(bakeoff)
    bakeoff(*again)
    assert "Later trials" not in warnings_of(bakeoff)


def test_a_resume_against_another_endpoint_names_both(ferries, bakeoff, server, store, monkeypatch):
    ferries("--name", "it", "--judge", "openai:judge")
    stop_after(store, "it", 4)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other/v1")
    bakeoff("resume", "it")
    assert f"{server.url}/v1 and {server.url}/other/v1" in warnings_of(bakeoff)
    assert "endpoint that judged answer changed" in warnings_of(bakeoff)


@pytest.mark.parametrize("model", ["good", "judge"])
def test_a_resume_that_another_version_answers_names_both(ferries, bakeoff, server, store, model):
    def script(request):
        named = {"model": f"{model}-{version}"} if request.body["model"] == model else {}
        return _shaped(request, competent(request)) | named

    server.script, version = script, "0314"
    ferries("--name", "it", "--judge", "openai:judge")
    stop_after(store, "it", 4)
    version = "0613"
    assert bakeoff("resume", "it", "--fail-under", 0).returncode != 0
    assert f"answered by {model}-0314, {model}-0613" in warnings_of(bakeoff)


def test_an_endpoint_that_served_no_trial_is_no_mixture(ferries, bakeoff, server, monkeypatch):
    server.script = lambda request: Raw(500)
    ferries("--name", "it")
    server.script = competent
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other/v1")
    assert bakeoff("resume", "it", "--retry-errors").returncode == 0
    assert "mix" not in warnings_of(bakeoff)


def test_an_unused_prompt_warns_before_the_run_and_on_the_results(bakeoff, island):
    from bakeoff.agents.architectures.sql_graph import WRITE

    settings = {
        "suite": str(island),
        "models": ["openai:good"],
        "architectures": ["corrective_rag"],
        "limit": 1,
    }
    Path("run.toml").write_text(make_plan(**settings, prompts={"sql_write": f"Do. {WRITE.text}"}).to_toml())
    done = bakeoff("run", "run.toml", "--name", "it")
    assert done.returncode == 0
    assert "'sql_write' has no effect" in done.stderr
    assert "'sql_write' has no effect" in warnings_of(bakeoff)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            {"architectures": ["mine.py:graph"], "prompts": {"generate": GENERATE}},
            "unless mine.py:graph uses",
        ),
        ({"architectures": ["mine.py:graph"], "prompts": {"rewrite": "$question"}}, "never sends it"),
        ({"prompts": {"hyde": "$question"}}, "the option hyde is not set"),
        ({"architectures": ["chain", "closed_book@k=5"]}, "'k' of closed_book@k=5"),
        ({"options": {"embedder": "openai:small"}}, "bm25 embeds nothing"),
        ({"variants": {"terse": {"architecture": "chain"}}}, "not among the architectures"),
        ({"prices": {"openai:god": {"input": 1, "output": 1}}}, "price of openai:god"),
        ({"models": ["openai:good@max_tokens=9"], "prices": {"openai:good": {"input": 1, "output": 1}}}, ""),
        (
            {
                "options": {"retriever": "dense", "embedder": "openai:small"},
                "prices": {"openai:small": {"input": 1, "output": 0}},
            },
            "",
        ),
        ({"suite": "shop", "architectures": ["react"], "web": "tavily"}, "does not search the web"),
        ({"suite": "code", "architectures": ["react"], "judge": "openai:judge"}, "uses a judge"),
        ({"suite": "tools", "architectures": ["react@select=model"]}, "does not select tools"),
        ({"prompts": {"hyde": "$question"}, "options": {"hyde": True}}, ""),
        (
            {
                "architectures": ["chain", "closed_book"],
                "prompts": {"generate": GENERATE},
                "options": {"k": 5},
            },
            "",
        ),
    ],
)
def test_a_setting_with_no_effect_is_named(island, settings, said):
    Path("mine.py").write_text(AGENT)
    plan = make_plan(
        **{"suite": str(island), "models": ["openai:good"], "architectures": ["chain"]} | settings
    )
    warnings = unused_settings(plan, load_suite(plan.suite))
    assert len(warnings) == (1 if said else 0)
    assert said in "".join(warnings)


def test_the_api_warns_when_a_cell_has_no_score(island, server):
    server.script = no_judge
    with pytest.warns(UserWarning, match="no answer score at all"):
        api.run(island, "openai:good", ["chain"], judge="openai:judge", replicates=1, retries=0)


def test_a_stopped_run_is_still_unfinished_and_warned_of_after_export_and_import(ferries, bakeoff, store):
    ferries("--name", "it", "--price", "openai:other=1,1")
    stop_after(store, "it", 4)
    bakeoff("export", "it", "-o", "copy.csv")
    bakeoff("import", "copy.csv")
    assert report(bakeoff, "copy")["state"] == "stopped"
    assert "Only 4 of 12 trials" in warnings_of(bakeoff, "copy")
    assert "price of openai:other" in warnings_of(bakeoff, "copy")


def test_a_retriever_is_measured_as_a_run_would_use_it(grid, bakeoff, tmp_path):
    files = {
        "suite.toml": '[retrieval]\nretriever = "bm25"\nchunk_size = 60\nchunk_overlap = 0\n',
        "questions.csv": "question,answer,sources\nWhen does the ferry sail?,noon,short.md\n",
        "corpus/long.md": "\n\n".join(f"Ferry sail, ferry sail, ferry sail, part {n}." for n in range(6)),
        "corpus/short.md": "At noon each day, weather allowing, goes the ferry.",
    }
    suite = write_files(tmp_path / "chunks", files)
    (trial,) = grid.trials(suite=str(suite), architectures=["chain"])
    assert trial.scores["recall"].value == 0
    assert json.loads(bakeoff("retrieval", "--suite", suite, "--json").stdout)["recall@3"] == 0


@pytest.mark.parametrize(
    ("table", "command"), [("trials", "report"), ("trials", "export"), ("suites", "resume")]
)
def test_a_damaged_page_gets_a_clear_message(grid, bakeoff, store, tmp_path, monkeypatch, table, command):
    grid.work(grid.create("it"))
    store.database.read("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    (page,) = store.database.read("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    (size,) = store.database.read("PRAGMA page_size").fetchone()
    damaged = bytearray(store.database.path.read_bytes())
    damaged[(page - 1) * size : page * size] = b"\xff" * size
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / "bakeoff.sqlite").write_bytes(damaged)
    monkeypatch.setenv("BAKEOFF_HOME", str(tmp_path / "copy"))
    done = bakeoff(command, "it")
    assert done.returncode == 1
    assert "The store is damaged" in done.stderr
