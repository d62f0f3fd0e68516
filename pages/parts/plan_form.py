"""The Run page's less common settings, and its variants."""

from typing import Any

import streamlit as st

from bakeoff.agents.architectures import ARCHITECTURES, fitting
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts.pickers import choose_options

_NUMBERS = {
    "temperature": "Temperature",
    "max_calls": "Model calls a trial",
    "deadline_s": "Deadline, seconds",
    "concurrency": "Trials at once, for each hosted service",
    "seed": "Seed of the sample",
}


def more_settings(workspace: Workspace, suite: Suite, models: list[str]) -> dict[str, Any]:
    kind = find_kind(suite.kind)
    settings = dict[str, Any]()
    left, middle, right = st.columns(3, gap="medium")
    with left:
        for name, label in _NUMBERS.items():
            default = Plan.model_fields[name].default
            settings[name] = st.number_input(
                label, value=default, step=0.1 if isinstance(default, float) else 1
            )
        settings["max_tokens"] = st.number_input(
            "Output cap, tokens",
            1,
            value=None,
            placeholder="Automatic",
            help="16,384 with thinking, or less if all models are local.",
        )
    with middle:
        if kind.searches_web:
            searches = {"offline": "Offline: the suite's pages", "tavily": "Live: Tavily"}
            settings["web"] = st.radio("Web search", searches, format_func=searches.__getitem__)
            rules = {
                "none_relevant": "no document is relevant",
                "any_irrelevant": "any document is irrelevant",
            }
            settings["web_rule"] = st.radio("Turn to the web when", rules, format_func=rules.__getitem__)
        settings["scores"] = st.multiselect(
            "Further scores", list(OPTIONAL_SCORERS), help="They need a judge, and no reference."
        )
        settings["max_cost_usd"] = st.number_input(
            "Spending cap, US$", 0.0, value=None, format="%g", placeholder="None"
        )
        if workspace.rights.prices and (priced := st.selectbox("Give your own price for", models, None)):
            rates = {
                name: st.number_input(f"US$ a million {name} tokens", 0.0, value=None, format="%g")
                for name in ("input", "output")
            }
            settings["prices"] = {} if None in rates.values() else {priced: rates}
    with right:
        settings["options"] = choose_options(
            kind.options(suite, {}, suite.name), f"run-{suite.name}", workspace.rights.fixed_options
        )
    return settings


def variants_of(suite: Suite) -> dict[str, dict[str, Any] | None]:
    """The columns made in this session. One that its label fully describes has no table."""
    variants: dict[str, dict[str, Any] | None] = st.session_state.setdefault(f"variants-{suite.kind}", {})
    return variants


def add_variant(workspace: Workspace, suite: Suite) -> str | None:
    """The label of a new column, when one has just been added."""
    kind = find_kind(suite.kind)
    left, right = st.columns(2, gap="medium")
    with left:
        name = st.selectbox("Based on", fitting(kind.toolbox))

        options = choose_options(
            kind.options(suite, {}, suite.name), f"variant-{suite.name}", workspace.rights.fixed_options
        )
    with right:
        prompts = {}
        known = ARCHITECTURES[name].prompts(kind.toolbox)
        if prompt := st.selectbox("Prompt to change", sorted(known), None):
            text = st.text_area("Its new text", known[prompt].text, height=180, key=f"prompt-{prompt}")
            prompts = {prompt: text} if text != known[prompt].text else {}
        if not st.button("Add as a column"):
            return None
    if not options and not prompts:
        raise InputError("Change an option or a prompt first.")
    kind.options(suite, options, "The variant")
    variants = variants_of(suite)
    typed = {
        option: str(value).lower() if isinstance(value, bool) else value for option, value in options.items()
    }
    label = f"{name}@" + ",".join(f"{option}={value}" for option, value in typed.items())
    if prompt and prompts:
        known[prompt].check_override(text)
        label = f"{label.rstrip('@')} with {prompt} prompt {len(variants) + 1}"
    variants[label] = {"architecture": name, "options": options, "prompts": prompts} if prompts else None
    return label
