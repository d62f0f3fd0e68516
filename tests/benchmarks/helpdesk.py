"""Run `helpdesk` from the Run page, with both architectures on the real default model.

With no argument it runs every conversation by its fixed turns. `helpdesk.py 8 4` runs 8 of them, with the same model as
the user for at most 4 turns. Set BAKEOFF_SCREENSHOTS to a folder to keep a picture of Results.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import BAKEOFF, finish, scratch
from playwright.sync_api import sync_playwright

from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.evals.storage.store import Store
from support.app import CHROMIUM_FLAGS, App, choose, fill, new_context, press, settle, unfold

CONVERSATIONS, TURNS = map(int, sys.argv[1:] or (36, 0))


def start(page, app):
    page.goto(f"{app.url}/?suite=helpdesk")
    fill(page, "Questions", CONVERSATIONS)
    fill(page, "Replicates", 1)
    if TURNS:
        choose(page, "Simulated user", f"embedded:{DEFAULT_MODEL}")
        unfold(page.get_by_text("More settings").first)
        fill(page, "Turns that a simulated user may take", TURNS)
    press(page, "Run")
    page.get_by_text(re.compile(r"^\d+ of \d+ trials")).wait_for()


if __name__ == "__main__":
    with scratch() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        app, page = App([BAKEOFF, "ui", "--port"], home / "log"), new_context(browser).new_page()
        try:
            start(page, app)
            # The live page would take CPU from the model.
            page.goto("about:blank")
            store = Store()
            (run,) = (each for each in store.all() if each.running)
            while store.get(run.id).running:
                time.sleep(5)
            if folder := os.environ.get("BAKEOFF_SCREENSHOTS"):
                page.set_viewport_size({"width": 1440, "height": 1800})
                page.goto(f"{app.url}/results?experiment={run.id}")
                settle(page)
                page.screenshot(path=Path(folder, f"helpdesk-{CONVERSATIONS}.png"))
        finally:
            app.close()
        subprocess.run([BAKEOFF, "report", run.name], check=True)
        finish({"every conversation ran": len(store.trials.statuses(run.id)) == 2 * CONVERSATIONS})
