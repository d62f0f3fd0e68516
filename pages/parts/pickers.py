"""Widgets for choosing a suite, an experiment or a model, and for typing a key."""

import time
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any, Literal, get_args, get_origin

import streamlit as st
from pydantic import BaseModel

from bakeoff.agents.models.providers import PROVIDERS
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.refs import AgentRef
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.page_words import for_page, label_of
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.workspace import ModelsOnOffer
from bakeoff.pages.parts import kept, model_form, navigation, session
from bakeoff.pages.parts.text import errors_shown, say

DEFAULT_SUITE = "workshop"
LISTED_FOR_S = 60


def choose_suite(workspace: Workspace, names: Sequence[str] = (), key: str = "suite") -> tuple[str, Suite]:
    name = choose_suite_name(workspace, names, key)
    return name, workspace.suite(name)


def choose_suite_name(
    workspace: Workspace, names: Sequence[str] = (), key: str = "suite", linked: bool = False
) -> str:
    """Draw the suite box, starting at the suite in the URL or else the one last chosen.

    With `linked`, the choice is put in the URL. Only the host may type a path.
    """
    names = names or workspace.suite_names()
    asked = st.query_params.get("suite")
    # A link is followed once. After that, the URL follows the box.
    if asked in names and asked != st.session_state.get(f"{key}-in-url"):
        kept.put(key, asked)
    elif asked and asked not in names and not workspace.rights.files:
        with errors_shown():
            workspace.suite(asked)
    hint = "Choose one, or type the path of a folder or questions file." if workspace.rights.files else None
    name = str(
        kept.one_of("Suite", key, names, DEFAULT_SUITE, accept_new_options=workspace.rights.files, help=hint)
    )
    if (asked or linked) and asked != name:
        st.query_params["suite"] = name
    st.session_state[f"{key}-in-url"] = st.query_params.get("suite")
    return name


def choose_architectures(
    workspace: Workspace, key: str, offered: Sequence[str], first: Sequence[str]
) -> list[str]:
    """Draw the architectures box. Only the host may type a file or a URL."""
    typing = workspace.rights.files
    labels = kept.some_of(
        "Architectures",
        key,
        offered,
        first,
        accept_new_options=typing,
        placeholder="Choose, or type file.py:name or a URL" if typing else "Choose",
        on_change=partial(_drop_refused, key, offered),
    )
    # Always there, so that the message does not move the widgets below it.
    with st.container():
        if refusal := st.session_state.get(f"{key}-refused"):
            say(refusal, "error")
    return labels


def _drop_refused(key: str, offered: Sequence[str]) -> None:
    """Remove invalid entries from the box before its value is saved, since what was typed may hold a key."""
    st.session_state.pop(f"{key}-refused", None)
    for label in st.session_state[key]:
        try:
            if AgentRef(label).is_custom and label not in offered:
                make_plan(suite=DEFAULT_SUITE, models=["any:any"], architectures=[label])
        except InputError as error:
            st.session_state[key] = [each for each in st.session_state[key] if each != label]
            st.session_state[f"{key}-refused"] = for_page(error)


def choose_cell(results: Results) -> CellKey:
    names = names_in(results)
    cells = {names(summary.cell): summary.cell for summary in results.cells}
    return cells[kept.one_of("Cell", f"cell-{results.experiment.id}", cells, next(iter(cells)), width=420)]


def choose_experiment(workspace: Workspace) -> Experiment | None:
    """Draw the experiment box, starting at the one in the URL, the one last opened, or the visitor's newest."""
    names = workspace.names()
    if not names:
        say(
            "There are no experiments yet. Choose models and architectures on the Run page, and press Run.",
            "info",
        )
        navigation.link("run", "Go to Run")
        return None
    asked = st.query_params.get("experiment") or st.session_state.get("experiment")
    if asked not in names and "experiment" in st.query_params:
        say("The experiment in that link is not here. It may have been deleted. Choose another.", "warning")
        asked = None
    elif asked not in names:
        asked = workspace.first_experiment()
    index = None if asked is None else list(names).index(asked)
    # The browser holds a choice by its label, so a new name needs a new box.
    key = f"experiment-{fingerprint(asked, names.get(asked or ''))}"
    chosen = st.selectbox("Experiment", list(names), index, format_func=names.__getitem__, key=key)
    if chosen is None:
        return None
    st.session_state["experiment"] = chosen
    if chosen != asked:
        st.query_params.from_dict({"experiment": chosen})
        st.rerun()
    if "experiment" not in st.query_params:
        st.query_params["experiment"] = chosen
    return workspace.experiment(chosen)


