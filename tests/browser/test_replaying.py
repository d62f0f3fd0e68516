"""The cache, from the Run page."""

from playwright.sync_api import expect

from support.app import choose, press


def test_a_run_from_the_page_replays_and_says_so(serve, page, grid, island, server, store, shot):
    grid.run(architectures=["react", "corrective_rag"], replicates=3, cache=True)
    server.requests.clear()
    page.goto(serve().url)
    choose(page, "Suite", str(island))
    choose(page, "Models", "openai:good")
    page.get_by_text("More settings").click()
    page.get_by_text("Replay earlier model calls").click()
    expect(page.get_by_text("Replay earlier model calls: on")).to_be_visible()
    shot(page, "cache-run", 1500)
    press(page, "Run")
    expect(page.get_by_text("Finished 16 trials")).to_be_visible()
    page.get_by_role("link", name="Open results").click()
    expect(page.get_by_text("The cache answered")).to_be_attached()
    shot(page, "cache-results")
    assert server.chats == []
    stored = next(store.trials.each(store.all()[0].id))
    page.goto(f"{page.url.partition('/results')[0]}/trace?trial={stored.id}")
    expect(page.get_by_text("replayed call").first).to_be_visible()
    shot(page, "cache-trace", 1200)
