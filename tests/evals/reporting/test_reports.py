"""Verdicts, gates, exports and imports."""

import json

import pandas as pd
import pytest

from bakeoff.evals.analysis.comparing import Side, differing_settings, pair
from bakeoff.evals.exchange.export import TRIAL_COLUMNS
from support.island import competent
from support.server import Raw, call

HEADER = "model,architecture,case_id,replicate,answer_score"


@pytest.fixture
def report(bakeoff, tmp_path):
    """Imports cells given as (right answers out of `cases`, latency, cost), and gives the report."""

    def report(cells, *flags, cases=200):
        rows = [
            f"m,{name},q{case},1,{int(case < right)},{latency},{cost}"
            for name, (right, latency, cost) in cells.items()
            for case in range(cases)
        ]
        (tmp_path / "t.csv").write_text("\n".join([f"{HEADER},latency_s,cost_usd", *rows]))
        assert bakeoff("import", "t.csv", "--name", "t").returncode == 0
        return json.loads(bakeoff("report", "t", "--json", *flags).stdout)["recommendation"]

    return report


def test_four_of_five_against_three_of_five_is_too_close_to_call(report):
    verdict = report({"a": (4, 1, 1), "b": (3, 1, 1)}, cases=5)
    assert (verdict["winner"], verdict["leader"]["architecture"]) == (None, "a")
    assert "Too close to call" in verdict["text"]
    assert "more questions would settle a gap of 0.20" in verdict["text"]


def test_a_clear_gap_names_a_winner(report):
    assert report({"a": (180, 1, 1), "b": (120, 1, 1)})["winner"] == {"model": "m", "architecture": "a"}


@pytest.fixture
def mixed(grid, server):
    """A run with right and wrong answers, a loop, an outage, and text that a spreadsheet would run."""

    def script(request):
        question = request.text.rpartition("Question:")[2]
        if request.model == "poor" and "Lima" in question:
            return Raw(500)
        if request.model == "poor" and request.tools:
            return call("retrieve_documents", query="ferry")
        bakery = "Who runs" in question and not request.fields and not request.tools
        return '=HYPERLINK("x"), é\n</script><img src=x> \ud800' if bakery else competent(request)

    server.script = script
    settings = {
        "models": ["openai:gpt-4o", "openai:poor"],
        "architectures": ["react", "corrective_rag"],
        "max_calls": 9,
    }
    return grid.work(grid.create("=<b>it", replicates=2, **settings))


def test_export_import_and_report_give_the_same_summary(bakeoff, mixed, tmp_path):
    name = mixed.experiment.name
    bakeoff("export", name, "--table", "trials", "-o", "trials.csv")
    assert bakeoff("import", "trials.csv", "--name", "copy").returncode == 0
    original, copy = (json.loads(bakeoff("report", each, "--json").stdout) for each in (name, "copy"))
    assert {status for cell in original["cells"] for status in cell["statuses"]} >= {
        "ok",
        "limit",
        "provider_error",
    }
    assert any("Scores are missing" in warning for warning in copy["recommendation"]["warnings"])
    for report in (original, copy):
        report["cells"].sort(key=lambda cell: (cell["model"], cell["architecture"]))
        del report["experiment"], report["recommendation"]["warnings"]
    assert original == copy


def test_csv_files_open_in_pandas_with_no_formula_and_missing_as_empty(bakeoff, mixed):
    tables = {}
    for table in ("trials", "steps", "summary"):
        bakeoff("export", mixed.experiment.name, "--table", table, "-o", "out.csv")
        tables[table] = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
        assert not tables[table].map(lambda cell: cell.startswith(("=", "+", "@"))).any(axis=None)
    trials, steps = tables["trials"], tables["steps"]
    assert tuple(trials.columns[:20]) == TRIAL_COLUMNS
    assert set(trials[trials["status"] == "provider_error"]["answer_score"]) == {""}
    assert set(trials[trials["status"] == "limit"]["answer_score"]) == {"0.0"}
    assert "retrieve_documents > grade_documents > generate_answer" in set(trials["trajectory"])
    assert set(steps[steps["kind"] != "node"]["parent_id"]) <= set(steps["span_id"])


