"""Parts of a run's form: the less common settings, variants, and consent to run code."""

from typing import Any

import streamlit as st

from bakeoff.agents.architectures import fitting
from bakeoff.agents.models.spec import USUAL_TEMPERATURE
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.code.sandbox import why_no_bubblewrap
from bakeoff.evals.records.plan import MAX_TURNS, RACE_MARGIN, USUAL_TURNS, Plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.reporting.page_words import LABELS
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.variants import Variants
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import kept, once
from bakeoff.pages.parts.pickers import choose_options

_NUMBERS = ("max_calls", "deadline_s", "concurrency", "seed")
_WEB = {
    "web": ("Web search", {"offline": "Offline: the suite's pages", "tavily": "Live: Tavily"}),
    "web_rule": (
        "Turn to the web when",
        {"none_relevant": "no document is relevant", "any_irrelevant": "any document is irrelevant"},
    ),
}


def race_choice() -> dict[str, Any]:
    hint = "Cells stop as the evidence rules them out, so a decision takes far fewer trials. Give it many questions."
    with st.container(horizontal=True, vertical_alignment="center"):
        if not kept.tick("Race: stop once a pick is confirmed", "run-race", help=hint):
            return {}
        hint = "How far below the best cell the pick may be. A smaller margin takes more trials."
        margin = kept.number("Margin", "run-margin", RACE_MARGIN, 0.0, 0.5, step=0.01, help=hint, width=160)
    return {"race": True, "margin": round(margin, 6)}


def more_settings(workspace: Workspace, suite: Suite, models: list[str]) -> dict[str, Any]:
    kind = find_task_type(suite.kind)
    settings = dict[str, Any]()
    left, middle, right = st.columns(3, gap="medium")
    with left:
        hint = f"{USUAL_TEMPERATURE}, or the model's own for Gemini 3 and later."
        settings["temperature"] = kept.number(
            LABELS["temperature"], "run-temperature", None, step=0.1, placeholder="Automatic", help=hint
        )
        for name in _NUMBERS:
            settings[name] = kept.number(LABELS[name], f"run-{name}", Plan.model_fields[name].default, step=1)
        hint = "16,384 with thinking, or less if all models are local."
        settings["max_tokens"] = kept.number(
            LABELS["max_tokens"], "run-max_tokens", None, 1, placeholder="Automatic", help=hint
        )
    with middle:
        if kind.has_user:
            settings["max_turns"] = kept.number(
                LABELS["max_turns"], "run-max_turns", USUAL_TURNS, 1, MAX_TURNS
            )
        if kind.searches_web:
            for name, (label, options) in _WEB.items():
                first = Plan.model_fields[name].default
                settings[name] = kept.one_of(label, f"run-{name}", options, first, format_func=options.get)
        settings["scores"] = kept.some_of(
            "Further scores",
            "run-scores",
            OPTIONAL_SCORERS,
            help="They need a judge. Only coverage needs a reference.",
        )
        settings["max_cost_usd"] = kept.number(
            LABELS["max_cost_usd"], "run-cap", None, 0.0, format="%g", placeholder="None"
        )
        hint = "A call that you have made before with this ticked is answered from the cache, at no cost."
        settings["cache"] = kept.tick(LABELS["cache"], "run-cache", help=hint)
        if workspace.rights.prices and (
            priced := kept.one_of("Give your own price for", "run-priced", models)
        ):
            rates = {
                name: kept.number(
                    f"US$ a million {name} tokens", f"price-{priced}-{name}", None, 0.0, format="%g"
                )
                for name in ("input", "output")
            }
            settings["prices"] = {} if None in rates.values() else {priced: rates}
    with right:
        settings["options"] = choose_options(
            kind.options(suite, {}, suite.name), f"run-{suite.name}", workspace.rights.fixed_options
        )
    return settings


def add_variant(workspace: Workspace, suite: Suite) -> str | None:
    """Draw the form for a variant. Returns its label when one has just been added."""
    kind = find_task_type(suite.kind)
    left, right = st.columns(2, gap="medium")
    with left:
        fits = fitting(kind.harness.toolbox)
        name = kept.one_of("Based on", f"variant-of-{suite.kind}", fits, fits[0])
        options = choose_options(
            kind.options(suite, {}, suite.name), f"variant-{suite.name}", workspace.rights.fixed_options
        )
    with right:
        prompts = {}
        known = Variants(workspace.choices, suite).prompts(name, options)
        if prompt := kept.one_of("Prompt to change", f"variant-prompt-{name}", sorted(known)):
            text = kept.long_text("Its new text", f"prompt-{prompt}", known[prompt].text, height=180)
            prompts = {prompt: text} if text != known[prompt].text else {}
        press = once.button("Add this variant")
    return press.do(Variants(workspace.choices, suite).add, name, options, prompts) if press else None


def consent(suite: Suite) -> dict[str, bool]:
    """Ask before running a suite's own code, or a model's. Returns the answers as settings of a plan."""
    task_type = find_task_type(suite.kind)
    # A tick outlasts a restart, and must not cover another command under the same suite's name.
    key = fingerprint(suite.name, suite.details)
    if task_type.starts_programs(suite):
        return {"allow_code": kept.tick("Let this suite run its own code", f"allow-code-{key}")}
    if not task_type.runs_code:
        return {}
    allowed = kept.tick("Let code that a model wrote run on this machine", f"allow-code-{key}")
    if not (allowed and why_no_bubblewrap()):
        return {"allow_code": allowed}
    label = "Run it unprotected: this machine cannot keep it from your files and network"
    return {"allow_code": allowed, "unprotected": kept.tick(label, f"unprotected-{key}")}
