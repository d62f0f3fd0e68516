"""The margin and limits that are set on Results, and what Results says of people's labels."""

import json

from bakeoff.evals.records.provenance import Terms
from bakeoff.evals.service import Workspace
from bakeoff.evals.workshop.room import Codes, Room, Visitor
from bakeoff.pages.experiments import _html
from support.deciding import Row, finished, label, share
from support.pages import labelled, text_of

ROWS = {"good": Row(share(36, 40), seconds=9), "poor": Row(share(20, 40), seconds=1)}


def test_a_limit_set_on_results_holds_in_every_report(grid, open_page, bakeoff, tmp_path):
    id = finished(grid, ROWS, "it").experiment.id
    page = open_page("results", experiment=id)
    assert "chain on good wins" in text_of(page)
    labelled(page.number_input, "Longest median").set_value(2.0).run()
    assert "Use chain on poor" in text_of(page)
    assert labelled(open_page("results", experiment=id).number_input, "Longest median").value == 2
    assert (
        json.loads(bakeoff("report", "it", "--json").stdout)["recommendation"]["pick"]["model"]
        == "openai:poor"
    )
    bakeoff("report", "it", "--html")
    assert "Use chain on poor" in (tmp_path / "it.html").read_text("utf-8")
    assert bakeoff("report", "it", "--time-under", 10).stdout.startswith("chain on good wins")
    labelled(page.number_input, "Longest median").set_value(None).run()
    assert grid.store.named("it").provenance.terms == Terms()


def test_results_does_not_say_that_nobody_has_labelled_once_people_have(grid, open_page):
    id = finished(grid, ROWS, "it").experiment.id
    assert "Nobody has labelled" in text_of(open_page("results", experiment=id))
    label(grid.store, "it", 28, lambda item: "right" in item.answer)
    shown = text_of(open_page("results", experiment=id))
    assert "corrected by people's labels" in shown
    assert "Nobody has labelled" not in shown


def test_a_readers_limits_do_not_change_the_owners_verdict(grid, store):
    id = finished(grid, ROWS).experiment.id
    room = Room(Codes.kept_in(store.home), ())
    host, reader = (
        Workspace(store, None, Visitor(f"{name}#1", name == "Host"), {}, room) for name in ("Host", "Bob")
    )
    host.share(id, True)
    host.set_terms(id, Terms(margin=0.1))
    assert reader.terms(store.get(id)).margin == 0.1
    reader.set_terms(id, Terms(margin=0.5))
    assert [each.terms(store.get(id)).margin for each in (host, reader)] == [0.1, 0.5]
    host.set_terms(id, Terms(median_s=2))
    assert [b"Use chain on poor" in _html(each, id) for each in (host, reader)] == [True, False]
