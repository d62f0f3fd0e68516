"""An experiment goes out as one file, and into another home whole."""

import io
import json
import shutil
from base64 import b64decode
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from releases import observing

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.exchange import archive, export
from bakeoff.evals.exchange.archive import read_archive, write_archive
from bakeoff.evals.records.locations import DATA, bundled_suites
from bakeoff.evals.reporting.report import report_json
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.storage.copying import TABLES
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import load_suite
from support.deciding import Row, finished, label
from support.logs import langsmith_runs, write_lines


def observed(store, experiment):
    tables = {name: io.StringIO() for name in export.TABLES}
    for name, out in tables.items():
        export.export(store, experiment, name, out)
    trials = [each.trial for each in store.trials.each(experiment.id)]
    verdict = report_json(decide(Results(store, experiment)))
    return {name: out.getvalue() for name, out in tables.items()}, trials, verdict, experiment.spent_usd


def handed_over(store, experiment, home="elsewhere"):
    write_archive(store, experiment.id, Path("sent.zip"))
    other = Store(Path(home).resolve())
    return other, read_archive(other, Path("sent.zip"))


def rewritten(change):
    """sent.zip, with `change(name, content)` applied to each member."""
    with ZipFile("sent.zip") as sent, ZipFile("changed.zip", "w") as changed:
        for name in sent.namelist():
            changed.writestr(name, change(name, sent.read(name)))
    return Path("changed.zip")


def test_every_table_is_either_carried_or_left_on_purpose(store):
    tables = store.database.read(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    )
    # These are about a home or several experiments.
    assert {name for (name,) in tables} - TABLES.keys() == {"loans", "holds", "improvements"}


@pytest.mark.parametrize("suite", bundled_suites())
def test_each_bundled_suite_arrives_with_equal_exports_and_verdict(grid, store, server, suite):
    server.script = lambda request: "It is 140."
    sent = grid.run(suite=suite, architectures=["closed_book"], limit=2, allow_code=True).experiment
    assert sent.done
    assert observed(*handed_over(store, sent)) == observed(store, sent)


def test_labels_still_correct_the_verdict_in_a_home_that_has_other_runs(grid, store):
    finished(grid, {"good": Row([1] * 14), "poor": Row([0] * 14)}, "first")
    sent = label(store, "first", 28, lambda item: "poor" in item.answer).experiment
    write_archive(store, sent.id, Path("sent.zip"))
    store.rename(sent.id, "original")
    copy = read_archive(store, Path("sent.zip"))
    assert decide(Results(store, copy)).corrected
    store.delete(copy.id)
    store.rename(sent.id, "first")
    assert observed(*handed_over(store, sent)) == observed(store, sent)


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_every_experiment_of_an_earlier_release_arrives_whole(release, server, tmp_path):
    observing.unpack(Path(observing.__file__).with_name(release), tmp_path, server.url)
    store = Store()
    assert store.all()
    for sent in store.all():
        assert observed(*handed_over(store, sent)) == observed(store, sent)


def test_a_log_that_arrived_loses_nothing_to_a_file_that_overlaps_it(bakeoff, store, monkeypatch):
    bakeoff("import", write_lines("monday.jsonl", langsmith_runs()), "--name", "log")
    other, log = handed_over(store, store.named("log"))
    kept = [each.database.read("SELECT trace, calls FROM logged_calls").fetchall() for each in (store, other)]
    assert kept[0] == kept[1] != []
    monkeypatch.setenv("BAKEOFF_HOME", "elsewhere")
    overlap = write_lines("tuesday.jsonl", langsmith_runs()[2:4])
    assert bakeoff("import", overlap, "--name", "log", "--append").returncode == 0
    assert observed(other, log)[1] == observed(store, store.named("log"))[1]


def test_a_questions_image_arrives_with_it(grid, store):
    Image.new("RGB", (20, 20)).save("photo.png")
    Path("photos.csv").write_text("question,answer,files\nHow many ride it?,140,photo.png\n")
    sent = grid.run(suite="photos.csv", architectures=["closed_book"]).experiment
    other, copy = handed_over(store, sent)
    (case,) = other.suite(copy, documents=True).cases
    assert b64decode(case.files[0].base64) == Path("photo.png").read_bytes()
    assert observed(other, copy) == observed(store, sent)


