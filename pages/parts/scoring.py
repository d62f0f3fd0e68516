"""How far an experiment's scorer can be trusted, and scoring it again."""

from typing import get_args

import streamlit as st

from bakeoff.evals.analysis.own_steps import own_steps
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import RULE_BASED
from bakeoff.evals.records.suite import Mode
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import number
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.scoring.scorer import describe_scorer
from bakeoff.evals.service import Workspace
from bakeoff.pages.parts import once, pickers
from bakeoff.pages.parts.snapshots import Snapshot
from bakeoff.pages.parts.text import errors_shown, say, table

MAX_STEPS = 60
STEPS_A_ROW = 4


def agreement_panel(workspace: Workspace, results: Results) -> None:
    found = workspace.agreement(results.experiment.id)
    if labelled := len(results.reviewed.labels):
        say(f"People have labelled {counted(labelled, 'random answer')} on Review.", "small")
    elif not found:
        say(
            "Nobody has labelled an answer yet. Label a random sample on Review, or one answer on its trace.",
            "small",
        )
    for scorer, each in found.items():
        rates = {"accuracy": each.accuracy, "kappa": each.kappa, "false passes": each.false_pass_rate}
        shown = ", ".join(f"{name} {number(rate, 2)}" for name, rate in rates.items())
        say(f"{describe_scorer(scorer)} against {each.n} labelled by people: {shown}.")
        if each.disagreements:
            table(each.disagreements)
    if found:
        say("Labelling only the verdicts that look wrong makes a scorer look worse than it is.", "small")


def rescore_panel(workspace: Workspace, experiment: Experiment, had: list[str]) -> None:
    if not workspace.rights.rescoring or not experiment.scoring_plan or experiment.running:
        return
    say("Score again", "subheading")
    say("No agent is run again. Earlier scores are kept in each trace, and people's labels stand.", "small")
    judges, scores, modes = st.columns(3)
    offered = [RULE_BASED, *pickers.models_on_offer(workspace)[1]]
    judge = judges.selectbox(
        "With the judge", offered, None, accept_new_options=True, placeholder="As before"
    )
    offered_scores = list(dict.fromkeys(["answer", *OPTIONAL_SCORERS, *had]))
    names = scores.multiselect(
        "Give these scores", offered_scores, placeholder="Answer, if a judge is chosen"
    )
    mode = modes.selectbox("Trajectory mode", get_args(Mode), None, placeholder="As before")
    if press := once.button("Score again", experiment.id):
        press.do(workspace.rescore, experiment.id, judge, names, trajectory={"mode": mode} if mode else {})
        st.rerun()


def step_map_panel(workspace: Workspace, current: Snapshot) -> None:
    """Ask which of the suite's steps an agent's own steps count as, and score the paths again."""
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
