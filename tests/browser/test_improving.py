"""From a failing cell to a saved variant, by way of a stop and a resume."""

import threading

from playwright.sync_api import expect

from support.app import choose, click_cell, fill, heatmap, press, settle, wait_for
from support.teaching import GOOD, classroom, write_boats


def test_a_cell_is_improved_and_the_result_is_offered_as_a_column(serve, page, server, grid, tmp_path, shot):
    working = classroom(GOOD.replace("Be fair", "Be harsh"), GOOD.replace("Be fair", "Be fair <b>now</b>"))
    server.script = working
    boats = write_boats(tmp_path / "boats")
    first = grid.run(suite=str(boats), architectures=["chain", "corrective_rag"], limit=2).experiment
    resumed = threading.Event()

    def held_in_the_race(request):
        if request.fields:
            resumed.wait(120)
        return working(request)

    server.script = held_in_the_race
    server.requests.clear()
    app = serve()
    page.goto(f"{app.url}/results?experiment={first.id}")
    click_cell(page, heatmap(page, "answer"), 1)
    expect(page.get_by_role("button", name="Improve a prompt")).to_be_visible()
    shot(page, "improve-cell")
    press(page, "Improve a prompt")
    expect(page.get_by_text("Improve a prompt from its failures")).to_be_visible()
    choose(page, "Teacher", "openai:judge")
    fill(page, "Trials, at most", 24)
    press(page, "Improve")
    wait_for(lambda: any(request.fields for request in server.chats))
    expect(page.get_by_text("Racing the candidates")).to_be_visible()
    press(page, "Stop")
    expect(page.get_by_text("Not finished.")).to_be_visible()
    resumed.set()
    page.reload()
    settle(page)
    press(page, "Resume")
    expect(page.get_by_text("The new text is better: +1.00")).to_be_visible()
    expect(page.locator(".differences ins")).to_contain_text(["<b>now</b>"])
    press(page, "Save as a variant")
    expect(page.get_by_text("Saved. Choose")).to_be_visible()
    shot(page, "improve", 1100)

    page.goto(f"{app.url}/?suite=workshop")
    choose(page, "Models", "openai:good")
    choose(page, "Architectures", "corrective_rag with new grade")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_text("corrective_rag with new grade").first).to_be_visible()
    page.goto(f"{app.url}/learn?architecture=improve")
    expect(page.get_by_text("always wins by luck")).to_be_visible()
    shot(page, "learn-improve")
