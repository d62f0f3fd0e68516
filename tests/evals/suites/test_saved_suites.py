import json
import os
import re
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.questions.writing import as_row
from bakeoff.evals.records.suite import Case
from bakeoff.evals.suites import saved
from bakeoff.evals.suites.loading import load_suite
from support.island import FACTS, write_files
from support.server import Raw

TURN = Case(
    id="q1",
    question='And "then", 2*3?',
    answers=("007", "a | b"),
    history=(("user", "Hi"), ("assistant", "=Hello")),
    paths=("retrieve_documents > generate_answer",),
)


@pytest.fixture
def mine(island):
    saved.copy_suite("mine", load_suite(island))
    return saved.folder_of("mine")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows_of(name):
    return [as_row(case) for case in load_suite(name).cases]


@pytest.mark.parametrize("name", ["workshop", "shop", "tools", "tool_calls"])
def test_a_copy_of_a_bundled_suite_reads_the_same(name):
    original = load_suite(name)
    saved.copy_suite("copy", original)
    apart = {"name": True, "details": {"database"}}
    assert load_suite("copy").model_dump(exclude=apart) == original.model_dump(exclude=apart)


def test_a_first_case_makes_the_suite_and_later_ones_get_unused_ids(island):
    like = load_suite(island)
    like = like.model_copy(update={"corpus": like.corpus | {"a/b.pdf": "Text."}, "subject": "an island"})
    first = saved.add_case("turns", TURN.model_copy(update={"sources": ("a/b.pdf",)}), like)
    with ThreadPoolExecutor() as pool:
        added = list(pool.map(lambda _: saved.add_case("turns", TURN), range(4)))
    suite = load_suite("turns")
    assert saved.saved_names() == ["turns"] and len({case.id for case in suite.cases}) == 5
    assert all(case in suite.cases and case.model_copy(update={"id": "q1"}) == TURN for case in added)
    assert suite.corpus[first.sources[0]] == "Text."
    assert (suite.subject, suite.options, suite.web) == ("an island", like.options, like.web)


@pytest.mark.parametrize(
    "name", ["", "..", "../out", "a/b", "a\\b", ".hidden", "x" * 61, "a\n", "Workshop", "MINE"]
)
def test_a_bad_or_taken_name_changes_nothing(mine, tmp_path, name):
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="name"):
        saved.add_case(name, TURN)
    assert files_in(tmp_path) == before


def test_an_edit_keeps_hidden_fields_later_additions_and_stored_experiments(mine, grid, store):
    turn = saved.add_case("mine", TURN)
    experiment = grid.create(suite="mine")
    stored = store.suite(experiment)
    before = [{key: row[key] for key in ("id", "question", "answer")} for row in rows_of("mine")]
    meanwhile = saved.add_case("mine", Case(id="", question="Added elsewhere?"))
    after = [
        *before[1:-1],
        before[-1] | {"question": "Now?"},
        {"id": "", "question": "New?", "answer": "1.10"},
        {"id": ""},
    ]
    saved.edit_questions("mine", before, after)
    cases = load_suite("mine").cases
    assert [case.id for case in cases[:3]] == ["q2", "q3", "q4"] and cases[0].sources == ("ferry.md",)
    assert cases[3:5] == (turn.model_copy(update={"question": "Now?"}), meanwhile)
    assert [(case.question, case.answers) for case in cases[5:]] == [("New?", ("1.10",))]
    assert store.suite(store.get(experiment.id)) == stored


def test_a_refused_edit_loses_nothing(mine):
    files, rows = files_in(mine), rows_of("mine")
    with pytest.raises(
        InputError, match=r"Nothing was saved.*question 2, column question: the question is empty"
    ):
        saved.edit_questions("mine", rows, [rows[0], rows[1] | {"question": " "}])
    with pytest.raises(InputError, match="at least one"):
        saved.edit_questions("mine", rows, [])
    assert files_in(mine) == files


@pytest.mark.parametrize("file", ["questions.csv", "questions.tsv"])
def test_a_folder_put_there_by_hand_can_be_edited_and_its_file_is_kept(store, file):
    text = "Asked,Reply,Notes\nWho?,Ann,keep me\n".replace(",", "\t" if "tsv" in file else ",")
    settings = '[columns]\nquestion = "Asked"\nanswer = "Reply"\n'
    folder = write_files(store.home / "suites" / "hand", {"suite.toml": settings, file: text})
    saved.add_case("hand", TURN)
    assert [case.answers for case in load_suite("hand").cases] == [("Ann",), TURN.answers]
    assert text.encode() in files_in(folder).values()


