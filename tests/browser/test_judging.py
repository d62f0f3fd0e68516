"""Trying a rubric, marking by keyboard, judging two cells side by side, and importing a log."""

import json
import re
import threading

from playwright.sync_api import expect

from support.app import choose, fill, press, settle, unfold


def mark_by_keyboard(page, marked, held=False):
    """People take the side of the model that the scorer fails."""
    expect(page.get_by_text(re.compile(f"^{marked} answers? labelled"))).to_be_visible()
    settle(page)
    key = "y" if "It is 7." in page.locator(".st-key-answer").inner_text() else "n"
    for _ in range(8 if held else 1):
        page.keyboard.down(key)  # every one after the first is a repeat
        page.wait_for_timeout(250 * held)
    page.keyboard.up(key)
    expect(page.get_by_text(re.compile(f"^{marked + 1} answers? labelled"))).to_be_visible()
    settle(page)


def verdict(page):
    page.get_by_role("link", name="See the verdict").click()
    return page.locator("section.verdict")


def test_a_rubric_marks_a_side_by_side_and_a_log(serve, page, grid, island, server, shot):
    rows = "".join(f"How many ride island ferry {number}?,140\n" for number in range(12))
    (island / "questions.csv").write_text(f"question,answer\n{rows}")
    grid.run(models=["openai:poor", "openai:good"], architectures=["chain"])
    replying = threading.Event()

    def judge(request):
        replying.wait(60)
        wrong = "answer>\nIt is 7." in request.text.partition("<second_answer>")[0]
        failed = wrong and "It is short" not in request.text
        return json.dumps({"reason": "Read it.", "score": "no" if failed else "yes"})

    server.script = judge
    replying.set()
    page.goto(f"{serve().url}/results")
    unfold(page.get_by_text("Score with a rubric"))
    fill(page, "Rubric name", "Good help")
    fill(page, "Criteria, one a line", "It gives the fact. (weight 3)\nIt is short.")
    choose(page, "Rubric judge", "openai:judge")
    expect(page.get_by_text("Scoring 24 answers takes 48 calls")).to_be_visible()
    press(page, "Try on 5 answers")
    expect(page.get_by_text("It met 2 of 2.").first).to_be_visible()
    expect(page.get_by_role("button", name="Try on 5 answers")).to_be_enabled()
    shot(page, "rubric", 3000)
    press(page, "Score all answers")
    expect(page.get_by_text("It has: good_help.")).to_be_attached()

    expect(page.get_by_text("The scorer is unchecked").first).to_be_visible()

    page.get_by_role("link", name="Review", exact=True).first.click()
    mark_by_keyboard(page, 0, held=True)
    for marked in range(1, 20):
        mark_by_keyboard(page, marked)
    shot(page, "review")
    expect(verdict(page)).to_contain_text("changes the order")
    shot(page, "corrected", 1400)
    page.get_by_role("link", name="Review", exact=True).first.click()
    expect(page.get_by_text("20 answers labelled")).to_be_visible()
    settle(page)
    page.keyboard.press("u")
    expect(page.get_by_text("19 answers labelled")).to_be_visible()
    expect(verdict(page)).to_contain_text("not yet corrected")

    replying.clear()
    page.get_by_role("link", name="Compare").click()
    settle(page)
    page.get_by_role("tab", name="Side by side").click()
    choose(page, "Side-by-side judge", "openai:judge")
    press(page, "Judge side by side")
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    page.reload()
    page.get_by_role("tab", name="Side by side").click()
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    replying.set()
    expect(page.get_by_text("B wins 12, ties 0 and loses 0 of 12 questions.")).to_be_visible()
    shot(page, "side-by-side", 1200)
    assert sum("<first_answer>" in request.text for request in server.chats) == 24

    page.get_by_role("link", name="Experiments").click()
    unfold(page.get_by_text("Import logged answers"))
    log = b"question,answer,reply,day,status\nBikes?,10,It is 10.,Monday,resolved\nSeats?,140,It is 7.,Tuesday,\n"
    page.locator("input[type=file]").set_input_files(
        {"name": "monday.csv", "mimeType": "text/csv", "buffer": log}
    )
    expect(page.get_by_text("more than one column could be the answer")).to_be_visible()
    unfold(page.get_by_text("Columns", exact=True))
    choose(page, "answer", "reply")
    expect(page.get_by_text("status is 'resolved'")).to_be_visible()
    choose(page, "status", "(ignore)")
    expect(page.get_by_text("It is 7.")).to_be_visible()
    shot(page, "import")
    press(page, "Import")
    expect(page.get_by_text("Imported 2 answers as monday.")).to_be_visible()
    page.get_by_role("link", name="Open results").click()
    unfold(page.get_by_text("Score with a rubric"))
    shot(page, "log-unscored", 1400)
    fill(page, "Rubric name", "fact")
    fill(page, "Criteria, one a line", "It gives the fact.")
    choose(page, "Rubric judge", "openai:judge")
    press(page, "Score all answers")
    expect(page.get_by_text("It has: fact.")).to_be_attached()
    page.get_by_role("tab", name="Over time").click()
    expect(page.get_by_text("score fell from 1.00 (Monday) to 0.00 (Tuesday)")).to_be_visible()
    unfold(page.get_by_text("Save the failures as cases"))
    press(page, "Save the failures")
    expect(page.get_by_text("Saved 1 question as the suite failures.")).to_be_visible()
    shot(page, "log-scored", 1400)
