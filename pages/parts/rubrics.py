"""Write a rubric, try it on a few stored answers, and score the rest with it."""

import re
from typing import Any

import streamlit as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.rubric import PREVIEWED, Rubric
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.validation import validated
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.estimate import describe_cost
from bakeoff.pages.parts import kept, once, pickers
from bakeoff.pages.parts.jobs import follow, under_way
from bakeoff.pages.parts.text import errors_shown, marked, say

_WEIGHT = re.compile(r"(.*?)\s*\(weight:? *([^)]*)\)\.?", re.IGNORECASE)
_EXAMPLE = "It says how long a refund takes. (weight 2)\nIt invents no policy."


def rubric_panel(workspace: Workspace, experiment: Experiment) -> None:
    if not workspace.rights.rescoring:
        return
    if experiment.running:
        say(
            "A rubric can be written once this has finished. Its progress is at the top of the page.", "small"
        )
        return
    with st.expander("Score with a rubric"), errors_shown():
        left, right = st.columns([1, 2], gap="medium")
        with left:
            typed = kept.text("Rubric name", f"rubric-name-{experiment.id}", placeholder="support")
            judge = choose_judge(workspace, "Rubric judge", experiment)
        name = re.sub(r"[\s-]+", "_", typed.strip().lower())
        with right:
            rubric = _write(experiment, name)
        if experiment.rubrics:
            say(f"It has: {', '.join(experiment.rubrics)}. Type one's name to edit or remove it.", "small")
        _act(workspace, experiment, name, judge, rubric)


def choose_judge(workspace: Workspace, label: str, experiment: Experiment) -> str | None:
    plan = experiment.scoring_plan
    own = plan.judge if plan else None
    judge: str | None = pickers.choose_model(workspace, label, f"{label}-{experiment.id}", own)
    return judge


def _write(experiment: Experiment, name: str) -> Rubric | None:
    """Draw the rubric's boxes and return it. Each stored rubric has its own boxes, so none overwrites another."""
    had = experiment.rubrics.get(name)
    key = f"rubric-{experiment.id}" + (f"-{name}-{fingerprint(had.model_dump(mode='json'))}" if had else "")
    lines = (
        [text if weight == 1 else f"{text} (weight {weight:g})" for text, weight in had.weighted]
        if had
        else []
    )
    text = kept.long_text("Criteria, one a line", f"{key}-criteria", "\n".join(lines), placeholder=_EXAMPLE)
    with st.container(horizontal=True):
        reference = kept.tick("Show the judge the reference", f"{key}-reference", bool(had and had.reference))
        documents = kept.tick("Show the judge the documents", f"{key}-documents", bool(had and had.documents))
    criteria = []
    weights = []
    for line in filter(None, map(str.strip, text.splitlines())):
        weighted = _WEIGHT.fullmatch(line)
        criteria.append(weighted[1] if weighted else line)
        weights.append(weighted[2] if weighted else "1")
    written = {"criteria": criteria, "weights": () if set(weights) == {"1"} else weights}
    shown = {"reference": reference, "documents": documents}
    return validated(Rubric, written | shown, "The rubric", form=True) if criteria else None


def _act(
    workspace: Workspace, experiment: Experiment, name: str, judge: str | None, rubric: Rubric | None
) -> None:
    job = f"trying-rubric-{experiment.id}"
    written = rubric.model_dump(mode="json") if rubric else {}
    version = fingerprint([judge, written])

    def keep(tried: list[dict[str, Any]]) -> list[str]:
        workspace.choices.put(f"{job}-result", [workspace.choices.get(f"{job}-version"), tried])
        return []

    def begin() -> None:
        assert rubric and judge
        workspace.choices.put(job, workspace.try_rubric(experiment.id, judge, rubric))
        workspace.choices.put(f"{job}-version", version)

    with st.container(horizontal=True):
        trying = once.button(f"Try on {PREVIEWED} answers", experiment.id, disabled=under_way(workspace, job))
        scoring = once.button("Score all answers", experiment.id, type="primary")
        if name in experiment.rubrics:
            _offer_removal(workspace, experiment, name)
    follow(workspace, job, keep)
    if rubric and judge:
        answers = workspace.count_for_rubric(experiment.id, name, rubric, judge)
        cost = describe_cost(experiment, judge, answers * len(rubric.criteria))
        replaces = (
            f" It replaces the scores of {name}." if experiment.rubrics.get(name, rubric) != rubric else ""
        )
        todo = f"Scoring {counted(answers, 'answer')} takes {cost}.{replaces} No agent is run again."
        say(todo if answers else "No answer is left for this judge to score.", "small")
    if (trying or scoring) and not (rubric and judge):
        raise InputError("Choose a judge." if rubric else "Write at least one criterion.")
    if trying:
        trying.do(begin)
        st.rerun()
    if scoring:
        if not name:
            raise InputError("Give the rubric a name. It becomes the name of the score.")
        scoring.do(workspace.rescore, experiment.id, judge, rubrics={name: written})
        st.rerun()
    tried_version, tried = workspace.choices.get(f"{job}-result", (version, []))
    if tried_version != version:
        say("The rubric or the judge has changed since this try.", "warning")
    for each in tried:
        _show_tried(name or "rubric", each)


def _offer_removal(workspace: Workspace, experiment: Experiment, name: str) -> None:
    with st.popover("Remove", key=f"removing-{experiment.id}-{name}"):
        say(f"Remove {name} and its scores for good?")
        if press := once.button("Remove for good", f"{experiment.id}-{name}", type="primary"):
            press.do(workspace.remove_rubric, experiment.id, name)
            kept.put(f"rubric-name-{experiment.id}", "")
            st.rerun()


def _show_tried(name: str, tried: dict[str, Any]) -> None:
    score = tried["score"]
    value = "missing" if score["value"] is None else f"{score['value']:.2g}"
    answer, verdict = st.container(border=True).columns(2, gap="medium")
    with answer:
        say(tried["question"], "small")
        say(tried["answer"])
    with verdict:
        say(f"{title_of(name)} score {value}. {score['reason']}")
        marked(score["parts"])