def test_the_commands_create_add_preview_and_export(bakeoff, island):
    write_files(
        island,
        {"corpus/broken.pdf": "no", "more.csv": "question,answer\nNew?,1\nWho runs the island bakery?,x\n"},
    )
    done = bakeoff(
        "suite", "create", "mine", "--questions", island / "questions.csv", "--documents", island / "corpus"
    )
    assert done.returncode == 0 and "Warning: broken.pdf cannot be read" in done.stderr
    assert bakeoff("suite", "create", "mine", "--copy", "shop").returncode == 2

    write_files(Path(), {"ferry.md": "Another ferry.", "long.txt": "A sentence of some words. " * 8})
    more = "--questions", island / "more.csv", "--documents", "ferry.md", "--documents", "long.txt"
    done = bakeoff("suite", "add", "mine", *more)
    assert "Added 1 question. Left out 1" in done.stderr and "ferry.md was left out" in done.stderr
    suite = load_suite("mine")
    assert (len(suite.cases), len(suite.corpus), suite.corpus["ferry.md"]) == (
        5,
        4,
        "The island ferry carries 140.",
    )

    chunks = bakeoff(
        "suite", "chunks", "mine", "--set", "chunk_size=110", "--set", "chunk_overlap=0", "--json"
    )
    assert [each["source"] for each in json.loads(chunks.stdout)].count("long.txt") == 2

    (saved.folder_of("mine") / ".env").write_text("KEY=secret")
    assert bakeoff("suite", "export", "mine").returncode == 0
    with zipfile.ZipFile("mine.zip") as archive:
        archive.extractall("out")
    assert load_suite("out/mine") == suite and not Path("out/mine/.env").exists()
    assert "mine" in bakeoff("suite", "list").stdout
    assert len(json.loads(bakeoff("suite", "show", "mine", "--json").stdout)["cases"]) == 5


def drafter(request):
    topic = re.search(r"island (\w+)", request.text)[1]
    if "questions" in request.fields:
        return "Sorry." if topic == "bakery" else json.dumps({"questions": [f"What of the {topic}?"]})
    return json.dumps({"answers": ["141" if topic == "ferry" else FACTS[topic]]})


def test_drafts_go_to_a_file_for_review_and_keep_their_source_and_tag(bakeoff, mine, server):
    server.script, files = drafter, files_in(mine)
    done = bakeoff("suite", "draft", "mine", "--model", "openai:good")
    assert done.returncode == 0 and "1 of 3 replies were unreadable" in done.stderr
    assert files_in(mine) == files
    doubted = [
        line for line in Path("drafts.csv").read_text("utf-8").splitlines() if "not in the passage" in line
    ]
    assert len(doubted) == 1 and "ferry" in doubted[0]
    assert bakeoff("suite", "draft", "mine", "--model", "openai:good").returncode == 2

    assert bakeoff("suite", "add", "mine", "--questions", "drafts.csv").returncode == 0
    assert {(c.question, c.answers, c.sources, c.tags) for c in load_suite("mine").cases[4:]} == {
        ("What of the ferry?", ("141",), ("ferry.md",), ("model-written",)),
        ("What of the lighthouse?", ("38 metres",), ("lighthouse.md",), ("model-written",)),
    }


def test_drafts_made_before_a_service_fails_are_kept(bakeoff, island, server):
    def script(request):
        return Raw(400) if "bakery" in request.text else drafter(request)

    server.script = script
    done = bakeoff("suite", "draft", island / "corpus", "--model", "openai:good")
    assert "stopped early" in done.stderr and len(load_suite("drafts.csv").cases) == 2


def test_a_suite_is_shown_in_an_ascii_locale(executable, tmp_path):
    (tmp_path / "q.csv").write_text("question,answer\nZoë’s café?,北京\n", "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = subprocess.check_output(
        [executable, "suite", "show", tmp_path / "q.csv"], env=os.environ | locale
    )
    assert rb"caf\xe9" in shown
