"""What a release stored still opens, and what it offered is still there.

Each folder here is a release: its `home/`, its user's files in `project/`, what it gave in `recorded/`, and the
`make.py` that made them. To pin another, copy a folder and run its `make.py` with that release. A recording is
never edited to suit later code, which may only add to it. It holds only what the manual promises.
"""

import json
import math
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest
from releases import observing
from releases.observing import ANY, command

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/make.py"))
# Changed on purpose, for new experiments alone: the default paths no longer ask for a grading step.
CHAIN_EARNS_ITS_PATH = re.compile(
    r"/export (again|longer)/\S+ chain.*/"
    r"(trajectory_score was '0.0' and is '1.0'|cause was 'a step was skipped' and is '')$"
)
# Old calls mean what they did: a second plain --fail-under overrides the first, and only a race has a margin
# of its own in place of 0.05. The recorded reports check the latter.
WIDENED = re.compile(
    r"/--fail-under/repeats was False and is True$|margin=?/default was '0.05' and is '?None'?$"
)
# Removed on purpose from the verdict, whose pick says the same. The changelog has the upgrade step.
REMOVED = {"cheapest", "fastest"}


def recorded(release, name):
    """Empty where the release added nothing of this kind to the one before it."""
    file = release / "recorded" / f"{name}.json"
    return json.loads(file.read_text("utf-8")) if file.exists() else {}


def each_in(name):
    """A test for every entry of every release's recording."""
    entries = [
        pytest.param(release, key, value, id=f"{release.name}-{key.partition('?')[0]}")
        for release in RELEASES
        for key, value in recorded(release, name).items()
    ]
    return pytest.mark.parametrize(("release", "key", "expected"), entries)


each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@pytest.fixture
def home(release, server, tmp_path):
    observing.unpack(release, tmp_path, server.url)
    return tmp_path / "home"


def breaks(then, now, path=""):
    """Whatever was recorded and is now gone or different. A new key is no break."""
    if isinstance(then, dict) and isinstance(now, dict):
        gone = [f"{path}/{key} is gone" for key in then if key not in now and key not in REMOVED]
        return gone + [
            each for key in then if key in now for each in breaks(then[key], now[key], f"{path}/{key}")
        ]
    if isinstance(then, list) and isinstance(now, list | tuple) and len(then) == len(now):
        return [each for place, old in enumerate(then) for each in breaks(old, now[place], f"{path}/{place}")]
    return [] if same(then, now) else [f"{path} was {then!r} and is {now!r}"]


def same(then, now):
    # The last digits of a sum depend on the machine. In a CSV file, a number is text.
    if isinstance(then, float) and isinstance(now, float):
        return math.isclose(then, now, rel_tol=1e-9, abs_tol=1e-12)
    if isinstance(then, str) and isinstance(now, str) and "." in then and then != now:
        with suppress(ValueError):
            return same(float(then), float(now))
    return then in (ANY, now)


def rows_in(file):
    return observing.rows(file.read_bytes().decode("utf-8-sig"))


def test_a_loss_is_a_break_and_an_addition_is_not():
    then = {"a": 1, "b": [{"c": "0.5"}], "d": ANY, "e": [1]}
    assert breaks(then, {"a": 1, "b": [{"c": "0.5", "new": 1}], "d": None, "e": [1], "new": 1}) == []
    assert breaks(then, {"a": None, "b": [{"c": "0.6"}], "e": []}) == [
        "/d is gone",
        "/a was 1 and is None",
        "/b/0/c was '0.5' and is '0.6'",
        "/e was [1] and is []",
    ]


@each_release
def test_it_holds_no_path_host_or_key(release):
    # make.py spells out the made-up keys that must appear nowhere else.
    contents = [(where, content) for where, content in observing.contents(release) if where != "make.py"]
    assert "traces" in dict(contents)
    assert [(where, each) for where, content in contents for each in observing.PRIVATE.findall(content)] == []


@each_release
@pytest.mark.parametrize("table", ["trials", "steps", "summary"])
def test_exports_are_as_recorded(release, home, table):
    files = {file.name.partition(".")[0]: file for file in release.glob(f"recorded/exports/*.{table}.csv")}
    assert files.keys() == {each["name"] for each in command("list --json")}
    then = {name: rows_in(file) for name, file in files.items()}
    assert breaks(then, {name: command(f"export {name} --table {table}") for name in files}) == []


