"""Each architecture's idea, diagram, source and latest results, and each kind's own lesson."""

import inspect

import streamlit as st

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.evals.jobs.improving.lesson import LESSON
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.pictures import picture_html, pictures_of
from bakeoff.evals.reporting.report import grid_rows
from bakeoff.evals.service import Workspace
from bakeoff.evals.tasks import TASK_TYPES
from bakeoff.evals.tasks.pictures import Lesson
from bakeoff.pages.parts import live, navigation, session
from bakeoff.pages.parts.snapshots import diagram, snapshot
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
            _latest_on_suite(session.workspace(), name)
        return
    module = ARCHITECTURES[name].module
    idea, source = st.columns([2, 3], gap="large")
    with idea:
        say(name, "heading")
        say(" ".join(str(module.__doc__).split()))
        st.graphviz_chart(diagram(name))
        st.caption("A dashed arrow is a decision.")
    source.code(inspect.getsource(module).partition('"""\n\n')[2], "python", height=560, wrap_lines=True)
    _latest(session.workspace(), name)


def _lesson(name: str, lesson: Lesson) -> None:
    idea, example = st.columns([2, 3], gap="large")
    with idea:
        say(name, "heading")
        for paragraph in lesson.idea.split("\n\n"):
            say(" ".join(paragraph.split()))
        if lesson.command:
            st.code(lesson.command, "bash", wrap_lines=True)
    example.code(lesson.example, lesson.language or None, height=560, wrap_lines=not lesson.language)


def _latest_on_suite(workspace: Workspace, suite: str) -> None:
    for experiment in map(workspace.experiment, workspace.names()):
        if experiment.plan and experiment.done and experiment.suite == suite:
            say(f"In its latest experiment, {experiment.name}", "subheading")
            current = snapshot(workspace, experiment)
            table(current.made(grid_rows))
            for title in current.made(pictures_of):
                say(title, "subheading")
                st.html(current.made(picture_html, title))
            navigation.link("results", "Open results", experiment=experiment.id)
            return
    say("No experiment has used it yet. Choose its suite on the Run page.", "info")


def _latest(workspace: Workspace, name: str) -> None:
    for experiment in map(workspace.experiment, workspace.names()):
        plan = experiment.plan
        labels = (
            [label for label in plan.architectures if plan.variant(label).architecture == name]
            if plan
            else []
        )
        if labels and experiment.done:
            say(f"In its latest experiment, {experiment.name}", "subheading")
            current = snapshot(workspace, experiment)
            table([row for row in current.made(grid_rows) if row["Architecture"] in labels])
            cells = [summary.cell for summary in current.results.cells if summary.architecture in labels]
            cell = st.selectbox("Paths taken by", cells, format_func=current.made(names_in), width=420)
            say(live.ROUTES_KEY, "small")
            live.routes(current, cell)
            navigation.link("results", "Open results", experiment=experiment.id)
            return
    say("No experiment has used it yet. Add it to a grid on the Run page.", "info")
