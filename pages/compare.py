"""Any two cells: where they differ, question by question, and why they fail."""

import streamlit as st

from bakeoff.evals.analysis.comparing import Pairing, Side, differing_settings
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import SEPARATOR
from bakeoff.evals.reporting import losses, trial_page
from bakeoff.evals.reporting.comparison import Comparison, cell_rows, usual_pair
from bakeoff.evals.reporting.losses import change_rows, most_changed
from bakeoff.evals.reporting.names import Names, names_in
from bakeoff.evals.reporting.page_words import for_page
from bakeoff.evals.reporting.standings import best_first
from bakeoff.evals.reporting.waterfall import waterfall
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.service import Workspace
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import kept, linked, live, navigation, pickers, session, slicing
from bakeoff.pages.parts.side_by_side import side_by_side_panel
from bakeoff.pages.parts.snapshots import Snapshot, snapshot
from bakeoff.pages.parts.text import say, table

PATHS_LISTED = 5


def show() -> None:
    workspace = session.workspace()
    if not workspace.names():
        pickers.choose_experiment(workspace)
        return
    looked_at = st.session_state.get("experiment")
    first = looked_at if looked_at in workspace.names() else workspace.first_experiment()
    # Coming back with no link finds the comparison that was last made from this experiment.
    last = f"compare-{first}"
    if not st.query_params:
        st.query_params.from_dict(kept.get(last, {}))
    _compare(workspace, first)
    if st.query_params.to_dict() != kept.get(last):
        kept.put(last, st.query_params.to_dict())


def _compare(workspace: Workspace, first: str | None) -> None:
    columns = dict(zip("AB", st.columns(2, gap="medium"), strict=True))
    shots = {}
    for letter, column in columns.items():
        with column:
            shots[letter] = _choose_experiment(workspace, letter, first)
    names = names_in(*(shot.results for shot in shots.values()))
    # Across two experiments, B follows A's cell until another is chosen.
    apart = shots["A"].results.experiment.id != shots["B"].results.experiment.id
    of_a, of_b = (shot.decided(best_first) for shot in shots.values())
    top_two = [each.cell for each in shots["A"].results.cells if each.cell in of_a[:2]]
    with columns["A"]:
        usual = usual_pair(of_a, of_b)[0] if apart else top_two[0]
        a = _choose_cell(shots["A"], "A", names, usual, resets="b_cell" if apart else "")
    with columns["B"]:
        b = _choose_cell(shots["B"], "B", names, usual_pair([a.cell], of_b)[1] if apart else top_two[-1])
    scores = {name: name for name in a.results.score_names if name in b.results.score_names}
    if not scores:
        say("These two have no score in common yet. Choose others, or wait for their trials.", "info")
        side_by_side_panel(workspace, a, b)
        return
    verdict, setting = st.columns([4, 1], gap="medium")
    with setting:
        score = linked.one_of("Score", "score", scores, shown=title_of)
        only = slicing.choose((part for part in a.results.slices if part in b.results.slices), "stretch")
    shots = {letter: shot.sliced(only) for letter, shot in shots.items()}
    a, b = Side(shots["A"].results, a.cell), Side(shots["B"].results, b.cell)
    sides = {"A": a, "B": b}
    comparison = Comparison(a, b, score)
    pairing = comparison.pairing
    with verdict:
        if len(shared := cell_rows(comparison)) > 1:
            say("Every cell that both experiments have, with the greatest fall first.", "small")
            table(shared, short=True)
        _headline(comparison)
    for warning in comparison.warnings:
        say(for_page(warning), "warning")
    questions, paths, failures, settings, judged = st.tabs(
        ["By question", "Paths", "Failures", "Settings", "Side by side"],
        key="view",
        bind="query-params",
        on_change="rerun",
    )
    if judged.open:
        with judged:
            if only:
                say(f"The judge sees every question, not only {only}.", "small")
            side_by_side_panel(workspace, a, b)
    if questions.open and pairing.means:
        with questions:
            _questions(sides, pairing, score, names)
    if paths.open:
        with paths:
            say(live.ROUTES_KEY, "small")
            for column, (letter, side) in zip(st.columns(2, gap="medium"), sides.items(), strict=True):
                with column:
                    say(f"{letter}: {names(side.cell)}", "subheading")
                    live.routes(shots[letter], side.cell, side_by_side=False)
                    commonest = side.paths().most_common(PATHS_LISTED)
                    table([{"Commonest paths": SEPARATOR.join(path), "Trials": n} for path, n in commonest])
    with failures:
        _failures(a, b, pairing)
    with settings:
        differing = differing_settings(a, b)
        say("The settings that differ." if differing else "Their settings are the same.", "small")
        table([{"Setting": name, "A": old, "B": new} for name, (old, new) in differing.items()])


