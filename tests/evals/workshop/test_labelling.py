"""Nobody labels another person's run uninvited, and its owner can take any labels back."""

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.service import Workspace
from bakeoff.evals.storage.human_labels import HumanLabels
from bakeoff.evals.workshop.room import Codes, Room, Visitor


@pytest.fixture
def person(store):
    room = Room(Codes.kept_in(store.home), ("openai:good",))
    return lambda name: Workspace(store, None, Visitor(f"{name}#1", name == "Host"), {}, room)


@pytest.fixture
def adas(grid, store, person):
    id = grid.run().experiment.id
    with store.database.write() as db:
        db.execute("UPDATE experiments SET owner = 'Ada#1'")
    person("Host").share(id, True)
    return id


def label_one(workspace, id):
    workspace.add_label(id, workspace.review(id).item.id, 0.0)


def test_a_reader_cannot_label_until_the_owner_asks(person, adas, store):
    on_adas_screen = person("Ada").review(adas).item.id
    with pytest.raises(InputError):
        person("Bob").add_label(adas, on_adas_screen, 0.0)
    with pytest.raises(InputError):
        person("Bob").open_for_labels(adas, True)
    assert HumanLabels(store.database, adas).all() == []


@pytest.mark.parametrize("who", ["Ada", "Host"])
def test_the_owner_and_the_host_see_and_remove_each_persons_labels(person, adas, who):
    person(who).open_for_labels(adas, True)
    label_one(person("Bob"), adas)
    label_one(person("Ada"), adas)
    assert person(who).review(adas).reviewers == {"Bob#1": 1, "Ada#1": 1}
    person(who).remove_labels(adas, "Bob#1")
    assert person(who).review(adas).reviewers == {"Ada#1": 1}


def test_a_helper_cannot_remove_anothers_labels(person, adas):
    person("Ada").open_for_labels(adas, True)
    label_one(person("Ada"), adas)
    with pytest.raises(InputError):
        person("Bob").remove_labels(adas, "Ada#1")


def test_closing_stops_a_label_that_was_already_on_screen(person, adas):
    person("Ada").open_for_labels(adas, True)
    item = person("Bob").review(adas).item.id
    person("Ada").open_for_labels(adas, False)
    with pytest.raises(InputError):
        person("Bob").add_label(adas, item, 0.0)
