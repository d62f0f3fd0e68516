"""A judge's preference between two cells' answers."""

import streamlit as st

from bakeoff.evals.analysis.comparing import Side
from bakeoff.evals.analysis.side_by_side import SideBySide, Tally
from bakeoff.evals.analysis.stats import ALPHA
from bakeoff.evals.records.text import counted, excerpt
from bakeoff.evals.scoring.preference import USUAL_STANDARD
from bakeoff.evals.service import Workspace
from bakeoff.evals.service.estimate import describe_cost
from bakeoff.pages.parts import kept, once, pickers
from bakeoff.pages.parts.jobs import begin, follow, under_way
from bakeoff.pages.parts.rubrics import choose_judge
from bakeoff.pages.parts.text import errors_shown, say, table

EXCERPT = 300


def side_by_side_panel(workspace: Workspace, a: Side, b: Side) -> None:
    if not workspace.rights.rescoring:
        say("In a workshop, only the host can have a judge compare answers.", "small")
        return
    paying = a.results.experiment
    left, right = st.columns([1, 2], gap="medium")
    with left:
        judge = choose_judge(workspace, "Side-by-side judge", paying)
    with right:
        standard = kept.text("What makes an answer good", f"standard-{paying.id}", placeholder=USUAL_STANDARD)
    pickers.keys_panel(workspace)
    say("It sees each question's two answers in both orders. A preference that flips is a tie.", "small")
    if not judge:
        return
    with errors_shown():
        asked = SideBySide((paying.id, *a.cell), (b.results.experiment.id, *b.cell), judge, standard.strip())
        job = f"side-by-side-{asked.job_id}"
        # Its verdicts are in the store, so there is no result to keep.
        follow(workspace, job, lambda _: ())
        if under_way(workspace, job):
            return
        tally = workspace.side_by_side(asked)
        if tally.calls_left:
            press = once.button("Judge side by side", type="primary")
            say(f"That takes {describe_cost(paying, judge, tally.calls_left)}. Verdicts are kept.", "small")
            if press:
                begin(workspace, press, job, lambda: workspace.judge_side_by_side(asked))
        if not tally.outcomes and not tally.waiting:
            say("They have answered no question in common.", "warning")
        elif not tally.waiting or any(outcome.pair.orders for outcome in tally.outcomes):
            _show(tally)


def _show(tally: Tally) -> None:
    gap = tally.difference
    with st.container(border=True, gap="xsmall"):
        if tally.waiting:
            # Those that need no judge are all in, so a part is not a fair sample.
            say("Not finished.", "subheading")
            say(
                f"No verdict yet on {counted(tally.waiting, 'question')}, which these figures leave out.",
                "warning",
            )
        elif gap.p_value > ALPHA:
            say("No clear preference.", "subheading")
        else:
            say(f"{'B' if gap.mean > 0 else 'A'} is preferred.", "subheading")
        say(
            f"B wins {tally.count('B')}, ties {tally.count('tie')} and loses {tally.count('A')} of "
            f"{counted(len(tally.outcomes), 'question')}. Its share of wins less its share of losses is "
            f"{gap.mean:+.2f} (95% interval {gap.low:+.2f} to {gap.high:+.2f})."
        )
        if longer := tally.longer_won:
            say(f"The longer answer won {sum(longer)} of the {len(longer)} that the judge decided.")
    table(
        [
            {
                "Better": each.winner,
                "Question": _excerpt(each.pair.case.question),
                "A": _excerpt(each.pair.a),
                "B": _excerpt(each.pair.b),
                "Why (the winner was shown first)": each.reason,
            }
            for each in sorted(tally.outcomes, key=lambda each: each.winner)
        ]
    )


def _excerpt(text: str | None) -> str:
    return "(no answer)" if text is None else excerpt(text, EXCERPT)
