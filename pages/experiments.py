"""Every stored run, and what can be done with one."""

import json
import re
from collections.abc import Callable
from functools import partial

import streamlit as st

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.exchange import export
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.html import report_html
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.reporting.wording import UNKNOWN, dollars
from bakeoff.evals.service import Workspace
from bakeoff.evals.workshop.room import display_name
from bakeoff.pages.parts import live, navigation, once, pickers, session
from bakeoff.pages.parts.logs import import_panel
from bakeoff.pages.parts.over_time import over_time_panel
from bakeoff.pages.parts.text import errors_shown, say, table


def show() -> None:
    workspace = session.workspace()
    pickers.heading_with_keys(workspace, "Experiments")
    once.notices("experiments")
    import_panel(workspace)
    if rows := [_row(workspace, experiment) for experiment in workspace.experiments()]:
        table(rows, short=True)
    if not (experiment := pickers.choose_experiment(workspace)):
        return
    live.watch(experiment, lambda current: None)
    _downloads(workspace, experiment)
    with errors_shown():
        _actions(workspace, experiment)
    with errors_shown():
        over_time_panel(workspace, experiment)
    if experiment.plan and workspace.rights.files:
        with st.expander("Send traces over OTLP"), errors_shown():
            # Not kept, since an address can hold a password.
            endpoint = st.text_input("Endpoint", placeholder="http://localhost:6006/v1/traces")
            hint = "Questions, documents and answers go with them."
            if press := once.button("Send", experiment.id, disabled=not endpoint, help=hint):
                sent = press.do(workspace.send_traces, experiment.id, endpoint)
                once.done("traces", f"Sent {counted(sent, 'trace')}.")
            once.notices("traces")
        with st.expander("Settings and versions"):
            st.code(experiment.plan.to_toml(), "toml")
            recorded = experiment.provenance.recorded()
            st.code(json.dumps({"suite_hash": experiment.suite_hash, **recorded}, indent=2), "json")


def _row(workspace: Workspace, experiment: Experiment) -> dict[str, str]:
    whose = {}
    if workspace.room:
        whose["By"] = display_name(experiment.owner)
        if workspace.visitor.is_host:
            whose["Shared with"] = "the room" if workspace.is_public(experiment) else "nobody"
    return {
        "Name": experiment.name,
        **whose,
        "Suite": experiment.suite,
        "State": experiment.state,
        "Trials": f"{experiment.done:,} of {experiment.total:,}",
        "Known cost": dollars(experiment.counted_usd) if experiment.counted_usd else UNKNOWN,
        "Started (UTC)": experiment.created[:16].replace("T", " "),
    }


def _downloads(workspace: Workspace, experiment: Experiment) -> None:
    stem = re.sub(r"[^\w-]+", "_", experiment.name)
    # Each file is made when its button is pressed.
    files: dict[str, tuple[Callable[[], bytes | str], str]] = {
        f"{name.capitalize()} CSV": (partial(workspace.csv, experiment.id, name), f"{stem}-{name}.csv")
        for name in export.TABLES
    }
    files["HTML report"] = partial(_html, workspace, experiment.id), f"{stem}.html"
    if workspace.rights.files and not experiment.running:
        files["Everything, as a zip"] = partial(workspace.archive, experiment.id), f"{stem}.zip"
    if workspace.rights.files and experiment.plan:
        files["Settings TOML"] = experiment.plan.to_toml, f"{stem}.toml"
    with st.container(horizontal=True):
        for label, (make, name) in files.items():
            st.download_button(label, make, name, on_click="ignore", icon=":material/download:")


def _html(workspace: Workspace, id: str) -> bytes:
    experiment = workspace.experiment(id)
    return report_html(Verdict(workspace.results(experiment), workspace.terms(experiment))).encode()


def _actions(workspace: Workspace, experiment: Experiment) -> None:
    id = experiment.id
    again = share = rename = delete = None
    public = workspace.is_public(experiment)
    # A new key closes an open popover, which must never pass to another experiment.
    with st.container(horizontal=True, vertical_alignment="center", key=f"actions-{id}"):
        navigation.link("results", "Open results", experiment=id)
        if experiment.can_run:
            again = once.button("Run again", id, help="The same settings and questions, as a new experiment.")
        if workspace.room and workspace.visitor.is_host:
            hint = "Whoever can read an experiment can read its questions and documents."
            share = once.button("Make private" if public else "Share with the room", id, help=hint)
        if workspace.visitor.may_change(experiment):
            version = fingerprint(id, experiment.name)
            with st.popover("Rename", key=f"renaming-{version}"), st.form(f"rename-{version}", border=False):
                name = st.text_input("New name", experiment.name)
                rename = once.button("Save name", id, submits=True)
            with st.popover("Delete", key=f"deleting-{id}"):
                what = f"{experiment.name} and its {counted(experiment.done, 'trial')}"
                say(f"Delete {what} for good?")
                delete = once.button("Delete for good", id, type="primary")
    if again:
        navigation.go("run", experiment=again.do(workspace.run_again, id).id)
    if share:
        share.do(workspace.share, id, not public)
        once.done("experiments", f"The room can {'no longer' if public else 'now'} read {experiment.name}.")
    if rename:
        rename.do(workspace.rename, id, name)
        once.done("experiments", f"Renamed to {name.strip()}.")
    if delete:
        delete.do(workspace.delete, id)
        st.query_params.clear()
        once.done("experiments", f"Deleted {what}.")
