"""Ways to grow an experiment, under its verdict. Nothing is worked out until one is opened."""

from dataclasses import replace

import streamlit as st

from bakeoff.agents.architectures import fitting
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.reporting.page_words import LABELS, for_page
from bakeoff.evals.reporting.racing import can_grow, why_not_race
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.extending import Extension
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import kept, navigation, once, pickers
from bakeoff.pages.parts.text import errors_shown, say


def offer(workspace: Workspace, results: Results, verdict: Verdict) -> None:
    experiment = results.experiment
    plan = experiment.plan if experiment.can_run else None
    if not plan or not can_grow(results) or not workspace.visitor.may_change(experiment):
        return
    with st.container(horizontal=True):
        if verdict.open:
            settle = st.popover(
                "Settle it", type="primary", key=_key("settle", experiment), on_change="rerun"
            )
            if settle.open:
                with settle, errors_shown():
                    _settle(workspace, results, plan, verdict)
        extend = st.popover("Extend", key=_key("extend", experiment), on_change="rerun")
        if extend.open:
            with extend, errors_shown():
                _extend(workspace, results, plan)


def _key(name: str, experiment: Experiment) -> str:
    """A widget key that changes with each extension, so that the form is empty again afterwards."""
    return f"{name}-{experiment.id}-{experiment.looks}"


def _settle(workspace: Workspace, results: Results, plan: Plan, verdict: Verdict) -> None:
    if why := why_not_race(results, verdict):
        say(why)
        if verdict.corrected:
            navigation.link("review", "Label more answers", experiment=results.experiment.id)
        return
    questions = workspace.questions_for(results.experiment.id)
    way = workspace.settling(results, questions, verdict.margin)
    if way.doubt:
        say(way.doubt, "warning")
        if not questions.unused:
            for note in questions.notes:
                say(note, "warning")
        if workspace.rights.files and not questions.notes:
            navigation.link("suites", "Add questions", suite=plan.suite)
    if way.extension:
        _launch(workspace, results, plan, way.extension, "Continue")


def _extend(workspace: Workspace, results: Results, plan: Plan) -> None:
    experiment = results.experiment
    questions = workspace.questions_for(experiment.id)
    _, offered = pickers.models_on_offer(workspace)
    models = kept.some_of(
        "Add models",
        _key("more-models", experiment),
        [model for model in offered if model not in plan.models],
        accept_new_options=True,
    )
    labels = kept.some_of(
        "Add architectures",
        _key("more-architectures", experiment),
        [
            name
            for name in fitting(find_task_type(results.suite.kind).harness.toolbox)
            if name not in plan.architectures
        ],
        accept_new_options=workspace.rights.files,
    )
    with st.container(horizontal=True):
        total = len(questions.order)
        key = _key("more-questions", experiment)
        limit = kept.number(f"Questions in all, of {total:,}", key, questions.used, questions.used, total)
        key = _key("more-replicates", experiment)
        replicates = kept.number("Replicates in all", key, plan.replicates, plan.replicates, 100)
    if models or labels or (limit, replicates) != (questions.used, plan.replicates):
        asked = Extension(tuple(models), tuple(labels), limit, replicates)
        _launch(workspace, results, plan, asked, "Run the new trials")
    else:
        say("Finished trials are kept, and only the new ones run.", "small")


def _launch(workspace: Workspace, results: Results, plan: Plan, asked: Extension, label: str) -> None:
    experiment = results.experiment
    if plan.max_cost_usd:
        key = _key(f"cap-{label}", experiment)
        cap = kept.number(LABELS["max_cost_usd"], key, plan.max_cost_usd, 0.0, format="%g")
        asked = replace(asked, max_cost_usd=cap)
    new, cost = workspace.preview_extension(results, asked)
    say(str(new))
    say(str(cost) if cost else "It costs nothing.", "info")
    for note in new.notes:
        say(for_page(note), "warning")
    if press := once.button(label, experiment.id, type="primary"):
        with st.spinner("Checking the models"):
            press.do(workspace.extend, experiment.id, asked)
        st.rerun()
