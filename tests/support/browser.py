"""Fixtures that drive the real app in Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.app import CHROMIUM_FLAGS, PATIENCE_S, App, new_context, settle, wait_for

# The headless shell draws the same pages without a window around them, and so takes less time.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture
def browser():
    chromium = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def new_page(browser):
    """Each page is a separate person. The test fails if any of them tries to reach beyond loopback."""
    outside = []

    def note(request):
        if request.url.startswith("http") and "//127.0.0.1:" not in request.url:
            outside.append(request.url)

    def new_page(**options):
        context = new_context(browser, **options)
        context.on("request", note)
        return context.new_page()

    yield new_page
    assert outside == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def serve(executable, tmp_path, browser):
    """Starts `bakeoff ui` with these flags. The test fails if a page raised."""
    apps = []

    def serve(*flags, port=None):
        apps.append(App([executable, "ui", *flags, "--port"], tmp_path / "app.log", port=port))
        return apps[-1]

    yield serve
    for app in apps:
        app.close()
        assert "Traceback" not in app.log.read_text(), app.log.read_text()


@pytest.fixture
def shot():
    """Saves a screenshot, if BAKEOFF_SCREENSHOTS names a folder."""

    def shot(page, name, height=900):
        if folder := os.environ.get("BAKEOFF_SCREENSHOTS"):
            page.set_viewport_size({"width": 1440, "height": height})
            settle(page)
            Path(folder).mkdir(parents=True, exist_ok=True)
            # Charts redraw for the new size in their own time.
            wait_for(lambda: page.screenshot() == page.screenshot(path=Path(folder, f"{name}.png")))
            page.set_viewport_size({"width": 1440, "height": 900})
            settle(page)

    return shot
