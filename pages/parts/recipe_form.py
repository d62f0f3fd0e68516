"""Other settings for a suite whose questions are made from them."""

from itertools import cycle

import streamlit as st

from bakeoff.evals.records.suite import Suite
from bakeoff.evals.suites.managing import recipe_of, save_recipe
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import kept, once, uploads
from bakeoff.pages.parts.text import say


def save_another(suite: Suite) -> tuple[str, list[str]] | None:
    """Draw the form for a suite's settings. Returns the name and warnings of a suite that was just saved."""
    recipe = find_task_type(suite.kind).recipe
    if not recipe:
        return None
    say("Its questions are made from these settings. Change them, and save another suite.", "small")
    changes = {}
    for (setting, value), column in zip(recipe_of(suite).items(), cycle(st.columns(3))):
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        hint = recipe.model_fields[setting].description
        with column:
            changes[setting] = kept.text(
                setting.capitalize(), f"recipe-{suite.hash}-{setting}", text, help=hint
            )
    files = uploads.document_files(f"recipe-documents-{suite.hash}")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = kept.text("Name of the new suite", f"copy-of-{suite.name}", width=320).strip()
        press = once.button("Save as a new suite")
    if not press:
        return None
    with uploads.on_disk(files) as paths:
        return name, press.do(save_recipe, name, suite, changes, paths)
