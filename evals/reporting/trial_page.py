"""The parts of a trial's page: its outcome, what was asked, what was scored, and each score's reason."""

from functools import partial

from bakeoff.agents.runtime.values import Message, shorten
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import SEPARATOR, StoredTrial, Trial
from bakeoff.evals.reporting.blocks import Block, read
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.outcomes import of_score, outcome
from bakeoff.evals.reporting.wording import duration
from bakeoff.evals.scoring.scorer import describe_scorer
from bakeoff.evals.scoring.trajectory import accepted_paths
from bakeoff.evals.tasks import find_task_type


def banner(results: Results, trial: Trial, score: str | None = None) -> str:
    return render("banner.html", outcome=outcome(results, trial, score))


def question(results: Results, case: Case, about: str = "") -> str:
    kind = find_task_type(results.suite.kind)
    history = [
        Block("message", "User" if role == "user" else "Model", inside=read(text, kind))
        for role, text in case.history
    ]
    blocks = read(case.question or case.id, kind)
    short = len(case.question) < 200 and [block.shape for block in blocks] == ["text"]
    return render("question.html", history=history, blocks=blocks, short=short, about=about)


def chat(results: Results, trial: Trial) -> str:
    """A conversation turn by turn, with each turn's latency and tool calls. Empty for any other trial."""
    kind = find_task_type(results.suite.kind)
    turns: list[list[Message]] = []
    for message in kind.dialogue(trial):
        if message.role == "user":
            turns.append([message])
        elif message.role == "assistant" and not message.calls:
            turns[-1].append(message)
    if not turns:
        return ""
    return render(
        "chat.html",
        turns=turns,
        calls=trial.calls,
        notes=kind.span_notes(results.cases[trial.case_id], trial),
        latencies=list(map(duration, trial.turn_latencies_s)),
        shorten=shorten,
    )


def trace_panels(results: Results, trial: Trial) -> str:
    kind = find_task_type(results.suite.kind)
    shown = kind.trace_panels(results.cases[trial.case_id], trial)
    return render("trace_panels.html", trace_panels=shown, read=partial(read, kind=kind), Block=Block)


def scores(stored: StoredTrial) -> str:
    given = stored.trial.scores
    rows = [(name, given[name]) for name in sorted(given, key=lambda name: name != "answer")]
    earlier = [score for name, score in stored.history if name == "answer" and score != given[name]]
    return render("scores.html", rows=rows, earlier=earlier, of_score=of_score, describe=describe_scorer)


def accepted(results: Results, trial: Trial) -> str:
    plan = results.experiment.plan
    rule = plan.trajectory_rule(results.suite) if plan else results.suite.trajectory
    case = results.cases[trial.case_id]
    paths = accepted_paths(case, rule) if "trajectory" in trial.scores else []
    return render(
        "accepted.html",
        trial=trial,
        taken=SEPARATOR.join(trial.trajectory),
        paths=[SEPARATOR.join(step.name for step in path) for path in paths],
        route=case.route,
        mode=rule.mode.replace("_", " "),
    )
