"""A new user: a fresh clone, empty caches, no keys, the README's command and one press of Run."""

import os
import re
import shutil
import subprocess
import sys
import time

from harness import finish, scratch
from playwright.sync_api import sync_playwright

from bakeoff.evals.records.locations import ROOT
from support.app import CHROMIUM_FLAGS, App, heatmap_values, press

if __name__ == "__main__":
    with scratch() as folder, sync_playwright() as playwright:
        subprocess.run(["git", "clone", "-q", ROOT, "clone"], check=True)
        subprocess.run([sys.executable, "-m", "venv", "python"], check=True)
        os.environ.update({name: str(folder / name) for name in ("HF_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR")})
        os.environ["PATH"] = f"{folder}/python/bin:{os.environ['PATH']}"
        command = re.search(r"^(uv .*bakeoff ui)", (ROOT / "README.md").read_text(), re.MULTILINE)[1]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        ).new_page()
        page.set_default_timeout(600_000)
        began = time.monotonic()
        app = App(
            ["sh", "-c", f'pip install -q uv && {command} --port "$0"'], folder / "log", folder / "clone"
        )
        try:
            page.goto(app.url)
            press(page, "Run")
            pressed = time.monotonic() - began
            page.get_by_text(re.compile(r"^[1-9]\d* of \d+ trials")).wait_for()
            first = time.monotonic() - began
            page.get_by_text(re.compile(r"^Finished \d+ trials")).wait_for()
            done = time.monotonic() - began
            print(
                f"From the command: Run pressed at {pressed:.0f} s, first trial at {first:.0f} s, all at {done:.0f} s"
            )
            print({score: heatmap_values(page, score) for score in ("answer", "trajectory")})
        finally:
            app.close()
    finish({"a first trial within 90 s": first < 90, "both heatmaps within 5 minutes": done < 300})
