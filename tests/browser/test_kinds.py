"""Every kind of suite runs from the same pages, which offer only the architectures that fit."""

from playwright.sync_api import expect

from support.app import choose, fill, heatmap, press, settle

MODEL = "openai:good"


def test_each_kind_runs_from_the_page(serve, page, server, store, shot):
    server.script = lambda request: "SELECT 1"
    app = serve()
    for suite, graph in (("shop", "sql_graph"), ("code", "code_check"), ("tool_calls", "tool_router")):
        page.goto(f"{app.url}/?suite={suite}")
        # The choice of model outlasts a change of suite.
        if suite == "shop":
            choose(page, "Models", MODEL)
        fill(page, "Questions", 2)
        fill(page, "Replicates", 1)
        page.get_by_role("combobox", name="Architectures").click()
        expect(page.get_by_role("option", name="closed_book")).to_be_visible()
        expect(page.get_by_role("option", name="corrective_rag")).to_have_count(0)
        page.keyboard.press("Escape")
        if suite == "code":
            press(page, "Run")
            expect(page.get_by_role("alert")).to_contain_text("tick the box")
            page.get_by_text("Let code that a model wrote run").click()
            settle(page)
        press(page, "Run")
        expect(page.get_by_text("Finished 4 trials")).to_be_visible()
        page.get_by_role("link", name="Open results").click()
        expect(page.get_by_text("By question")).to_be_visible()
        expect(heatmap(page, "answer")).to_contain_text(graph)
        shot(page, f"kind-{suite}", 2000)
    expect(page.get_by_text("What was chosen")).to_be_visible()
