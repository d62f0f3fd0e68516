"""A run that is held up says by what."""

from playwright.sync_api import expect

from support.app import choose, fill, press
from support.server import Raw


def test_the_page_shows_the_error_and_the_wait(serve, page, server, shot):
    server.script = lambda request: Raw(503, "Overloaded", {"Retry-After": "120"})
    page.goto(serve().url)
    choose(page, "Models", "openai:good")
    fill(page, "Questions", 1)
    press(page, "Run")
    expect(page.get_by_text("Waiting 120 s to try again")).to_contain_text("(HTTP 503): Overloaded")
    shot(page, "waiting")
