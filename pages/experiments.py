"""Every stored run, and what can be done with one."""

import json
import re
from functools import partial

import streamlit as st

from bakeoff.evals.exchange import export
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.reporting.html import report_html
from bakeoff.evals.reporting.verdict import decide
from bakeoff.evals.reporting.wording import UNKNOWN, dollars
from bakeoff.evals.workshop.room import shown_name
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import live, navigation, pickers, session
from bakeoff.pages.parts.text import errors_shown, say, table


def show() -> None:
    workspace = session.workspace()
    say("Experiments", "heading")
    if rows := [_row(experiment, bool(workspace.room)) for experiment in workspace.experiments()]:
        table(rows, short=True)
    if not (experiment := pickers.choose_experiment(workspace)):
        return
    live.watch(experiment, lambda current: None)
    _downloads(workspace, experiment)
    with errors_shown():
        _actions(workspace, experiment)
    if experiment.plan and workspace.rights.files:
        with st.expander("Send traces over OTLP"), errors_shown():
            endpoint = st.text_input("Endpoint", placeholder="http://localhost:6006/v1/traces")
            if st.button(
                "Send", disabled=not endpoint, help="Questions, documents and answers go with them."
            ):
                say(f"Sent {workspace.send_traces(experiment.id, endpoint):,} traces.", "info")
        with st.expander("Settings and versions"):
            st.code(experiment.plan.to_toml(), "toml")
            st.code(
                json.dumps({"suite_hash": experiment.suite_hash, **experiment.provenance}, indent=2), "json"
            )


def _row(experiment: Experiment, in_workshop: bool) -> dict[str, str]:
    return {
        "Name": experiment.name,
        **({"By": shown_name(experiment.owner)} if in_workshop else {}),
        "Suite": experiment.suite,
        "State": experiment.state,
        "Trials": f"{experiment.done:,} of {experiment.total:,}",
        "Known cost": dollars(experiment.spent_usd) if experiment.spent_usd else UNKNOWN,
        "Started (UTC)": experiment.created[:16].replace("T", " "),
    }


def _downloads(workspace: Workspace, experiment: Experiment) -> None:
    stem = re.sub(r"[^\w-]+", "_", experiment.name)
    # Each file is made when its button is pressed.
    files = {
        f"{name.capitalize()} CSV": (
            partial(workspace.csv, experiment.id, name),
            f"{stem}-{name}.csv",
        )
        for name in export.TABLES
    }
    files["HTML report"] = partial(_html, workspace, experiment.id), f"{stem}.html"
    with st.container(horizontal=True):
        for label, (make, name) in files.items():
            st.download_button(label, make, name, on_click="ignore", icon=":material/download:")
        if experiment.plan and workspace.rights.files:
            st.download_button(
                "Settings TOML",
                experiment.plan.to_toml(),
                f"{stem}.toml",
                on_click="ignore",
                icon=":material/download:",
            )


def _html(workspace: Workspace, id: str) -> bytes:
    results = workspace.results(workspace.experiment(id))
    return report_html(results, decide(results)).encode()


def _actions(workspace: Workspace, experiment: Experiment) -> None:
    rename = delete = False
    with st.container(horizontal=True, vertical_alignment="center"):
        navigation.link("results", "Open results", experiment=experiment.id)
        again = bool(experiment.plan) and st.button(
            "Run again", help="The same settings and questions, as a new experiment."
        )
        if workspace.visitor.may_change(experiment):
            with st.popover("Rename"), st.form(f"rename-{experiment.id}", border=False):
                name = st.text_input("New name", experiment.name)
                rename = st.form_submit_button("Save name")
            with st.popover("Delete"):
                say(f"Delete {experiment.name} and its {experiment.done:,} trials for good?")
                delete = st.button("Delete for good", type="primary", key=f"delete-{experiment.id}")
    if again:
        navigation.go("run", experiment=workspace.run_again(experiment.id).id)
    if rename:
        workspace.rename(experiment.id, name)
        navigation.go("experiments", experiment=experiment.id)
    if delete:
        workspace.delete(experiment.id)
        navigation.go("experiments")
