"""The main job, as a person does it."""

import re
import threading

import pandas as pd
from playwright.sync_api import expect

from support.app import choose, click_cell, fill, heatmap, heatmap_values, press, settle, wait_for
from support.island import competent
from support.server import Raw


def set_up_run(page, app, island, *models):
    page.goto(app.url)
    choose(page, "Suite", str(island))
    choose(page, "Models", *models)


def test_run_watch_open_a_trace_and_download(serve, page, new_page, island, server, store, shot):
    released = threading.Event()

    def script(request):
        if "bakery" in request.text.rpartition("Question:")[2] and not request.tools:
            released.wait(120)
        return competent(request)

    server.script, server.delay = script, 0.02
    app = serve()
    set_up_run(page, app, island, "openai:good", "openai:poor")
    expect(page.get_by_text("32 trials")).to_be_visible()
    expect(page.locator("[data-testid=stGraphVizChart]").filter(has_text="grade_documents")).to_be_visible()
    shot(page, "run-form")
    press(page, "Run")

    expect(page.get_by_text(re.compile(r"^[1-9]\d* of 32 trials"))).to_be_visible()
    expect(page.get_by_text(re.compile("Now running: .*grade_documents"))).to_be_visible()
    expect(heatmap(page, "trajectory")).to_contain_text("1.00")
    shot(page, "run-live")
    watching = page.url
    page.close()
    released.set()
    wait_for(lambda: store.named("island-1").state == "done")

    page = new_page()
    page.goto(watching)
    expect(page.get_by_text("Finished 32 trials")).to_be_visible()
    page.get_by_role("link", name="Open results").click()
    expect(page.get_by_text("Time per step")).to_be_visible()
    expect(page.get_by_text("Scored by: rule-based reference match")).to_be_visible()
    expect(page.get_by_text("Web search is offline")).to_be_visible()
    settle(page)
    expect(heatmap(page, "trajectory")).to_contain_text("1.00")
    shown = {score: heatmap_values(page, score) for score in ("answer", "trajectory")}
    assert shown == {"answer": ["1.00", "1.00", "0.50", "0.50"], "trajectory": ["1.00"] * 4}
    shot(page, "results", 2000)

    click_cell(page, heatmap(page, "answer"), 3)
    expect(page.get_by_role("dialog")).to_contain_text("corrective_rag on poor: 8 trials")
    shot(page, "trials")
    page.get_by_role("dialog").get_by_role("link").first.click()
    expect(page.locator(".card", has_text="Reference")).to_contain_text("38 metres")
    expect(page.locator(".waterfall details[open]")).to_contain_text("100 → 10 tokens")
    page.locator(".waterfall .track").first.click()
    expect(page.locator(".waterfall details[open] blockquote").first).to_contain_text("lighthouse.md")
    page.go_back()
    expect(page.get_by_role("dialog")).to_contain_text("8 trials")
    page.go_forward()
    expect(page.locator(".banner")).to_contain_text("Wrong: right context, wrong answer")
    shot(page, "trace", 1200)
    trace = page.url.removeprefix(app.url)

    page.get_by_role("link", name="Experiments").click()
    tables = {}
    for table in ("Trials", "Steps", "Summary"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"{table} CSV").click()
        tables[table] = pd.read_csv(download.value.path())
    shot(page, "experiments")
    for score, values in shown.items():
        means = tables["Trials"].groupby(["model", "architecture"])[f"{score}_score"].mean()
        cells = [
            (model, arch) for model in ("openai:good", "openai:poor") for arch in ("react", "corrective_rag")
        ]
        assert [f"{means[cell]:.2f}" for cell in cells] == values
        assert [f"{mean:.2f}" for mean in tables["Summary"][f"{score}_mean"]] == values
    assert set(tables["Steps"]["kind"]) == {"node", "model", "tool"}

    # A deep link is the first thing that a fresh server is asked for.
    app.close()
    page = new_page(color_scheme="dark")
    page.goto(serve().url + trace)
    expect(page.get_by_text("It is 7.").first).to_be_visible()
    expect(
        page.get_by_text("retrieve_documents > grade_documents > generate_answer is accepted").first
    ).to_be_visible()
    page.get_by_role("link", name="Back to the trials").click()
    expect(page.get_by_role("dialog")).to_contain_text("8 trials")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    shot(page, "results-dark")
    click_cell(page, page.locator(".questions"), 0)
    expect(page.get_by_role("dialog")).to_contain_text("react on good: 2 trials")


def test_keys_stop_resume_retry_rename_and_delete(serve, page, island, server, store, monkeypatch, tmp_path):
    monkeypatch.delenv("FIREWORKS_API_KEY")
    app = serve()
    set_up_run(page, app, island, "fireworks:good")
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("FIREWORKS_API_KEY is not set")
    page.get_by_role("button", name="Keys and providers").click()
    fill(page, "Fireworks key", "typed-in-the-page ")
    page.keyboard.press("Escape")
    server.script = server.hang
    press(page, "Run")
    wait_for(lambda: server.chats)
    press(page, "Stop")
    expect(page.get_by_text("Stopped after 0 of 16 trials")).to_be_visible()
    assert server.chats[0].headers["authorization"] == "Bearer typed-in-the-page"

    hung = len(server.chats)
    press(page, "Resume")
    wait_for(lambda: len(server.chats) > hung)
    app.worker.kill()
    expect(page.get_by_text("Interrupted after 0 of 16 trials")).to_be_visible()

    server.script = lambda request: (
        Raw(400, "typed-in-the-page") if "Lima" in request.text else competent(request)
    )
    press(page, "Resume")
    expect(page.get_by_text("Finished 16 trials")).to_be_visible()
    expect(heatmap(page, "answer")).to_contain_text("2 missing")
    server.script = competent
    press(page, "Retry errors")
    expect(heatmap(page, "answer")).not_to_contain_text("missing")
    expect(page.get_by_text("Finished 16 trials")).to_be_visible()
    assert not any(
        b"typed-in-the-page" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()
    )

    page.get_by_role("link", name="Experiments").click()
    page.get_by_role("button", name="Rename").click()
    fill(page, "New name", "mine")
    press(page, "Save name")
    wait_for(lambda: "mine" in [each.name for each in store.all()])
    settle(page)
    page.keyboard.press("Escape")
    press(page, "Run again")
    expect(page.get_by_text("Finished 16 trials")).to_be_visible()
    page.get_by_role("link", name="Experiments").click()
    page.get_by_role("button", name="Delete").first.click()
    press(page, "Delete for good")
    wait_for(lambda: [each.name for each in store.all() if each.suite == "island"] == ["mine"])
