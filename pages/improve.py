"""Have a teacher model rewrite one of a cell's prompts, and see whether the new text is really better."""

from functools import partial

import streamlit as st

from bakeoff.evals.records.improvement import (
    CANDIDATES,
    FEWEST_TRIALS,
    MAX_TRIALS,
    MOST_CANDIDATES,
    Improvement,
    Request,
)
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.validation import validated
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.page_words import LABELS
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.service import Improver, Workspace, findings
from bakeoff.pages.parts import jobs, kept, linked, navigation, once, pickers, session
from bakeoff.pages.parts.snapshots import Snapshot, snapshot
from bakeoff.pages.parts.text import bullets, errors_shown, say


def show() -> None:
    workspace = session.workspace()
    pickers.heading_with_keys(workspace, "Improve a prompt from its failures")
    say(
        "A teacher model reads failed trials and writes new texts. They are raced, and the best is compared "
        "once with the original, on questions that neither the teacher nor the race saw.",
        "small",
    )
    if not (experiment := pickers.choose_experiment(workspace)):
        return
    improver = workspace.improver(experiment.id)
    current = snapshot(workspace, experiment)
    with st.container(), errors_shown():
        _form(workspace, improver, current)
    once.notices("improve")
    for improvement in improver.all():
        with st.container(border=True, key=f"improvement-{improvement.id}"), errors_shown():
            _improvement(workspace, improver, improvement, current)


def _form(workspace: Workspace, improver: Improver, current: Snapshot) -> None:
    results = current.results
    id = results.experiment.id
    plan = improver.plan
    cells = {str(place): cell.key for place, cell in enumerate(plan.cells())}
    first, second, third, fourth = st.columns([3, 2, 3, 2])
    with first:
        cell = linked.one_of("Cell", "cell", cells, shown=current.made(names_in))
    if not (texts := improver.texts(cell[1])):
        say("This agent has no prompt here. Give it a text option, as agent.py:name@option=text.", "info")
        return
    with second:
        prompt = kept.one_of("Prompt", f"improve-prompt-{cell[1]}", texts, next(iter(texts)))
    with third:
        teacher = pickers.choose_model(workspace, "Teacher", "improve-teacher")
    with fourth:
        max_trials = kept.number("Trials, at most", "improve-trials", MAX_TRIALS, FEWEST_TRIALS, step=50)
    with st.expander("The current prompt, and more settings"):
        text, settings = st.columns([2, 1])
        text.code(texts[prompt].text, None, wrap_lines=True)
        with settings:
            scores = [name for name in improver.scores() if name in results.score_names]
            scores = scores or [results.lead_score]
            lead = results.lead_score if results.lead_score in scores else scores[0]
            score = kept.one_of("Score", f"improve-score-{id}", scores, lead, format_func=title_of)
            if later := [name for name in results.experiment.rubrics if name not in scores]:
                say(f"To raise {', '.join(later)}, start a run that has a judge and that rubric.", "small")
            candidates = kept.number("Candidates", "improve-candidates", CANDIDATES, 1, MOST_CANDIDATES)
            cap = _cap(f"improve-cap-{id}", plan.max_cost_usd)
    with st.container(horizontal=True, vertical_alignment="center"):
        press = once.button("Improve", id, type="primary", disabled=not teacher)
        summary = next(each for each in results.cells if each.cell == cell)
        aim = f"It tries {counted(candidates, 'text')} to raise the {title_of(score).lower()} score"
        within = f", within ${cap:g}" if cap else ""
        cost = findings.likely_cost(summary, max_trials or MAX_TRIALS)
        say(f"{'' if teacher else 'Choose a teacher first. '}{aim}{within}. {cost}", "small")
    if press:
        asked = {
            "experiment_id": id,
            "cell": cell,
            "prompt": prompt,
            "teacher": teacher,
            "score": score,
            "candidates": candidates,
            "max_trials": max_trials,
        }
        started = press.do(
            lambda: improver.start(validated(Request, asked, "The improvement", form=True), cap)
        )
        once.done("improve", "That has been tried already. Its result is below." if started.finished else "")


def _cap(key: str, first: float | None) -> float | None:
    # Left empty, the run's own cap still holds.
    hint = f"{first:g}" if first else "None"
    cap: float | None = kept.number(LABELS["max_cost_usd"], key, first, 0.0, format="%g", placeholder=hint)
    return cap


def _improvement(
    workspace: Workspace, improver: Improver, improvement: Improvement, current: Snapshot
) -> None:
    request = improvement.request
    say(f"{request.prompt} of {current.made(names_in)(request.cell)}, taught by {request.teacher}", "label")
    if improver.status(improvement.id):
        _progress(improver, improvement.id)
        return
    say(findings.headline(improvement), "subheading")
    if not improvement.finished:
        say(improvement.message or "Its process ended. What it had done is kept.", "warning")
    bullets(findings.sentences(improvement))
    if (text := improvement.best_text) is not None:
        st.html(render("differences.html", parts=findings.differences(improvement.original, text)))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not improvement.finished:
            _resume(improver, improvement)
        elif press := once.button("Save as a variant", improvement.id):
            label = press.do(improver.save, improvement)
            once.done("improve", f"Saved. Choose “{label}” among the architectures on the Run page.")
        names = workspace.names()
        for label, id in (("The race", improvement.race_id), ("The comparison", improvement.held_out_id)):
            if id in names:
                navigation.link("results", label, experiment=id)


def _resume(improver: Improver, improvement: Improvement) -> None:
    cap = improvement.max_cost_usd
    cap = cap and _cap(f"cap-{improvement.id}-{cap}", cap)
    if press := once.button("Resume", improvement.id, type="primary"):
        press.do(improver.start, improvement.request, cap)
        st.rerun()


@st.fragment(run_every=1)
def _progress(improver: Improver, id: str) -> None:
    if not (status := improver.status(id)):
        st.rerun()
    jobs.progress(id, status.doing, status.share, None if status.finished else partial(improver.stop, id))