def test_no_key_is_in_the_file(grid, store):
    handed_over(store, grid.run().experiment)
    with ZipFile("sent.zip") as sent:
        assert not any(b"secret-" in sent.read(name) for name in sent.namelist())


def test_none_of_its_code_runs_where_it_arrives(bakeoff, island, monkeypatch):
    marks = "from pathlib import Path\nPath('ran').touch()\n"
    Path("mine.py").write_text(f"{marks}def agent(question): return '140'\ndef brief(answer): return 1\n")
    flags = ["--suite", island, "--arch", "mine.py:agent", "--score", "mine.py:brief", "--replicates", 1]
    assert bakeoff("run", *flags, "--name", "theirs").returncode == 0
    bakeoff("export", "theirs", "--all", "-o", "sent.zip")
    Path("ran").unlink()
    monkeypatch.setenv("BAKEOFF_HOME", "elsewhere")
    commands = {
        "import sent.zip": 0,
        "report theirs": 0,
        "rescore theirs --judge match": 0,
        "rescore theirs --score brief": 2,
        "resume theirs": 2,
        "extend theirs --replicates 2": 2,
    }
    assert {command: bakeoff(*command.split()).returncode for command in commands} == commands
    assert not Path("ran").exists()
    assert bakeoff("rescore", "theirs", "--score", "mine.py:brief").returncode == 0


def test_generated_code_is_scored_again_only_with_the_importers_consent(
    grid, store, server, bakeoff, monkeypatch
):
    functions = [f"def {case.details['entry_point']}(*given): pass" for case in load_suite("code").cases]
    server.script = lambda request: "\n".join(functions)
    handed_over(
        store, grid.run(suite="code", architectures=["closed_book"], limit=1, allow_code=True).experiment
    )
    monkeypatch.setenv("BAKEOFF_HOME", "elsewhere")
    assert bakeoff("rescore", "code-1", "--score", "answer").returncode == 2
    assert bakeoff("rescore", "code-1", "--score", "answer", "--allow-code").returncode == 0


def test_a_sql_suite_brings_its_database_and_takes_it_when_deleted(grid, store, bakeoff, monkeypatch):
    mine = shutil.copytree(DATA / "shop", "mine")
    other, _ = handed_over(store, grid.run(suite=mine, architectures=["closed_book"], limit=2).experiment)
    shutil.rmtree(mine)
    monkeypatch.setenv("BAKEOFF_HOME", "elsewhere")
    name = other.all()[0].name
    assert bakeoff("rescore", name, "--score", "answer").returncode == 0
    assert bakeoff("delete", name).returncode == 0
    assert (other.all(), list(other.home.glob("received/*"))) == ([], [])


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_file_is_refused_whole_or_was_not_harmed(grid, store, place, cut):
    if not store.all():
        write_archive(store, grid.run().experiment.id, Path("sent.zip"))
    (sent,) = store.all()
    data = bytearray(Path("sent.zip").read_bytes())
    data[int(place * len(data))] ^= 0x55
    Path("damaged.zip").write_bytes(data[: int(place * len(data))] if cut else data)
    other = Store(Path("elsewhere").resolve())
    try:
        copy = read_archive(other, Path("damaged.zip"))
    except InputError:
        assert other.all() == []
    else:
        assert observed(other, copy) == observed(store, sent)
        other.delete(copy.id)


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("traces.jsonl", lambda content: content.partition(b"\n")[2]),
        ("trials.jsonl", lambda content: content.partition(b"\n")[2]),
        ("experiments.jsonl", lambda content: content.replace(b'"plan": "{', b'"plan": "[')),
        ("suites.jsonl", lambda content: b"[]\n"),
        ("bakeoff.json", lambda content: json.dumps({"store_version": 999})),
    ],
)
def test_a_file_whose_contents_do_not_fit_is_refused_whole(grid, store, member, change):
    write_archive(store, grid.run().experiment.id, Path("sent.zip"))
    changed = rewritten(lambda name, content: change(content) if name == member else content)
    with pytest.raises(InputError):
        read_archive(store, changed, "copy")
    assert len(store.all()) == 1


def test_an_oversized_file_is_refused_before_it_is_unpacked(grid, store, monkeypatch):
    write_archive(store, grid.run().experiment.id, Path("sent.zip"))
    monkeypatch.setattr(archive, "MAX_UNPACKED_GB", 1e-6)
    with pytest.raises(InputError, match="limit"):
        read_archive(store, Path("sent.zip"), "copy")
