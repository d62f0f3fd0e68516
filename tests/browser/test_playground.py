"""A conversation in the Playground, as a person holds it."""

import json

from playwright.sync_api import expect

from bakeoff.evals.suites.loading import load_suite
from support.app import choose, fill, press, settle, unfold
from support.island import competent, question_in
from support.server import call

TALL = "How tall is the island lighthouse?"
# It would be mangled if it were read as Markdown.
FERRY = "How many ride the island ferry? 2*3*4 ![x](x.png)"


def script(request):
    if request.model == "judge":
        return json.dumps(
            {"reason": "Read it.", "score": "no" if "<sentence>\nIt is 7" in request.text else "yes"}
        )
    if request.tools and "ferry" in question_in(request):
        return "It is 140." if request.results else call("retrieve_documents", query="boats")
    return competent(request)


def ask(page, question):
    box = page.get_by_test_id("stChatInputTextArea")
    expect(box).to_be_enabled()
    settle(page)
    box.fill(question)
    box.press("Enter")


def test_two_turns_with_an_approval_and_a_saved_case(serve, page, island, server, shot):
    server.script = script
    page.goto(f"{serve().url}/playground")
    choose(page, "Suite", str(island))
    choose(page, "Model 1", "openai:good")
    choose(page, "Model 2", "openai:poor")
    choose(page, "Judge", "openai:judge")
    shot(page, "playground-setup")
    ask(page, TALL)
    first, second = (page.locator(f".st-key-round-{number}") for number in (0, 1))
    expect(first.locator("p.info")).to_have_text(["It is 38 metres.", "It is 7."])
    expect(first.get_by_text("Doubtful: Groundedness 0")).to_have_count(1)
    expect(page.locator(".waterfall")).to_have_count(2)
    shot(page, "playground-answers", 1700)

    page.get_by_text("Pause before each tool call").click()
    ask(page, FERRY)
    expect(second.get_by_role("heading")).to_have_text(FERRY)
    expect(page.get_by_text("It wants to call retrieve_documents.")).to_have_count(2)
    expect(page.get_by_role("button", name="Approve")).to_have_count(2)
    expect(second.locator('.node:has([fill="#f5c542"]) text')).to_have_text(["tools", "retrieve_documents"])
    fill(page, "Arguments", '{"query": "ferry"')
    press(page, "Approve")
    expect(page.get_by_text("The arguments are not valid JSON")).to_be_visible()
    shot(page, "playground-approval", 1300)
    fill(page, "Arguments", '{"query": "ferry"}')
    press(page, "Approve")
    expect(second.get_by_text('Edited retrieve_documents({"query": "ferry"})')).to_be_visible()
    expect(second.locator("p.info")).to_have_text(["It is 140."])
    expect(page.get_by_role("button", name="Approve")).to_have_count(1)
    press(page, "Approve")
    expect(second.locator("p.info")).to_have_text(["It is 140.", "It is 7."])
    followed_up = [request for request in server.chats if request.tools][-1]
    assert [message["content"] for message in followed_up.messages[1:4]] == [TALL, "It is 38 metres.", FERRY]

    expect(second.get_by_text("Keep as a test case")).to_have_count(2)
    unfold(second.get_by_text("Keep as a test case").last)
    second.get_by_role("textbox", name="Right answer").last.fill("140")
    second.get_by_role("button", name="Save as a case").last.click()
    expect(page.get_by_text("Saved in island-playground as q1.")).to_be_visible()
    shot(page, "playground-saved", 1700)
    saved = load_suite("island-playground")
    assert [(case.question, case.answers, case.history) for case in saved.cases] == [
        (FERRY, ("140",), (("user", TALL), ("assistant", "It is 7.")))
    ]
    assert saved.corpus == load_suite(island).corpus

    press(page, "New conversation")
    expect(page.get_by_role("combobox", name="Model 2")).to_be_visible()
    fill(page, "Pairs", 4)
    choose(page, "Model 3", "openai:good")
    choose(page, "Model 4", "openai:good")
    page.get_by_text("Pause before each tool call").click()
    ask(page, TALL)
    expect(first.locator("p.info")).to_have_text(
        ["It is 38 metres.", "It is 7.", "I don't know.", "It is 38 metres."]
    )
    expect(second).to_have_count(0)
    shot(page, "playground-four", 1500)
