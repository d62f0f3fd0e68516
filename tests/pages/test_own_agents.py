"""A user's own agent on the Run and Results pages."""

from pathlib import Path

from bakeoff.evals.analysis.results import Results
from support.app import wait_for
from support.island import competent, write_files
from support.pages import click, labelled, text_of
from support.react_project import PROJECT
from support.server import call


def form(open_page, store, models, label):
    """As if the label had been typed, which AppTest can only do for one of a box's options."""
    write_files(store.home / "suites" / "mine")
    app = open_page("run", suite="mine")
    labelled(app.multiselect, "Models").set_value(models).run()
    box = labelled(app.multiselect, "Architectures")
    box.options.append(label)
    return box.set_value([label]).run()


def test_an_agent_behind_a_url_needs_no_model(open_page, store, server):
    assert "8 trials" in text_of(form(open_page, store, [], f"{server.url}/v1"))


def test_an_agent_behind_a_url_is_counted_once_and_not_priced(open_page, store, server):
    shown = text_of(form(open_page, store, ["openai:gpt-4o", "openai:good"], f"{server.url}/v1"))
    assert "8 trials" in shown
    assert "Estimated cost" not in shown


def test_a_key_typed_in_a_url_is_not_kept(open_page, store, server):
    app = form(open_page, store, [], f"{server.url}/ask?key=hunter2")
    assert "holds a password or key" in text_of(app)
    assert not [file for file in store.home.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_steps_that_match_nothing_can_be_mapped(open_page, grid, store, server):
    def script(request):
        if request.tools != ["search"]:
            return competent(request)
        return "140" if request.results else call("search", query="ferry")

    server.script = script
    write_files(Path("p"), PROJECT)
    results = grid.run(architectures=["p/langgraph.json:agent", "react"])
    id = results.experiment.id
    cell = results.cells[0].cell
    assert results.missing("trajectory", cell) == 4

    app = open_page("results", experiment=id)
    assert "No step of p/langgraph.json:agent is one of the suite's" in text_of(app)
    # The node `tools` is react's too, so it is not on offer.
    assert [box.key.rpartition("-")[2] for box in app.selectbox if box.label == "Counts as"] == [
        "call_model",
        "search",
    ]
    app.selectbox(key=f"step-{id}-search").set_value("retrieve_documents").run()
    click(app, "Score the paths again")
    wait_for(lambda: store.get(id).plan.trajectory and not store.get(id).running)
    assert Results(store, store.get(id)).interval("trajectory", cell).mean == 0.75
    assert (
        open_page("results", experiment=id).selectbox(key=f"step-{id}-search").value == "retrieve_documents"
    )
