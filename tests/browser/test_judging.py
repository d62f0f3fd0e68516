"""Trying a rubric, and judging two cells side by side."""

import json
import threading

from playwright.sync_api import expect

from support.app import choose, fill, press, settle, unfold


def test_a_rubric_is_tried_and_scored_and_two_cells_are_judged_once(serve, page, grid, server, shot):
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
    expect(page.get_by_text("Scoring 8 answers takes 16 calls")).to_be_visible()
    press(page, "Try on 5 answers")
    expect(page.get_by_text("It met 2 of 2.").first).to_be_visible()
    expect(page.get_by_role("button", name="Try on 5 answers")).to_be_enabled()
    shot(page, "rubric", 3000)
    press(page, "Score all answers")
    expect(page.get_by_text("It has: good_help.")).to_be_attached()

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
    expect(page.get_by_text("B wins 2, ties 2 and loses 0 of 4 questions.")).to_be_visible()
    shot(page, "side-by-side", 1200)
    assert sum("<first_answer>" in request.text for request in server.chats) == 4
