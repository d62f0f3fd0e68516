"""What an agent was given beside a question's text: its files, its inputs and the suite's instructions."""

from base64 import b64decode

import streamlit as st

from bakeoff.agents.runtime.values import PDF, as_text
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.datasets.questions.case_files import first_page
from bakeoff.evals.records.suite import Case
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts.text import say

WIDTH = 280


def show_case_data(results: Results, case: Case) -> None:
    if case.files:
        stored = _files(results.experiment.suite_hash, results)
        with st.container(horizontal=True):
            for place, file in enumerate(case.files):
                data = b64decode(stored[file.sha256])
                with st.container(width=WIDTH, gap="xsmall"):
                    st.image(first_page(data) if file.media_type == PDF else data, width="stretch")
                    say(file.name, "small")
                    if file.media_type == PDF:
                        st.download_button(
                            "Download PDF", data, file.name, PDF, key=f"file-{place}", on_click="ignore"
                        )
    if case.inputs:
        say(f"Inputs: {as_text(case.inputs)[:2000]}", "small")
    if instructions := find_task_type(results.suite.kind).instructions(results.suite):
        with st.expander("The suite's instructions"):
            say(instructions)


@st.cache_resource(max_entries=2, show_spinner=False)
def _files(suite_hash: str, _results: Results) -> dict[str, str]:
    return _results.files()
