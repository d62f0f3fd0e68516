"""The real app in its own process, and the few ways that tests handle Streamlit's widgets."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import TimeoutError as BrowserTimeout

PATIENCE_S = 120
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=PATIENCE_S):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def answers(url):
    # Plain HTTP, so no certificates need loading at each try.
    with suppress(httpx.TransportError):
        return httpx.get(url, verify=False)


class App:
    """`command` is completed with the port's number."""

    def __init__(self, command, log, cwd=None, port=None, scheme="http"):
        self.port = port = port or free_port()
        self.url, self.log = f"{scheme}://127.0.0.1:{port}", log
        with log.open("a") as out:
            environment = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}
            self.process = subprocess.Popen(
                [*command, str(port)], stdout=out, stderr=out, env=environment, cwd=cwd
            )
        wait_for(lambda: self.process.poll() is not None or answers(self.url))
        assert self.process.poll() is None, log.read_text()

    @property
    def worker(self):
        children = psutil.Process(self.process.pid).children(recursive=True)
        return next(
            (
                child
                for child in children
                if child.status() != psutil.STATUS_ZOMBIE
                and "bakeoff.evals.service.worker.process" in child.cmdline()
            ),
            None,
        )

    def close(self):
        if self.process.poll() is None:
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            self.process.kill()
        self.process.wait()


def new_context(browser, **options):
    """One person's browser, whose pages `settle` can watch."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, **options)
    context.set_default_timeout(1000 * PATIENCE_S)
    context.add_init_script(path=Path(__file__).with_name("settled.js"))
    return context


def _settled(page):
    try:
        return page.evaluate("document.readyState !== 'loading' && settled()")
    except BrowserError as error:
        if "navigation" not in error.message:
            raise
        return False


def settle(page, seconds=PATIENCE_S):
    """Wait until the script has run for all that was done on the page, and the result is drawn."""
    wait_for(partial(_settled, page), seconds)


def _picked(page, label, option):
    """A list closes if the page moves under it, as when an expander is still opening."""
    box = page.get_by_role("combobox", name=label).first
    box.click()
    box.fill(option)
    try:
        page.get_by_role("option", name=option).first.click(timeout=10_000)
    except BrowserTimeout:
        box.blur()
        return False
    return True


def choose(page, label, *options):
    """Pick or type options in a select box or a multiselect."""
    settle(page)
    for option in options:
        wait_for(partial(_picked, page, label, option))
        settle(page)
        # A multiselect stays open. Escape on a closed box would empty it.
        if page.get_by_role("listbox").count():
            page.keyboard.press("Escape")


def unfold(title):
    """Open an expander and let it finish: a click misses what is still sliding into place."""
    settle(title.page)
    title.click()
    expander = title.locator("xpath=ancestor::details[1]")
    wait_for(lambda: expander.evaluate("it => it.open && !it.style.height && !it.getAnimations().length"))


def fill(page, label, value):
    settle(page)
    box = page.get_by_label(label).and_(page.locator("input, textarea")).first
    box.fill(str(value))
    box.blur()
    settle(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def heatmap(page, score):
    return page.locator(f".heat[data-score={score}] table").first


def heatmap_values(page, score):
    """As a person reads them: the large number in each cell, row by row."""
    return heatmap(page, score).locator(".tile b").all_text_contents()


def click_cell(page, chart, place):
    """Near its corner, where a click is most easily given to a neighbour."""
    chart.locator(".tile").nth(place).click(position={"x": 1, "y": 1})