def _choose_experiment(workspace: Workspace, letter: str, first: str | None) -> Snapshot:
    names = workspace.names()
    ids = {id: id for id in names}
    id = linked.one_of(f"Experiment {letter}", letter.lower(), ids, first, names.__getitem__, "b_cell")
    return snapshot(workspace, workspace.experiment(id))


def _choose_cell(shot: Snapshot, letter: str, names: Names, usual: CellKey, resets: str = "") -> Side:
    cells = [summary.cell for summary in shot.results.cells]
    first = str(cells.index(usual))
    options = {str(place): cell for place, cell in enumerate(cells)}
    cell = linked.one_of(f"Cell {letter}", f"{letter.lower()}_cell", options, first, names, resets)
    return Side(shot.results, cell)


def _headline(comparison: Comparison) -> None:
    a, b, pairing, headline = comparison.a, comparison.b, comparison.pairing, comparison.headline
    if not comparison.two_runs and a.cell == b.cell:
        say("A and B are the same cell. For a comparison, choose another cell or experiment as B.", "info")
        return
    if not pairing.difference:
        say(headline, "warning")
        return
    caveat = "This treats the pair as your only comparison. The verdict on Results allows for all of them."
    with st.container(key="verdict", gap="xsmall"):
        say(headline, "heading")
        say(comparison.summary)
        for sentence in losses.reversals_told_between(a, b, pairing):
            say(sentence)
        say(caveat, "small")


def _questions(sides: dict[str, Side], pairing: Pairing, score: str, names: Names) -> None:
    a, b = sides.values()
    st.html(change_rows(a, b, pairing))
    asked = st.query_params.get("case", "")
    id = asked if asked in pairing.means else most_changed(pairing)[0]
    asker = a if a.results.cases[id].question else b
    st.html(trial_page.question(asker.results, asker.results.cases[id], id))
    # Two rows, so that the waterfalls start level however long the answers are.
    rows = zip(st.columns(2, gap="medium"), st.columns(2, gap="medium"), sides.items(), strict=True)
    for above, below, (letter, side) in rows:
        results = side.results
        trials = results.trials.iloc[results.rows(side.cell)]
        trials = trials[trials["case_id"] == id].sort_values("replicate")
        found = {str(stored.trial.replicate): stored for stored in results.stored(trials["id"])}
        if not found:
            continue
        with above:
            with st.container(horizontal=True, vertical_alignment="center"):
                say(f"{letter}: {names(side.cell)}", "subheading")
                replicate = linked.one_of(
                    f"Replicate of {letter}",
                    f"{letter.lower()}_replicate",
                    {number: number for number in found},
                    shown="Replicate {}".format,
                    label_visibility="collapsed",
                    width=140,
                )
            stored = found[replicate]
            st.html(trial_page.banner(results, stored.trial, score))
            st.html(trial_page.trace_panels(results, stored.trial))
            navigation.link("trace", "Open trace", trial=stored.id)
        with below:
            kind = find_task_type(results.suite.kind)
            st.html(waterfall(stored.trial, kind, letter, f"Steps of {letter}", results.cases[id]))


def _failures(a: Side, b: Side, pairing: Pairing) -> None:
    causes = losses.causes(a, b, pairing)
    about = "Wrong answers to the shared questions, by the first thing that went wrong."
    say(about if causes else "Neither has a wrong answer to a shared question.", "small")
    table([{"First cause": cause, "A": of_a, "B": of_b} for cause, of_a, of_b in causes])
