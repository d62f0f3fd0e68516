"""Choose a grid, run it, and watch it fill."""

from pathlib import Path
from typing import Any

import streamlit as st

from bakeoff.agents.architectures import ARCHITECTURES, fitting
from bakeoff.agents.runtime.refs import AgentRef
from bakeoff.evals.records.experiment import SAMPLE_ID, Experiment
from bakeoff.evals.records.plan import Plan, make_plan, read_plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.outcomes import latest_trials
from bakeoff.evals.reporting.page_words import for_page, unusual_settings
from bakeoff.evals.reporting.wording import conditions_of
from bakeoff.evals.scoring.objects import reference_objects
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.variants import Variants
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import (
    decision,
    kept,
    live,
    model_form,
    navigation,
    once,
    pickers,
    plan_form,
    room,
    session,
    uploads,
)
from bakeoff.pages.parts.snapshots import Snapshot, diagram, snapshot
from bakeoff.pages.parts.text import errors_shown, say

FIRST_QUESTIONS = 6
FIRST_REPLICATES = 2
DIAGRAMS_A_ROW = 2


def show() -> None:
    workspace = session.workspace()
    if id := st.query_params.get("experiment"):
        # One that has gone leaves its message above the form.
        with errors_shown():
            _watch(workspace.experiment(id))
            return
    room.who_is_here(workspace)
    with st.container():
        for experiment in workspace.running():
            with st.container(horizontal=True, vertical_alignment="center"):
                say(f"{experiment.name} is running.", "info")
                navigation.link("run", "Watch it", experiment=experiment.id)
    form, beside = st.columns([6, 5], gap="large")
    with form:
        pickers.heading_with_keys(workspace, "Which architecture, on which model?")
        name, suite = pickers.choose_suite(workspace)
        plan = _choose_plan(workspace, name, suite)
    with beside:
        _diagrams(plan)
        if SAMPLE_ID in workspace.names():
            _sample(snapshot(workspace, workspace.experiment(SAMPLE_ID)))


def _choose_plan(workspace: Workspace, suite_name: str, suite: Suite) -> Plan | None:
    kind = find_task_type(suite.kind)
    _, offered = pickers.models_on_offer(workspace)
    first = workspace.first_models(offered)
    hint = "Choose, or type provider:name"
    models = kept.some_of("Models", "models", offered, first, accept_new_options=True, placeholder=hint)
    variants = Variants(workspace.choices, suite).all()
    chosen, usual = f"architectures-{suite.kind}", kind.default_architectures
    # Extracting or classifying with no documents gives an agent nothing to search.
    if kind.has_documents and not suite.corpus and (suite.labels or reference_objects(suite.cases[0])):
        chosen, usual = "architectures-no-documents", ("closed_book",)
    offered_labels = [*fitting(kind.harness.toolbox), *variants]
    labels = pickers.choose_architectures(workspace, chosen, offered_labels, usual)
    settings = _size_and_judge(suite, offered)
    settings["variants"] = {label: table for label, table in variants.items() if table and label in labels}
    if workspace.rights.generated_code:
        settings |= plan_form.consent(suite)
    launch = st.container()
    with st.expander("More settings"):
        with kept.noting() as racing:
            settings |= plan_form.race_choice()
        name = kept.text("Name", "run-name", placeholder="Named after the suite").strip() or None
        with kept.noting() as more:
            settings |= plan_form.more_settings(workspace, suite, models)
        model_form.own_settings(workspace, models, settings["judge"])
    with st.expander("Add a variant"), errors_shown():
        if added := plan_form.add_variant(workspace, suite):
            kept.put(chosen, list(dict.fromkeys([*labels, added])))
            st.rerun()
    plan = None
    with launch, errors_shown():
        if labels and (models or all(AgentRef(label).is_custom for label in labels)):
            plan = make_plan(suite=suite_name, models=models, architectures=labels, **settings)
            _launch(workspace, plan, suite, name, racing | more)
        else:
            say("Choose at least one model and one architecture.", "info")
    if workspace.rights.files:
        with st.expander("Save or run a TOML file"), errors_shown():
            _files(workspace, plan)
    return plan


