"""The offer to say which of the suite's steps an agent's own steps count as."""

import streamlit as st

from bakeoff.evals.analysis.own_steps import own_steps
from bakeoff.evals.service import Workspace
from bakeoff.pages.parts import once
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import errors_shown, say

MAX_STEPS = 60
STEPS_A_ROW = 4


def offer(workspace: Workspace, current: Snapshot) -> None:
    experiment = current.results.experiment
    if not workspace.rights.rescoring or experiment.running or not (found := current.made(own_steps)):
        return
    with st.expander("Map an agent's steps to the suite's", expanded=bool(found.unmatched)), errors_shown():
        if found.unmatched:
            agents = ", ".join(found.unmatched)
            say(f"No step of {agents} is one of the suite's, so its trajectory is missing.")
        say("Say what each node or tool counts as. No agent is run again.", "small")
        names = list(found.mapped)[:MAX_STEPS]
        chosen = {}
        for start in range(0, len(names), STEPS_A_ROW):
            for column, name in zip(st.columns(STEPS_A_ROW), names[start:], strict=False):
                with column:
                    chosen[name] = _counts_as(name, found.mapped[name], found.of_suite, experiment.id)
        if len(found.mapped) > MAX_STEPS:
            say(f"These are the first {MAX_STEPS}. Map others with bakeoff rescore --step.", "small")
        step_map = {name: step for name, step in (found.step_map | chosen).items() if step}
        label = "Score the paths again"
        if press := once.button(label, experiment.id, disabled=step_map == found.step_map):
            press.do(workspace.rescore, experiment.id, trajectory={"step_map": step_map})
            st.rerun()


def _counts_as(name: str, step: str | None, steps: list[str], experiment_id: str) -> str | None:
    say(name, "label")
    key = f"step-{experiment_id}-{name}"
    # Only a box drawn without a default can be cleared.
    st.session_state.setdefault(key, step)
    return st.selectbox(
        "Counts as", steps, None, key=key, placeholder="None of them", label_visibility="collapsed"
    )
