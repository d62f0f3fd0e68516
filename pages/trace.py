"""One trial: how it came out and why, what it was asked, where it went, and each step on the way."""

import streamlit as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.trial import StoredTrial
from bakeoff.evals.reporting import trial_page
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.paths import trial_graph
from bakeoff.evals.reporting.waterfall import waterfall
from bakeoff.evals.service import Workspace
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import kept, navigation, once, session, trial_list
from bakeoff.pages.parts.case_data import show_case_data
from bakeoff.pages.parts.snapshots import snapshot
from bakeoff.pages.parts.text import errors_shown, say


def show() -> None:
    workspace = session.workspace()
    if not (stored := _asked_for(workspace)):
        say("To see a trace, click a heatmap cell on the Results page and open one of its trials.", "info")
        navigation.link("results", "Go to Results")
        return
    trial = stored.trial
    experiment = workspace.experiment(stored.experiment_id)
    st.session_state["experiment"] = experiment.id
    results = snapshot(workspace, experiment).results
    case = results.cases[trial.case_id]
    navigation.link("results", "← Back to the trials", **trial_list.way_back(experiment, trial))
    st.html(trial_page.banner(results, trial))
    scored, path = st.columns([7, 2], gap="medium")
    with scored:
        about = (
            f"{names_in(results)(trial.key[:2])} · {case.id}, replicate {trial.replicate} · {experiment.name}"
        )
        st.html(trial_page.question(results, case, about))
        show_case_data(results, case)
        st.html(trial_page.trace_panels(results, trial))
        st.html(trial_page.scores(stored))
        if chat := trial_page.chat(results, trial):
            st.html(chat)
        if trial.status == "ok" and workspace.visitor.may_change(experiment):
            _label_buttons(workspace, stored.id)
        st.html(waterfall(trial, find_task_type(results.suite.kind), str(stored.id), case=case))
    with path:
        say("Path taken", "subheading")
        if dot := trial_graph(results, trial):
            st.graphviz_chart(dot)
        st.html(trial_page.accepted(results, trial))


def _asked_for(workspace: Workspace) -> StoredTrial | None:
    """The trial named in the URL, or else the one last opened."""
    asked = st.query_params.get("trial") or kept.get("trial", "")
    if not asked.isdecimal() or len(asked) > 15:
        return None
    try:
        stored = workspace.trial(int(asked))
    except InputError:
        if "trial" in st.query_params:
            raise
        return None
    kept.put("trial", asked)
    if "trial" not in st.query_params:
        st.query_params["trial"] = asked
    return stored


def _label_buttons(workspace: Workspace, id: int) -> None:
    with st.container(horizontal=True):
        right = once.button("Label as right", str(id))
        wrong = once.button("Label as wrong", str(id))
    if press := right or wrong:
        with errors_shown():
            press.do(workspace.overrule, id, press is right)
            st.rerun()
