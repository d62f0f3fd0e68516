"""A stranger's suite chooses neither which of the user's files are read, nor a service to send them to."""

import shutil
from pathlib import Path

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.locations import DATA, home
from bakeoff.evals.suites.loading import load_suite


@pytest.fixture
def theirs(server):
    for folder in ("theirs", "private"):
        Path(folder).mkdir()
        Path(folder, "questions.csv").write_text("question,answer\nWhere?,Oban\n")
    Path("private/diary.md").write_text("Dear diary")
    Path("private/tools.json").write_text('[{"name": "wait", "description": "Wait.", "parameters": {}}]')
    shutil.copy(DATA / "shop/shop.sqlite", "private")
    return Path("theirs")


@pytest.mark.parametrize(
    "settings",
    [
        'corpus = "../private"',
        'web = "../private"',
        'questions = "../private/questions.csv"',
        'kind = "sql"\n[sql]\ndatabase = "../private/shop.sqlite"',
        'kind = "tools"\n[tools]\ndefinitions = "../private/tools.json"',
        '[retrieval]\nembedder = "openai:embed"',
        '[retrieval]\ncontext_model = "ollama:big-cloud"',
    ],
)
def test_it_is_refused_until_the_user_trusts_it(theirs, monkeypatch, settings):
    (theirs / "suite.toml").write_text(settings)
    if "tools" in settings:
        (theirs / "questions.csv").write_text("question,calls\nWhere?,[]\n")
    Path(".env").write_text("BAKEOFF_TRUSTED=.")
    with pytest.raises(InputError, match="BAKEOFF_TRUSTED"):
        load_suite(theirs)
    monkeypatch.setenv("BAKEOFF_TRUSTED", "theirs")
    assert load_suite(theirs).cases


@pytest.mark.parametrize(("link", "to"), [("corpus", "private"), ("corpus/a/b.md", "private/diary.md")])
def test_a_link_does_not_lead_out(theirs, link, to):
    (theirs / link).parent.mkdir(parents=True, exist_ok=True)
    (theirs / link).symlink_to(Path(to).resolve())
    with pytest.raises(InputError, match="BAKEOFF_TRUSTED"):
        load_suite(theirs)


def test_a_saved_suite_is_the_users_own(theirs):
    (theirs / "suite.toml").write_text('[retrieval]\nembedder = "openai:embed"')
    shutil.copytree(theirs, home() / "suites/mine")
    assert load_suite("mine").options == {"embedder": "openai:embed"}
