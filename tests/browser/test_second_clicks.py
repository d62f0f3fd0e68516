"""No button acts twice, and what was chosen outlasts a reload and a restart."""

from playwright.sync_api import expect

from support.app import choose, fill, press, settle, unfold


def test_double_clicks_a_reload_and_a_restart(serve, page, island, store):
    app = serve()
    page.goto(app.url)
    choose(page, "Suite", str(island))
    choose(page, "Models", "openai:good")
    choose(page, "Judge", "openai:judge")
    fill(page, "Replicates", 1)
    unfold(page.get_by_text("Add a variant"))
    choose(page, "Prompt to change", "")
    box = page.get_by_label("Its new text")
    expect(box).not_to_have_value("")
    fill(page, "Its new text", f"{box.input_value()} Be brief.")
    page.get_by_role("button", name="Add this variant").dblclick()
    expect(page.get_by_text("12 trials")).to_be_visible()
    page.reload()
    expect(page.get_by_text("12 trials")).to_be_visible()
    settle(page)

    app.close()
    connection = page.get_by_test_id("stApp")
    expect(connection).not_to_have_attribute("data-test-connection-state", "CONNECTED")
    serve(port=app.port)
    expect(connection).to_have_attribute("data-test-connection-state", "CONNECTED")
    settle(page)
    page.get_by_role("button", name="Run", exact=True).dblclick(delay=120)
    expect(page.get_by_text("Finished 12 trials")).to_be_visible()
    (run,) = [each for each in store.all() if each.suite == "island"]
    assert run.plan.judge == "openai:judge"

    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.get_by_text("Which architecture, on which model?")).to_be_visible()
    expect(page).to_have_url(f"{app.url}/")

    page.get_by_role("link", name="Experiments").click()
    page.get_by_role("button", name="Delete").click()
    settle(page)
    spot = page.get_by_role("button", name="Delete for good").bounding_box()
    press(page, "Delete for good")
    expect(page.get_by_text("Deleted island-1 and its 12 trials.")).to_be_visible()
    expect(page.get_by_role("button", name="Delete for good")).to_be_hidden()
    page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
    settle(page)
    assert [each.id for each in store.all()] == ["sample"]
