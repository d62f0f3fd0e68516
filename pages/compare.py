"""Any two cells: where they differ, question by question, and why they fail."""

import streamlit as st

from bakeoff.evals.analysis.comparing import Pairing, Side, differing_settings, pair
from bakeoff.evals.analysis.stats import ALPHA
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting import charts
from bakeoff.evals.reporting.wording import name_of, scores_line, title_of
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import live, navigation, pickers, session
from bakeoff.pages.parts.side_by_side import side_by_side_panel, warn_of_unlike_scorers
from bakeoff.pages.parts.snapshots import snapshot
from bakeoff.pages.parts.text import say, table
from bakeoff.pages.parts.trace_view import show_trace

QUESTIONS_LISTED = 500


def show() -> None:
    workspace = session.workspace()
    if not workspace.names():
        pickers.choose_experiment(workspace)
        return
    sides = []
    for column, letter in zip(st.columns(2, gap="medium"), "AB", strict=True):
        with column:
            sides.append(_choose_side(workspace, letter))
    a, b = sides
    names = [name for name in a.results.score_names if name in b.results.score_names]
    if not names:
        say("These two have no score in common yet. Choose others, or wait for their trials.", "info")
        side_by_side_panel(workspace, a, b)
        return
    score = st.selectbox("Score", names, format_func=title_of, width=320)
    pairing = pair(a, b, score)
    _headline(pairing)
    warn_of_unlike_scorers(workspace, a, b, score)
    questions, paths, failures, settings, judged = st.tabs(
        ["By question", "Paths", "Failures", "Settings", "Side by side"], on_change="rerun"
    )
    if judged.open:
        with judged:
            side_by_side_panel(workspace, a, b)
    if questions.open:
        with questions:
            _questions(workspace, a, b, pairing)
    if paths.open:
        for column, letter, side in zip(paths.columns(2, gap="medium"), "AB", sides, strict=True):
            with column:
                say(f"{letter}: {name_of(side.cell)}", "small")
                if taken := side.paths():
                    live.chart(charts.flow(taken), f"flow-{letter}")
    with failures:
        causes = a.failures(), b.failures()
        say(
            "Wrong answers, by the first thing that went wrong."
            if any(causes)
            else "Neither has a wrong answer.",
            "small",
        )
        rows = [
            {"First cause": cause, "A": causes[0][cause], "B": causes[1][cause]}
            for cause, _ in (causes[0] + causes[1]).most_common()
        ]
        table(rows)
    with settings:
        rows = [
            {"Setting": name, "A": str(old), "B": str(new)}
            for name, (old, new) in differing_settings(a, b).items()
        ]
        say("The settings that differ." if rows else "Their settings are the same.", "small")
        table(rows)


def _choose_side(workspace: Workspace, letter: str) -> Side:
    names = workspace.names()
    key = letter.lower()
    asked = next(
        (id for id in (st.query_params.get(key), st.session_state.get("experiment")) if id in names),
        next(iter(names)),
    )
    id = st.selectbox(
        f"Experiment {letter}", list(names), list(names).index(asked), names.__getitem__, key=f"side-{key}"
    )
    results = snapshot(workspace, workspace.experiment(id)).results
    cells = [summary.cell for summary in results.cells]
    place = st.query_params.get(f"{key}_cell", "")
    first = min(int(place) if place.isdecimal() else "AB".index(letter), len(cells) - 1)
    cell = st.selectbox(f"Cell {letter}", cells, first, name_of, key=f"cell-{key}-{id}")
    st.query_params.update({key: id, f"{key}_cell": str(cells.index(cell))})
    return Side(results, cell)


def _headline(pairing: Pairing) -> None:
    if not (gap := pairing.difference):
        say("They share no scored question, so they cannot be compared.", "warning")
        return
    better, worse = (sum(sign * (new - old) > 0 for old, new in pairing.means.values()) for sign in (1, -1))
    with st.container(border=True, gap="xsmall"):
        say(
            "Too close to call." if gap.p_value > ALPHA else f"{'B' if gap.mean > 0 else 'A'} is better.",
            "heading",
        )
        say(
            f"B minus A is {gap.mean:+.2f} ({gap.low:+.2f} to {gap.high:+.2f}, p = {gap.p_value:.2g}) on "
            f"{counted(len(pairing.means), 'shared question')}. B improves on {better} and regresses on {worse}."
        )
        say(
            "This treats the pair as your only comparison. The verdict on Results allows for all of them.",
            "small",
        )


def _questions(workspace: Workspace, a: Side, b: Side, pairing: Pairing) -> None:
    means = pairing.means
    if not (ids := sorted(means, key=lambda id: (means[id][1] == means[id][0], means[id][1] - means[id][0]))):
        return
    change = {
        id: "regressed" if new < old else "improved" if new > old else "same"
        for id, (old, new) in means.items()
    }
    text = {id: a.results.cases[id].question or b.results.cases[id].question for id in ids}
    rows = [
        {
            "In B": change[id],
            "Id": id,
            "Question": text[id],
            "A": round(means[id][0], 2),
            "B": round(means[id][1], 2),
        }
        for id in ids
    ]
    table(rows, short=True)
    id = st.selectbox(
        "Side by side", ids[:QUESTIONS_LISTED], format_func=lambda id: f"{change[id]}: {id} {text[id][:150]}"
    )
    for column, letter, side in zip(st.columns(2, border=True), "AB", (a, b), strict=True):
        trials = side.results.trials.iloc[side.results.rows(side.cell)]
        trials = trials[trials["case_id"] == id]
        by_replicate = dict(sorted(zip(trials["replicate"], trials["id"], strict=True)))
        with column:
            replicate = st.selectbox(f"Replicate of {letter}", list(by_replicate), key=f"replicate-{letter}")
            stored = workspace.trial(by_replicate[replicate])
            say(stored.trial.answer or stored.trial.error or "(no answer was stored)")
            say(scores_line(stored.trial), "small")
            navigation.link("trace", "Open trace", trial=stored.id)
            show_trace(stored.trial, f"{letter}-{stored.id}")