def test_the_html_report_keeps_text_as_text(bakeoff, mixed, tmp_path):
    assert bakeoff("report", mixed.experiment.name, "--html", "-o", "r.html").returncode == 0
    body = (tmp_path / "r.html").read_text().partition("</head>")[2]
    assert ("=&lt;b&gt;it" in body, "<b>it" in body, "src=" in body) == (True, False, False)


def test_two_cells_are_compared_by_question_path_cause_and_setting(mixed):
    good, poor = (
        Side(mixed, ("openai:gpt-4o", "corrective_rag")),
        Side(mixed, ("openai:poor", "corrective_rag")),
    )
    looping = Side(mixed, ("openai:poor", "react"))
    assert pair(good, poor, "answer").means == {"q1": (1, 0), "q2": (1, 0), "q3": (0, 0)}
    assert poor.failures() == {"right context, wrong answer": 6}
    assert (looping.failures(), looping.paths()) == (
        {"loop or overrun": 6},
        {("retrieve_documents", "limit"): 6},
    )
    assert set(differing_settings(good, poor)) == {"model"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("model,architecture,case_id,score\nm,a,1,1", "no column called replicate"),
        ("model,architecture,case_id,replicate\nm,a,1,1", "no scores"),
        (f"{HEADER}\nm,a,1,1,1\nm,a,2,1,4", "row 3: answer_score is 4"),
        (f"{HEADER}\nm,a,1,1,1\nm,a,1,1,0", "row 3: an earlier row"),
        (f"{HEADER}\nm,a,1,1,good", "must be a number"),
        (f"{HEADER},status\nm,a,1,1,1,broke", "status is 'broke'"),
        (f'{HEADER},input_tokens\nm,a,1,1,1,"1,200"', "thousands or a decimal"),
    ],
)
def test_a_bad_import_names_the_row_and_stores_nothing(bakeoff, store, tmp_path, text, said):
    (tmp_path / "t.csv").write_text(text)
    ran = bakeoff("import", "t.csv", "--name", "t")
    assert (ran.returncode, said in ran.stderr, store.all()) == (2, True, [])


def test_another_tools_file_is_scored_by_our_rules(bakeoff, tmp_path):
    rows = [
        "Model;Architecture;Case ID;Replicate;Score;Status",
        "m;a;007;0;0,5;",
        "m;a;7;0;TRUE;",
        "m;a;8;0;;timeout",
        "m;a;9;0;;",
    ]
    (tmp_path / "t.csv").write_text("\r\n".join(rows), "utf-16")
    bakeoff("import", "t.csv")
    (cell,) = json.loads(bakeoff("report", "t", "--json").stdout)["cells"]
    assert (cell["cases"], cell["missing"], cell["answer"]["mean"], cell["trajectory"]["mean"]) == (
        3,
        1,
        0.5,
        None,
    )
    assert bakeoff("resume", "t").returncode == 2


def test_gates_fail_on_a_low_score_a_shown_regression_or_too_little_measured(bakeoff, island, server):
    rows = "".join(f"How many ride ferry {number}?,140\n" for number in range(8))
    (island / "questions.csv").write_text(f"question,answer\n{rows}")

    def run(model, *flags):
        common = ["--suite", island, "--arch", "chain", "--replicates", 1, "--retries", 0]
        return bakeoff("run", *common, "--model", f"openai:{model}", *flags)

    assert run("good", "--name", "base", "--fail-under", 1).returncode == 0
    assert run("good", "--baseline", "base").returncode == 0
    assert "under 0.5" in run("poor", "--fail-under", 0.5).stderr
    regressed = run("poor", "--baseline", "base")
    assert (regressed.returncode, "1.00 below the baseline" in regressed.stderr) == (1, True)
    server.script = lambda request: competent(request) if "ferry 1" in request.text else Raw(500)
    assert "too few scores" in run("good", "--fail-under", 0.5).stderr
