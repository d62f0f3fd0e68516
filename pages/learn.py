"""Each architecture's idea, diagram, source and latest results, and each task type's lesson."""

import inspect
from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.pictures import picture_html, pictures_of
from bakeoff.evals.reporting.report import grid_rows
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.improver import LESSON
from bakeoff.evals.tasks import TASK_TYPES, find_task_type
from bakeoff.evals.tasks.task_type import Lesson
from bakeoff.pages.parts import kept, live, navigation, pickers, session
from bakeoff.pages.parts.snapshots import Snapshot, diagram, snapshot
from bakeoff.pages.parts.text import say, table


def show() -> None:
    lessons = {name: lesson for name, kind in TASK_TYPES.items() if (lesson := kind.lesson())}
    lessons["improve"] = LESSON
    name = st.pills(
        "Architecture or subject",
        [*ARCHITECTURES, *lessons],
        default="react",
        required=True,
        key="architecture",
        bind="query-params",
    )
    if name in lessons:
        _lesson(name, lessons[name])
        if name in TASK_TYPES:
            _latest_of_suite(session.workspace(), name)
        return
    module = ARCHITECTURES[name].module
    idea, source = st.columns([2, 3], gap="large")
    with idea:
        say(name, "heading")
        say(" ".join(str(module.__doc__).split()))
        if st.button(f"Run {name}"):
            _run(session.workspace(), name)
        st.graphviz_chart(diagram(name))
        st.caption("A dashed arrow is a decision.")
    source.code(inspect.getsource(module).partition('"""\n\n')[2], "python", height=560, wrap_lines=True)
    _latest_of_architecture(session.workspace(), name)


def _run(workspace: Workspace, name: str) -> None:
    """Open Run with this architecture among the columns, on the last suite chosen or else one that it fits."""
    offered = workspace.suite_names()
    for suite in (kept.get("suite"), pickers.DEFAULT_SUITE, *offered):
        # One that cannot be read is passed over.
        with suppress(InputError):
            if suite in offered and ARCHITECTURES[name].fits(
                (kind := find_task_type(workspace.suite(suite).kind)).harness.toolbox
            ):
                key = f"architectures-{kind.name}"
                kept.put(key, list(dict.fromkeys([name, *kept.get(key, kind.default_architectures)])))
                kept.put("suite", suite)
                navigation.go("run")
    say(f"None of the suites on offer fits {name}.", "warning")


def _lesson(name: str, lesson: Lesson) -> None:
    idea, example = st.columns([2, 3], gap="large")
    with idea:
        say(name, "heading")
        for paragraph in lesson.idea.split("\n\n"):
            say(" ".join(paragraph.split()))
        if name in TASK_TYPES and name in session.workspace().suite_names():
            navigation.link("run", "Run this suite", suite=name)
        if lesson.command:
            st.code(lesson.command, "bash", wrap_lines=True)
    example.code(lesson.example, lesson.language or None, height=560, wrap_lines=True)


def _latest_of_suite(workspace: Workspace, suite: str) -> None:
    if not (current := _latest(workspace, lambda experiment: experiment.suite == suite)):
        return
    table(current.made(grid_rows))
    for title in current.made(pictures_of):
        say(title, "subheading")
        st.html(current.made(picture_html, title))
    navigation.link("results", "Open results", experiment=current.results.experiment.id)


def _latest_of_architecture(workspace: Workspace, name: str) -> None:
    if not (current := _latest(workspace, lambda experiment: bool(_columns(experiment, name)))):
        return
    labels = _columns(current.results.experiment, name)
    table([row for row in current.made(grid_rows) if row["Architecture"] in labels])
    cells = [summary.cell for summary in current.results.cells if summary.architecture in labels]
    cell = st.selectbox("Paths taken by", cells, format_func=current.made(names_in), width=420)
    say(live.ROUTES_KEY, "small")
    live.routes(current, cell)
    navigation.link("results", "Open results", experiment=current.results.experiment.id)


def _columns(experiment: Experiment, architecture: str) -> list[str]:
    if not (plan := experiment.plan):
        return []
    return [label for label in plan.architectures if plan.variant(label).architecture == architecture]


def _latest(workspace: Workspace, fits: Callable[[Experiment], bool]) -> Snapshot | None:
    """Name the latest run that fits and has trials, or say that there is none."""
    for experiment in workspace.experiments():
        if experiment.plan and experiment.done and fits(experiment):
            say(f"In its latest experiment, {experiment.name}", "subheading")
            return snapshot(workspace, experiment)
    say("No experiment has used it yet.", "info")
    return None