def _size_and_judge(suite: Suite, offered: list[str]) -> dict[str, Any]:
    has_user = find_task_type(suite.kind).has_user
    questions, replicates, judged, *played = st.columns([2, 2, 3, 3] if has_user else [2, 2, 5])
    total = len(suite.cases)
    with questions:
        label = f"Questions, of {total:,}"
        key = f"questions-{suite.name}"
        if (before := kept.get(f"{key}-of")) != total:
            # Whoever chose all of them still has all when the suite grows.
            if before and kept.get(key) == before:
                kept.put(key, total)
            kept.put(f"{key}-of", total)
        limit = kept.number(label, key, FIRST_QUESTIONS, 1, total)
    with replicates:
        repeats = kept.number("Replicates", "replicates", FIRST_REPLICATES, 1, 100)
    with judged:
        hint = "None: rule-based match"
        judge = kept.one_of("Judge", "judge", offered, accept_new_options=True, placeholder=hint)
    user = None
    if has_user:
        with played[0]:
            hint = "None: fixed turns"
            user = kept.one_of("Simulated user", "user", offered, accept_new_options=True, placeholder=hint)
    return {"limit": limit, "replicates": repeats, "judge": judge, "user": user}


def _launch(workspace: Workspace, plan: Plan, suite: Suite, name: str | None, usual: dict[str, Any]) -> None:
    """Draw the Run button, the estimate and the warnings. `usual` has the defaults under More settings."""
    with st.container(horizontal=True, vertical_alignment="center"):
        press = once.button("Run", type="primary", width=140)
        at_most = "At most " if plan.race or plan.may_shrink else ""
        say(at_most + counted(plan.count_trials(suite), "trial"))
    if press:
        with errors_shown(), st.spinner("Checking the models"):
            started = press.do(workspace.start, plan, suite, name)
            # No two experiments can have one name.
            kept.put("run-name", "")
            navigation.go("run", experiment=started.id)
    if changed := unusual_settings(plan):
        with st.container(horizontal=True, vertical_alignment="center"):
            say(changed, "info")
            if st.button("Reset them"):
                for key, first in usual.items():
                    kept.put(key, first)
                st.rerun()
    preview = workspace.preview(plan, suite)
    if preview.cost:
        say(str(preview.cost), "info")
    for warning in (*suite.warnings, *preview.warnings):
        say(for_page(warning), "warning")
    say(
        " ".join([preview.reach, *find_task_type(suite.kind).harness.conditions(suite, plan)]).strip(),
        "small",
    )


def _files(workspace: Workspace, plan: Plan | None) -> None:
    if plan:
        st.download_button(
            "Download these settings", plan.anchored().to_toml(), "experiment.toml", on_click="ignore"
        )
    upload = st.file_uploader("An experiment's TOML file", "toml", max_upload_size=1)
    if upload and (press := once.button("Run this file")):
        with uploads.on_disk([upload]) as (file,):
            saved = read_plan(file, Path.cwd())
        started = press.do(workspace.start, saved, load_suite(saved.suite, saved.columns))
        navigation.go("run", experiment=started.id)


def _diagrams(plan: Plan | None) -> None:
    names = dict.fromkeys(plan.variant(label).architecture for label in plan.architectures) if plan else {}
    # A user's own file is not run until they press Run.
    drawn = [name for name in names if name in ARCHITECTURES]
    for start in range(0, len(drawn), DIAGRAMS_A_ROW):
        for column, name in zip(st.columns(DIAGRAMS_A_ROW), drawn[start:], strict=False):
            with column:
                say(name, "label")
                st.graphviz_chart(diagram(name))


def _sample(recorded: Snapshot) -> None:
    with st.container(border=True):
        # It stands beside the form whichever suite is chosen there.
        results = recorded.results
        say(f"{conditions_of(results.experiment)[0]} Its suite is {results.suite.name}.", "small")
        live.score_heatmap(recorded, "answer")
        navigation.link("results", "Open the recorded sample", experiment=SAMPLE_ID)


def _watch(experiment: Experiment) -> None:
    st.session_state["experiment"] = experiment.id
    with st.container(horizontal=True, vertical_alignment="center"):
        say(experiment.name, "heading")
        navigation.link("results", "Open results", experiment=experiment.id)
        navigation.link("run", "New run")
        pickers.keys_panel(session.workspace())

    def draw(current: Snapshot) -> None:
        if experiment.state == "done":
            say(f"Finished {counted(experiment.done, 'trial')}.", "small")
            decision.show(current)
        live.overview(current, current.results.main_scores)
        if latest := current.made(latest_trials):
            st.html(latest)

    live.watch(experiment, draw)
    if experiment.running:
        say("The run goes on if you leave.", "small")
