"""Compare retrievers against a suite's sources, with no chat model."""

import streamlit as st

from bakeoff.evals.records.suite import Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.measurements import Measurements, describe_retrieval
from bakeoff.evals.suites import saved
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import jobs, kept, navigation, once, pickers, session
from bakeoff.pages.parts.text import errors_shown, say, table

RETRIEVERS = ("dense", "bm25", "hybrid")


def show() -> None:
    workspace = session.workspace()
    say("Which retriever finds the sources?", "heading")
    form, found = st.columns([3, 7], gap="large")
    with form:
        name, suite = pickers.choose_suite(workspace)
        measured = Measurements(workspace.choices, suite)
        questions = measured.count_questions()
        job = f"job-{measured.key}"
        retrievers = kept.some_of("Retrievers", "retrievers", RETRIEVERS, RETRIEVERS)
        press = once.button(
            "Measure", type="primary", disabled=not retrievers or jobs.under_way(workspace, job)
        )
        own = find_task_type(suite.kind).options(suite, {}, name)
        options = pickers.choose_options(own, f"measure-{name}", ("retriever", "hyde", "parent"))
    with found, errors_shown():
        if press:
            variants = [{"retriever": retriever, **options} for retriever in retrievers]
            jobs.begin(workspace, press, job, lambda: workspace.measure(name, variants))
        jobs.follow(workspace, job, measured.add)
        if rows := measured.rows():
            table(rows)
            say(
                f"Over {counted(questions, 'question')} with sources, with 95% intervals. "
                "The best on the first measure is on top. Time is the median.",
                "small",
            )
            _use(workspace, name, suite, measured)
        elif not jobs.under_way(workspace, job):
            say("Press Measure. Then change a setting and press it again to add rows.", "info")


def _use(workspace: Workspace, name: str, suite: Suite, measured: Measurements) -> None:
    found = measured.all()
    own = name in saved.saved_names()
    kind = find_task_type(suite.kind)
    settings = kind.options(suite, {}, name).model_dump()
    in_use = [place for place, each in enumerate(found.values()) if each["settings"] == settings]
    say(f"Runs of {suite.name} use {describe_retrieval(settings)}.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = st.selectbox("Use in runs", list(found), in_use[0] if in_use else 0)
        target = name if own else kept.text("Name of a copy of the suite", f"copy-of-{suite.name}").strip()
        save = once.button("Save to the suite" if own else "Save to a copy", disabled=not target)
        clear = once.button("Clear the table")

    def use() -> None:
        if not own:
            saved.copy_suite(target, suite)
        workspace.saved_suite(target).set_options(found[label]["settings"])

    if save:
        save.do(use)
        kept.put("suite", target)
        # Or an earlier choice under More settings would outrank what has just been saved.
        pickers.reset_options(kind.options(workspace.suite(target), {}, target), f"run-{target}")
        once.done("retrievers", f"Runs of {target} now start from {label}.")
    if clear:
        clear.do(measured.clear)
        st.rerun()
    once.notices("retrievers")
    navigation.link("run", "Run this suite", suite=name)
