"""One trial: what was asked, what it did, how long each step took, and why it got its scores."""

import streamlit as st

from bakeoff.evals.analysis.results import MAIN_SCORES, Results
from bakeoff.evals.kinds import find_kind
from bakeoff.evals.records.trial import SEPARATOR, Score, StoredTrial
from bakeoff.evals.reporting.wording import name_of, scores_line, title_of
from bakeoff.evals.scoring.scorer import describe_scorer
from bakeoff.evals.scoring.trajectory import accepted_paths
from bakeoff.evals.workspace import Workspace
from bakeoff.pages.parts import navigation, session
from bakeoff.pages.parts.snapshots import snapshot
from bakeoff.pages.parts.text import bullets, errors_shown, marked, say
from bakeoff.pages.parts.trace_view import show_trace


def show() -> None:
    workspace = session.workspace()
    asked = st.query_params.get("trial") or st.session_state.get("trial", "")
    if not asked.isdecimal() or len(asked) > 15:
        say("To see a trace, click a heatmap cell on the Results page and open one of its trials.", "info")
        navigation.link("results", "Go to Results")
        return
    st.session_state.pop("trial", None)
    stored = workspace.trial(int(asked))
    st.session_state["trial"] = asked
    st.session_state["experiment"] = stored.experiment_id
    if "trial" not in st.query_params:
        st.query_params["trial"] = asked
    trial = stored.trial
    results = snapshot(workspace, workspace.experiment(stored.experiment_id)).results
    case = results.cases[trial.case_id]
    navigation.link(
        "results",
        "← Back to the trials",
        experiment=stored.experiment_id,
        model=trial.model,
        architecture=trial.architecture,
    )
    for role, text in case.history:
        say(f"{role}: {text}", "small")
    say(case.question or case.id, "heading" if len(case.question) < 200 else "plain")
    cell = name_of((trial.model, trial.architecture))
    say(f"{cell} · {case.id}, replicate {trial.replicate} · {scores_line(trial)}", "small")
    if trial.error:
        say(f"{trial.status}: {trial.error}", "error")
    answer, path = st.columns(2, border=True)
    with answer:
        _answer(workspace, stored, results)
    with path:
        _path(stored, results)
    show_trace(trial, asked)
    for name, score in trial.scores.items():
        if name not in MAIN_SCORES:
            _score(name, score)


def _answer(workspace: Workspace, stored: StoredTrial, results: Results) -> None:
    trial = stored.trial
    say("Answer", "subheading")
    say(trial.answer or "(none)")
    say(f"Reference: {find_kind(results.suite.kind).reference(results.cases[trial.case_id]) or '(none)'}")
    if score := trial.scores.get("answer"):
        _score("answer", score)
    for name, earlier in stored.history:
        if name == "answer" and earlier is not score and earlier != score:
            say(
                f"Also scored {_value(earlier)} by {describe_scorer(earlier.scorer)}. {earlier.reason}",
                "small",
            )
    if trial.status == "ok" and workspace.visitor.may_change(results.experiment):
        with st.container(horizontal=True):
            right = st.button("Mark right")
            wrong = st.button("Mark wrong")
        if right or wrong:
            with errors_shown():
                workspace.overrule(stored.id, right)
                st.rerun()


def _path(stored: StoredTrial, results: Results) -> None:
    trial = stored.trial
    plan = results.experiment.plan
    rule = plan.trajectory_rule(results.suite) if plan else results.suite.trajectory
    case = results.cases[trial.case_id]
    say("Path taken", "subheading")
    say(SEPARATOR.join(trial.trajectory) or "(none)")
    if paths := accepted_paths(case, rule):
        route = f" for the {case.route} route" if case.route else ""
        say(f"Accepted{route} ({rule.mode.replace('_', ' ')}):", "small")
        bullets(SEPARATOR.join(step.name for step in path) for path in paths)
    if score := trial.scores.get("trajectory"):
        _score("trajectory", score)
    if trial.spans:
        say(
            f"Repeated steps: {trial.repeats}. Failed calls: {trial.failed_calls}. "
            f"Unreadable grades: {trial.unreadable}.",
            "small",
        )


def _score(name: str, score: Score) -> None:
    by = f", by {describe_scorer(score.scorer)}" if name == "answer" and score.scorer != "status" else ""
    say(
        f"{title_of(name)} score {_value(score)}{by}. {score.reason}",
        "info" if name in MAIN_SCORES else "plain",
    )
    if score.parts:
        marked(score.parts)


def _value(score: Score) -> str:
    return "missing" if score.value is None else f"{score.value:.2g}"