def choose_model(workspace: Workspace, label: str, key: str, first: str | None = None) -> Any:
    offered, hint = models_on_offer(workspace)[1], "Choose, or type provider:name"
    return kept.one_of(label, key, offered, first, accept_new_options=True, placeholder=hint)


def models_on_offer(workspace: Workspace) -> ModelsOnOffer:
    """List the providers' models. Cached briefly in each session, since the list depends on its keys."""
    keys = fingerprint(dict(workspace.typed_keys))
    listed_with, when, found = st.session_state.get("models_on_offer", (None, 0.0, None))
    if listed_with != keys or time.monotonic() - when > LISTED_FOR_S:
        found = workspace.models()
        st.session_state["models_on_offer"] = keys, time.monotonic(), found
    offer: ModelsOnOffer = found
    return offer


def heading_with_keys(workspace: Workspace, title: str) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        say(title, "heading")
        keys_panel(workspace)


def keys_panel(workspace: Workspace) -> None:
    """Draw the popover for keys and endpoints. Call it before listing models, so that a key just typed is used."""
    with st.popover("Keys and providers"):
        if session.may_type_keys():
            _key_fields(workspace)
        else:
            say(
                "This connection is not encrypted, so others could read a key. Use the host's models.",
                "small",
            )
        if workspace.rights.files:
            model_form.endpoint_form(workspace)
        if st.button("Check again"):
            st.session_state.pop("models_on_offer", None)
        for finding in models_on_offer(workspace)[0]:
            say(f"{finding.mark} {finding.subject}: {for_page(finding.message)}", "small")


def _key_fields(workspace: Workspace) -> None:
    typed = session.typed_keys()
    st.caption("A key typed here stays in this browser session's memory. It is never stored.")
    credentials = workspace.credentials()
    keys = {
        each.key_name: (f"{each.title.split()[0]} key", credentials.get(each.address_name))
        for name, each in PROVIDERS.items()
        if each.key_name and name != "ollama"
    } | {"TAVILY_API_KEY": ("Tavily key", credentials.get("TAVILY_BASE_URL"))}
    for server in credentials.servers.values():
        keys |= {name: (f"`{name}`", server.base_url) for name in server.variables if name not in keys}
    for (name, (label, address)), column in zip(keys.items(), cycle(st.columns(2))):
        with column:
            typed[name] = st.text_input(
                label, typed.get(name, ""), type="password", key=name, autocomplete="off"
            )
            if address:
                say(f"It is sent to {credentials.clean(address)}.", "small")


def choose_options(current: BaseModel, key: str, hidden: tuple[str, ...] = ()) -> dict[str, Any]:
    """Draw a widget for each of a task type's options, and return those that were changed."""
    changed = {}
    for name, field in type(current).model_fields.items():
        if name in hidden:
            continue
        value = getattr(current, name)
        label = label_of(name)
        own = _option_key(key, name, value)
        chosen: Any
        if get_origin(field.annotation) is Literal:
            chosen = kept.one_of(label, own, get_args(field.annotation), value, help=field.description)
        elif isinstance(value, bool):
            chosen = kept.tick(label, own, value, help=field.description)
        elif isinstance(value, str):
            chosen = kept.text(label, own, value, help=field.description).strip()
        else:
            step = 1.0 if isinstance(value, float) else 1
            chosen = kept.number(label, own, value, step=step, help=field.description)
        if chosen != value:
            changed[name] = chosen
    return changed


def reset_options(current: BaseModel, key: str) -> None:
    """Put the widgets of `choose_options` back to the suite's own values."""
    for name, value in current:
        kept.put(_option_key(key, name, value), value)


def _option_key(key: str, name: str, value: object) -> str:
    # When the suite's own value changes, an earlier choice does not stand in for it.
    return f"{key}-{name}-{value}"
