"""One trial's path on its graph, and its waterfall."""

import streamlit as st

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting.paths import trial_graph
from bakeoff.evals.reporting.trial_page import accepted
from bakeoff.evals.reporting.waterfall import waterfall
from bakeoff.evals.tasks.task_type import TaskType
from bakeoff.pages.parts.text import say


def show_path(results: Results, trial: Trial) -> None:
    say("Path taken", "subheading")
    if dot := trial_graph(results, trial):
        st.graphviz_chart(dot)
    st.html(accepted(results, trial))


def show_trace(
    trial: Trial, key: str, kind: TaskType | None = None, title: str = "Steps", case: Case | None = None
) -> None:
    st.html(waterfall(trial, kind, key, title, case))
