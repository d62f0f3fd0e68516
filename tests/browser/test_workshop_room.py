"""What an attendee may not do, and that text stays text on every page."""

import csv

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from bakeoff.evals.workshop.room import Codes
from support.app import choose, click_cell, fill, heatmap, press, settle, unfold
from support.island import competent, write_files

# The fixtures fail any test whose page asks for this address.
IMAGE = "http://outside.invalid/i.png"
NASTY = f"=2*3*4 ![i]({IMAGE}) <img src={IMAGE}> <a href=x>**b**</a>"


def join(page, url, name, code):
    page.goto(url)
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Join code").fill(code)
    press(page, "Join")


def test_a_workshop(serve, new_page, grid, server, store, shot):
    write_files(store.home / "suites" / "island")
    private = grid.run().experiment
    lending = ["--lend", "openai:gpt-4o", "--cap-each", "1", "--cap-all", "5"]
    app = serve(
        "--workshop", "--address", "127.0.0.1", "--model", "ollama:good", "--suite", "island", *lending
    )
    codes = Codes.kept_in(store.home)
    assert all(part in app.log.read_text() for part in (app.url, codes.join, "█"))

    ada = new_page()
    join(ada, f"{app.url}/?suite=island", "<b>*Ada*</b>", "WRONG")
    expect(ada.get_by_role("alert")).to_have_text("That is not the code.")
    shot(ada, "join")
    join(ada, f"{app.url}/?suite=island", "<b>*Ada*</b>", codes.join.lower())
    choose(ada, "Models", "openai:gpt-4o")
    press(ada, "Run")
    expect(ada.get_by_text("Finished 32 trials")).to_be_visible()
    hers = store.named("<b>*Ada*</b>-1")

    bob = new_page()
    join(bob, f"{app.url}/experiments?experiment={hers.id}", "Bob", codes.join)
    with bob.expect_download() as download:
        bob.get_by_role("button", name="Trials CSV").click()
    expect(bob.get_by_role("button", name="Run again")).to_be_visible()
    for forbidden in ("Rename", "Delete", "Stop", "Resume", "Settings TOML"):
        expect(bob.get_by_role("button", name=forbidden)).to_have_count(0)
    bob.goto(f"{app.url}/trace?trial={next(store.trials.each(hers.id)).id}")
    expect(bob.get_by_text("Path taken")).to_be_visible()
    expect(bob.get_by_role("button", name="Label as wrong")).to_have_count(0)
    bob.goto(f"{app.url}/?experiment={private.id}")
    expect(bob.get_by_role("alert")).to_contain_text("no such experiment")
    bob.get_by_role("link", name="Board").click()
    first = bob.get_by_role("rowheader", name="on gpt-4o").first
    expect(first).to_be_visible()
    shot(bob, "board")
    # Large enough for the back of a room, with no row pushed off the projector.
    for width, height in ((1280, 720), (1920, 1080)):
        bob.set_viewport_size({"width": width, "height": height})
        assert first.evaluate("it => parseFloat(getComputedStyle(it).fontSize)") > height / 30
        expect(bob.locator(".board .bar i").last).to_be_in_viewport(ratio=1)

    # The pages that take files, paths and MCP servers are not there, even by their address.
    bob.goto(f"{app.url}/suites")
    expect(bob.get_by_text("Page not found")).to_be_visible()
    bob.goto(f"{app.url}/?suite=island")
    bob.get_by_role("button", name="Keys and providers").click()
    expect(bob.get_by_label("OpenAI key", exact=True)).to_have_value("")
    assert "secret-" not in bob.content()
    bob.keyboard.press("Escape")
    for absent in ("Suites", "Playground", "Retrievers", "TOML", "Base URL"):
        expect(bob.get_by_text(absent)).to_have_count(0)
    for box, typed in (("Suite", "/tmp"), ("Architectures", "agent.py:build")):
        bob.get_by_role("combobox", name=box).first.click()
        bob.get_by_role("combobox", name=box).first.fill(typed)
        expect(bob.get_by_text("No results")).to_be_visible()
        bob.reload()
        settle(bob)
    choose(bob, "Models", "embedded:/tmp/model.gguf")
    press(bob, "Run")
    expect(bob.get_by_role("alert")).to_contain_text("has not offered")
    bob.goto(f"{app.url}/?suite=code")
    expect(bob.get_by_role("alert")).to_contain_text("cannot run generated code")

    assert httpx.get(download.value.url).status_code == httpx.get(f"{app.url}/results").status_code == 401
    assert httpx.get(app.url, headers={"cookie": "bakeoff_visitor=WyJ4Iix0cnVlXQ.made-up"}).status_code == 401
    with pytest.raises(InvalidStatus):
        connect(f"{app.url.replace('http', 'ws')}/_stcore/stream", proxy=None)
    host = new_page()
    join(host, f"{app.url}/experiments?experiment={hers.id}", "Host", codes.host)
    expect(host.get_by_role("button", name="Rename")).to_be_visible()
    guesses = [httpx.post(app.url, data={"name": "Eve", "code": f"guess{n}"}).status_code for n in range(6)]
    assert (guesses[0], guesses[-1]) == (401, 429)


def test_markdown_html_and_formulas_stay_text_everywhere(serve, page, grid, server, island, store):
    with (island / "questions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "question", "answer"], [NASTY[:30], f"ferry {NASTY}", NASTY]])
    server.script = lambda request: competent(request) if request.fields else NASTY
    variants = {NASTY: {"architecture": "chain"}}
    settings = {
        "models": [f"openai:{NASTY.replace('/', '')}", f"openai:{NASTY}"],
        "judge": "openai:judge",
        "scores": ["groundedness"],
    }
    grid.work(grid.create(NASTY, architectures=[NASTY, "corrective_rag"], variants=variants, **settings))
    app = serve()

    def stays_text():
        expect(page.get_by_text(NASTY).filter(visible=True).first).to_be_visible()
        settle(page)
        assert (
            page.locator(
                "img[src*=outside], a[href=x], .js-plotly-plot a:not(.modebar-btn), strong:text-is('b')"
            ).count()
            == 0
        )

    page.goto(f"{app.url}/results")
    stays_text()
    click_cell(page, heatmap(page, "answer"), 0)
    expect(page.get_by_role("dialog")).to_contain_text(NASTY)
    page.get_by_role("dialog").get_by_role("link").first.click()
    expect(page.get_by_text("Path taken")).to_be_visible()
    stays_text()
    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_text("B minus A")).to_be_visible()
    stays_text()
    page.get_by_role("link", name="Experiments").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Trials CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
    page.get_by_role("button", name="Delete").click()
    stays_text()
    page.goto(f"{app.url}/?experiment={store.named(NASTY).id}")
    stays_text()
    page.get_by_role("link", name="New run").click()
    settle(page)
    choose(page, "Models", "openai:good")
    unfold(page.get_by_text("More settings"))
    fill(page, "Name", NASTY)
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text(NASTY)
    stays_text()