@each_release
def test_json_is_as_recorded(release, home):
    then = recorded(release, "readings")
    assert breaks(then, {line: command(line) for line in then}) == []
    if doctor := recorded(release, "doctor"):
        assert breaks(doctor, command("doctor --json")[0]) == []


@each_release
def test_every_trial_opens_whole(release, home, store):
    for id, then in recorded(release, "trials").items():
        stored = store.trials.get(int(id))
        history = [[name, each.value, each.scorer, each.reason, each.parts] for name, each in stored.history]
        # An event's class and field names are free to change; the facts in it are not.
        evidence = [
            [fact for fact in facts if fact in repr(event)]
            for facts, event in zip(then["evidence"], stored.trial.evidence, strict=True)
        ]
        now = {"spans": len(stored.trial.spans), "evidence": evidence, "history": history}
        assert breaks(then, now, f"trial {id}") == []


@each_in("actions")
@pytest.mark.slow
def test_work_goes_on_as_it_did(home, key, expected):
    now = {line: observing.outcome(line) for line in expected}
    found = breaks(without_versions(expected), without_versions(now))
    assert [each for each in found if not CHAIN_EARNS_ITS_PATH.match(each)] == []


def without_versions(outcome):
    """New work is scored by today's version of each scorer. The scores themselves must not change."""
    return json.loads(re.sub(r'("answer_scorer": "[^"]+)/\d+"', r'\1"', json.dumps(outcome)))


@each_release
def test_resuming_keeps_the_finished_trials(release, home):
    then = rows_in(release / "recorded/exports/stopped.trials.csv")
    then = [row | {"trials_left": "0"} for row in then]
    # The new trials are scored by today's scorers, and the run warns of that until it is scored again.
    then = [{name: value for name, value in row.items() if name != "run_warnings"} for row in then]
    assert command("resume stopped --json")["state"] == "done"
    assert breaks(then, command("export stopped")[: len(then)]) == []


@each_release
def test_its_exports_import(release, home):
    for file in release.glob("recorded/exports/*.trials.csv"):
        name = file.name.partition(".")[0]
        command(f"import '{file}' --name {name}-again")
        then = [row | {"experiment": f"{name}-again"} for row in rows_in(file)]
        assert breaks(unordered(then), unordered(command(f"export {name}-again")), name) == []


def unordered(rows):
    """An import has never kept the order in which missing scores are named."""
    return [row | {"missing_scores": sorted(row["missing_scores"].split(" | "))} for row in rows]


@each_in("loans")
def test_what_was_borrowed_still_counts(home, store, key, expected):
    assert expected > 0
    assert store.spending.borrowed(key).spent_usd == pytest.approx(expected)


@each_release
def test_every_command_and_flag_is_there(release):
    found = breaks(recorded(release, "commands"), observing.commands())
    assert [each for each in found if not WIDENED.search(each)] == []


@each_in("python")
def test_every_python_name_is_there(home, key, expected):
    assert [each for each in breaks(expected, observing.python_names(key)) if not WIDENED.search(each)] == []


@each_in("given")
def test_a_users_code_is_given_the_same(home, key, expected):
    assert breaks(expected, observing.given(key)) == []


@each_release
@pytest.mark.slow
def test_every_link_opens_what_it_did(release, home, request):
    observing.close_pages()
    request.addfinalizer(observing.close_pages)
    for url, texts in recorded(release, "pages").items():
        shown = observing.page(url)
        assert [text for text in texts if text not in shown] == [], url


def test_an_improvement_and_a_side_by_side_are_not_paid_for_again(server, tmp_path):
    from bakeoff.evals.analysis.side_by_side import SideBySide, tally
    from bakeoff.evals.storage.store import Store

    observing.unpack(RELEASES[1], tmp_path, server.url)
    command(next(line for line in recorded(RELEASES[1], "readings") if line.startswith("improve")))
    id = Store().named("extended").id
    asked = SideBySide((id, "openai:poor", "chain"), (id, "openai:good", "chain"), "openai:judge")
    found = tally(Store(), asked)
    assert (found.count("B"), found.count("tie"), found.calls_left, server.chats) == (2, 2, 0, [])


def test_a_workshop_still_has_its_board():
    # It is served only in a room, which the browser tests open.
    from bakeoff.pages.parts.navigation import PAGES

    assert "board" in PAGES


def test_the_version_is_the_installed_one(bakeoff):
    assert bakeoff("--version").stdout == f"bakeoff {version('agent-bakeoff')}\n"
