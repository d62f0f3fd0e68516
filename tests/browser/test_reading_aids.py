"""What only a browser can show: a sign on boxes that scroll, and where the waterfall starts."""

from playwright.sync_api import expect

from support.app import settle, wait_for
from support.racing import by_rate, write_suite

SIGN = "box => getComputedStyle(box, '::after').opacity"


def test_hidden_rows_have_a_sign_and_no_gap_precedes_the_waterfall(serve, page, grid, server, store, shot):
    results = grid.run(models=["openai:good", "openai:poor"], architectures=["corrective_rag", "self_rag"])
    url = serve().url
    page.goto(f"{url}/results?experiment={results.experiment.id}")
    times = page.locator(".st-key-step-times")
    expect(times).to_contain_text("self_rag on poor")
    # The tests' own style sheet turns animations off.
    page.evaluate("document.adoptedStyleSheets = []")
    wait_for(lambda: times.evaluate(SIGN) == "1")
    shot(page, "scroll-sign")
    times.evaluate("box => box.scrollTo(0, box.scrollHeight)")
    wait_for(lambda: times.evaluate(SIGN) == "0")

    page.goto(f"{url}/trace?trial={results.trials['id'].max()}")
    settle(page)
    above = page.get_by_role("button", name="Label as right").bounding_box()
    assert page.locator(".waterfall").bounding_box()["y"] - above["y"] < 2 * above["height"]

    server.script = by_rate
    suite = str(write_suite(store.home / "suites" / "riddles", 8))
    grid.run(suite=suite, models=["openai:m0", "openai:m100"], architectures=["closed_book"])
    page.goto(f"{url}/compare")
    changes = page.locator(".changes .scroll")
    expect(changes).to_contain_text("riddle")
    page.evaluate("document.adoptedStyleSheets = []")
    wait_for(lambda: changes.evaluate(SIGN) == "1")
    shot(page, "scroll-sign-compare")
