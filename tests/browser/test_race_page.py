"""A race, from the choice on Run to cells dropping out as one watches."""

import itertools
import threading

from playwright.sync_api import expect

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.storage.choices import Choices
from support.app import fill, heatmap, press, unfold
from support.racing import by_rate, riddle_in, write_suite

# An outdated verdict may stand beside the new one for too short a time for a locator to see it.
COUNT_VERDICTS = """() => {
    window.mostVerdicts = 0;
    new MutationObserver(() => {
        mostVerdicts = Math.max(mostVerdicts, document.querySelectorAll("section.verdict").length);
    }).observe(document.body, {childList: true, subtree: true});
}"""


def test_cells_drop_out_live_and_the_end_says_what_was_saved(serve, page, server, store, shot):
    write_suite(store.home / "suites" / "riddles", 100)
    seen = threading.Event()

    def held_halfway(request):
        if len(server.chats) > 45:
            seen.wait(600)
        return by_rate(request)

    server.script = held_halfway
    chosen = Choices.of(store.home, "visitor ")
    chosen.put("models", ["openai:m0", "openai:m85", "openai:m100"])
    chosen.put("architectures-rag", ["closed_book"])
    page.goto(f"{serve().url}/?suite=riddles")
    fill(page, "Questions", 100)
    unfold(page.get_by_text("More settings"))
    page.get_by_text("Race: stop once a pick is confirmed").click()
    expect(page.get_by_text("At most 600 trials")).to_be_visible()
    shot(page, "race-form")
    press(page, "Run")

    expect(heatmap(page, "answer")).to_contain_text("out after 7")
    expect(page.get_by_text("Still in the race: 2 of 3 cells.")).to_be_visible()
    expect(page.get_by_text("Out after 7 questions: 1.00 behind")).to_be_visible()
    shot(page, "race-live")
    seen.set()
    expect(page.get_by_text("of the full grid's 600 trials").first).to_be_visible()
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    shot(page, "race-over")


def test_settle_it_reaches_a_decision_and_runs_no_trial_twice(serve, page, grid, server, store, shot):
    server.script = by_rate
    suite = write_suite(store.home / "suites" / "riddles", 100)
    models = ["openai:m0", "openai:m85", "openai:m100"]
    prices = {model: {"input": 100, "output": 100} for model in models}
    before = grid.run(suite=str(suite), models=models, architectures=["closed_book"], limit=10, prices=prices)
    page.goto(f"{serve().url}/results")
    expect(page.get_by_text("Too close to call: the best guess is closed_book on m100.")).to_be_visible()
    page.get_by_role("button", name="Settle it").click()
    expect(page.get_by_text("Up to 180 new trials, for the 2 of 3 cells")).to_be_visible()
    expect(page.get_by_text("Estimated cost: $")).to_be_visible()
    shot(page, "settle-offer")
    page.evaluate(COUNT_VERDICTS)
    page.get_by_role("button", name="Continue").dblclick()

    expect(page.get_by_text("of the full grid's 300 trials")).to_be_visible()
    expect(page.locator(".verdict .pick")).to_contain_text("closed_book on m100")
    expect(page.locator(".verdict .pick")).to_contain_text("pick, confirmed")
    expect(page.get_by_role("button", name="Settle it")).to_have_count(0)
    assert page.evaluate("mostVerdicts") == 1
    shot(page, "settle-done")
    after = Results(store, store.get(before.experiment.id))
    asked = [(chat.model, riddle_in(chat)) for chat in server.chats]
    assert len(asked) == len(set(asked)) == after.experiment.done
    assert set(before.trials["id"]) < set(after.trials["id"])
    assert len(after.rows(("openai:m0", "closed_book"))) == 10
    assert after.experiment.looks == 2


def test_replicates_give_a_curve_of_pass_k(serve, page, grid, server, store, shot):
    tries = itertools.count()
    server.script = lambda chat: (
        "It is otter." if chat.model == "m100" and next(tries) % 5 == 0 else by_rate(chat)
    )
    suite = write_suite(store.home / "suites" / "riddles", 8)
    grid.run(
        suite=str(suite), models=["openai:m60", "openai:m100"], architectures=["closed_book"], replicates=4
    )
    page.goto(f"{serve().url}/results")
    page.get_by_role("tab", name="Reliability").click()
    expect(page.locator(".js-plotly-plot .scatterlayer .point")).to_have_count(8)
    page.locator(".js-plotly-plot").scroll_into_view_if_needed()
    shot(page, "pass-k")
