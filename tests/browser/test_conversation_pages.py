"""A conversation's trace, and a person who plays the user."""

from playwright.sync_api import expect

from support.app import choose, fill, settle
from support.bank import teller, write_bank
from support.server import Reply


def test_a_trace_reads_as_a_chat_and_the_playground_keeps_the_state(serve, page, server, grid, store, shot):
    def pays_twice(request):
        reply = teller(request)
        return Reply(calls=reply.calls * 2) if isinstance(reply, Reply) else reply

    bank = write_bank().resolve()
    server.script = pays_twice
    results = grid.run(suite=str(bank), architectures=["react"], user="openai:poor", allow_code=True)
    (stored,) = store.trials.each(results.experiment.id)
    app = serve()
    page.goto(f"{app.url}/trace?trial={stored.id}")
    expect(page.locator(".chat .message .text")).to_have_text(
        ["Pay 5 in.", "Shall I?", "Yes.", "It holds 20."]
    )
    expect(page.locator(".chat details[open]")).to_contain_text("first went wrong")
    shot(page, "conversation-trace", 1900)

    server.script = teller
    page.goto(f"{app.url}/playground")
    choose(page, "Suite", str(bank))
    fill(page, "Pairs", 1)
    choose(page, "Model 1", "openai:good")
    page.get_by_text("Let this suite run its own code").click()
    for number, held in enumerate((15, 20, 25)):
        box = page.get_by_test_id("stChatInputTextArea")
        expect(box).to_be_enabled()
        settle(page)
        box.fill("Yes.")
        box.press("Enter")
        expect(page.locator(f".st-key-round-{number} p.info")).to_have_text(f"It holds {held}.")
    assert server.chats[-1].results == ["15", "20", "25"]
    shot(page, "conversation-playground", 1500)
