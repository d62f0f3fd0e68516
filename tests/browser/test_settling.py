"""The other browser tests rely on `settle` to say when a page can be read."""

import pytest
from playwright.sync_api import expect

from support.app import settle, unfold


def test_a_page_is_not_settled_while_a_widget_is_still_loading(serve, page):
    held = []
    page.route("**/TextArea.*.js", lambda route: held.append(route))
    page.goto(serve().url)
    unfold(page.get_by_text("Add a variant"))
    page.get_by_role("combobox", name="Prompt to change").click()
    page.get_by_role("option").first.click()
    expect(page.get_by_test_id("stSkeleton")).to_be_attached()
    with pytest.raises(AssertionError, match="gave up waiting"):
        settle(page, seconds=3)

    for route in held:
        route.continue_()
    settle(page)
    assert page.get_by_label("Its new text").input_value()
