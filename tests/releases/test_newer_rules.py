"""What the first release stored is not read by rules that came later."""

from pathlib import Path

import pytest
from releases import observing

from bakeoff.evals.service.extending import questions_for
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.loading import load_suite


@pytest.fixture
def home(server, tmp_path):
    observing.unpack(Path(__file__).parent / "v1", tmp_path, server.url)
    return tmp_path / "home"


@pytest.mark.parametrize("store_first", [True, False])
@pytest.mark.parametrize(
    ("column", "cell"),
    [("choices", "38 metres | 140"), ("rubric", "word " * 2000), ("context", "A note.")],
    ids=lambda text: text[:7],
)
def test_a_column_that_it_ignored_changes_no_question(home, column, cell, store_first):
    file = home / "suites/island/questions.csv"
    header, *rows = file.read_text("utf-8").splitlines()
    file.write_text("\n".join([f"{header},{column}", *(f"{row},{cell}" for row in rows)]), "utf-8")
    if store_first:
        Store()
    suite = load_suite("island")
    assert questions_for(Store(), Store().named("rag"), suite).notes == []


def test_a_stored_option_called_api_key_opens(home, bakeoff):
    change = "json_set(plan, '$.options.api_key', 'unused')"
    observing.query(home, f"UPDATE experiments SET plan = {change} WHERE name = 'stopped'")
    assert [bakeoff(*line).returncode for line in (["list"], ["report", "stopped"])] == [0, 0]


def test_a_stored_name_that_ends_like_a_setting_stays_a_name(home):
    change = "json_set(plan, '$.models', json_array('openai:m@rev=3'), '$.judge', 'openai:j@rev=3')"
    observing.query(home, f"UPDATE experiments SET plan = {change} WHERE name = 'stopped'")
    plan = Store().named("stopped").plan
    assert [(each.name, each.own) for each in (*plan.models, plan.judge)] == [
        ("m@rev=3", {}),
        ("j@rev=3", {}),
    ]


def test_its_code_and_endpoints_become_first_versions(home):
    experiment = Store().named("stopped")
    assert experiment.latest_versions == {
        **{f"code of {name}": version for name, version in experiment.provenance.code.items()},
        "endpoint of openai:good": experiment.provenance.sent["openai:good"]["endpoint"],
    }
