"""Compare the path an agent took with the paths accepted for the question, whatever its architecture."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Any

from bakeoff.agents.runtime.events import OwnAgent
from bakeoff.agents.runtime.spans import Span
from bakeoff.agents.runtime.values import Message
from bakeoff.evals.records.suite import Case, Mode, Step, TrajectoryRule
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import used_own_tools
from bakeoff.evals.scoring.scorer import STATUS, Scorer

FINAL_STEP = "generate_answer"


class _Taken(Step):
    # The model's reply that asked for this call. Calls that share one were made at once.
    reply: int | None = None


@dataclass(frozen=True)
class _Stage:
    """A step, or a run of repeats of it, with the arguments of each call."""

    name: str
    calls: tuple[dict[str, Any], ...]

    def meets(self, expected: "_Stage") -> bool:
        return self.name == expected.name and all(
            any(
                all(
                    name in call and _composed(call[name]) == _composed(value)
                    for name, value in wanted.items()
                )
                for call in self.calls
            )
            for wanted in expected.calls
        )


@dataclass(frozen=True)
class Trajectory(Scorer):
    rule: TrajectoryRule
    # The steps of the suite's kind.
    steps: tuple[str, ...]
    # For each column, how often a step may be tried before that is a detour, unless the question has paths.
    attempts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    # Where the path of a trial that answered would be unseen, so is that of one that failed.
    needs_answer = False
    name = "trajectory"
    meaning = "How often the path taken was one accepted for the question."

    @property
    def label(self) -> str:
        return _label(self.rule)

    def applies(self, case: Case) -> bool:
        return bool(accepted_paths(case, self.rule) or self.rule.forbidden)

    async def score(self, case: Case, trial: Trial) -> Score | None:
        steps = steps_taken(trial.spans, case, self.rule, self.steps, answered=True)
        if path_unseen(trial, [step.name for step in steps], case, self.rule, self.steps):
            return Score(
                None, "None of the agent's steps is one of the suite's. A step map can match them.", "unseen"
            )
        if trial.status != "ok":
            return Score(0.0, trial.error, STATUS)
        score = score_trajectory(steps, case, self.rule)
        tries = Counter(step.name for step in steps)
        for name, most in self.attempts.get(trial.architecture, {}).items():
            if score and score.value and not case.paths and tries[name] > most:
                return replace(
                    score, value=0.0, reason=f"It took {tries[name]} tries at {name}, and had {most}."
                )
        return score


def _label(rule: TrajectoryRule) -> str:
    return f"trajectory/{rule.mode}{'+partial' if rule.partial_credit else ''}/3"


def path_unseen(
    trial: Trial, taken: Sequence[str], case: Case, rule: TrajectoryRule, known: Collection[str]
) -> bool:
    """Whether a user's agent has its own names for its steps, so that we cannot tell if it skipped any."""
    if not used_own_tools(trial) or not accepted_paths(case, rule):
        return False
    # One that had such a step and left it out did skip it.
    had = [rule.step_map.get(name, name) for own in trial.events(OwnAgent) for name in own.steps]
    return not step_names(case, rule, known).intersection([*taken, *had]) - {FINAL_STEP}


def step_names(case: Case, rule: TrajectoryRule, known: Collection[str]) -> set[str]:
    paths = [*case.paths, *(path for paths in rule.accepted.values() for path in paths)]
    return {*known, *rule.neutral, *rule.forbidden, *(step.name for path in paths for step in path)}


def accepted_paths(case: Case, rule: TrajectoryRule) -> list[tuple[Step, ...]]:
    if case.paths:
        return list(case.paths)
    routes = [case.route] if case.route else list(rule.accepted)
    return [path for route in routes for path in rule.accepted.get(route, ())]


def same_paths(a: Case, a_rule: TrajectoryRule, b: Case, b_rule: TrajectoryRule) -> bool:
    """Whether two cases accept the same paths. If not, their trajectory scores measure different things."""
    ours = accepted_paths(a, a_rule)
    theirs = accepted_paths(b, b_rule)
    return all(path in theirs for path in ours) and all(path in ours for path in theirs)


def steps_taken(
    spans: Sequence[Span], case: Case, rule: TrajectoryRule, known: Collection[str], answered: bool
) -> list[Step]:
    """A trial's steps: tool calls that worked, and nodes with a step's name. A failed call did not do its step."""
    names = step_names(case, rule, known)
    steps = list[Step]()
    counted = dict[int | None, str]()
    # The tools that the latest model call asked for, each with that call's id.
    asked = dict[str, int]()
    inner = _inner_calls(spans, names, rule)
    for span in (span for span in spans if span.id not in inner):
        if span.kind == "model":
            calls = span.returned.calls if isinstance(span.returned, Message) else ()
            asked = {call.name: span.id for call in calls}
        name = rule.step_map.get(span.name, span.name)
        if span.kind == "model" or (span.kind == "node" and name not in names):
            continue
        if span.error and name not in rule.forbidden:
            continue
        reply = asked.get(span.name) if span.kind == "tool" else None
        step = _Taken(name=name, arguments=span.arguments or {}, reply=reply)
        if counted.get(span.parent_id) == name:
            # A node that calls the tool of its own name is one step, and the tool has the arguments.
            steps[-1:] = [step] if steps[-1].name == name else [steps[-1], step]
        else:
            steps.append(step)
        counted[span.id] = name
    last = next((step.name for step in reversed(steps) if step.name not in rule.neutral), None)
    return [*steps, Step(name=FINAL_STEP)] if answered and last != FINAL_STEP else steps


def _inner_calls(spans: Sequence[Span], names: Collection[str], rule: TrajectoryRule) -> set[int]:
    """Tool calls that are only the work of a tool around them.

    A suite's step still counts inside a tool that is not one, such as a helper agent. A forbidden call always counts.
    """
    inner = set[int]()
    # For each span inside a tool, whether a tool around it is one of the suite's steps.
    in_a_step = dict[int | None, bool]()
    for span in spans:
        name = rule.step_map.get(span.name, span.name)
        around = in_a_step.get(span.parent_id)
        if span.kind == "tool":
            in_a_step[span.id] = bool(around) or name in names
            if around is not None and (around or name not in names) and name not in rule.forbidden:
                inner.add(span.id)
        elif around is not None:
            in_a_step[span.id] = around
    return inner


def count_repeats(steps: Sequence[str], rule: TrajectoryRule) -> int:
    return sum(
        first == second for first, second in pairwise(name for name in steps if name not in rule.neutral)
    )


def score_trajectory(steps: Sequence[Step], case: Case, rule: TrajectoryRule) -> Score | None:
    """Score the steps against the best accepted path. None if the suite expects nothing of this question's path."""
    scorer = _label(rule)
    paths = accepted_paths(case, rule)
    if not paths and not rule.forbidden:
        return None
    if banned := next((step.name for step in steps if step.name in rule.forbidden), None):
        return Score(0.0, f"It took the forbidden step {banned}.", scorer)
    taken = _stages(steps, rule)
    tries = []
    at_once = any(isinstance(step, _Taken) and step.reply is not None for step in steps)
    for path in paths:
        # The final reply is implied in a path that does not name it.
        named = any(step.name == FINAL_STEP for step in path)
        kept = [step for step in steps if named or step.name != FINAL_STEP]
        orders = (kept, _arranged(kept, path, rule)) if at_once else (kept,)
        tries += [(_stages(order, rule), path) for order in orders]
    best = max((_credit(order, _stages(path, rule), rule.mode) for order, path in tries), default=1.0)
    shown = " > ".join(stage.name for stage in taken)
    if best == 1:
        return Score(1.0, f"{shown} is accepted.", scorer)
    about = f"for the {case.route} route" if case.route and not case.paths else "for this question"
    names_fit = rule.check_arguments and any(
        _credit(order, [_Stage(stage.name, ()) for stage in _stages(path, rule)], rule.mode) == 1
        for order, path in tries
    )
    wanted = ", or ".join(" > ".join(step.name for step in path) for path in paths)
    problem = "has the wrong arguments" if names_fit else f"is not accepted {about}, which expects {wanted}"
    return Score(best if rule.partial_credit else 0.0, f"{shown} {problem}.", scorer)


def skipped_a_step(steps: Sequence[str], case: Case, rule: TrajectoryRule) -> bool:
    done = {*steps, *rule.neutral}
    paths = accepted_paths(case, rule)
    return (
        bool(paths)
        and rule.mode != "subset"
        and not any({step.name for step in path} <= done for path in paths)
    )


def _arranged(steps: Sequence[Step], path: Sequence[Step], rule: TrajectoryRule) -> list[Step]:
    """Put calls made in one reply in the path's order. None saw another's result, so their order says nothing."""
    ahead = _stages(path, rule.model_copy(update={"collapse_repeats": False}))
    kept = [step for step in steps if step.name not in rule.neutral]
    arranged: list[Step] = []
    for _, batch in groupby(
        kept, lambda s: s.reply if isinstance(s, _Taken) and s.reply is not None else object()
    ):
        start = len(arranged)
        left = list(batch)
        while ahead and (fits := [s for s in left if _stages([s], rule)[0].meets(ahead[0])]):
            ahead.pop(0)
            left.remove(fits[0])
            arranged.append(fits[0])
        for step in left:
            # Beside a call of the same name, it is a repeat.
            twins = [i + 1 for i in range(max(start - 1, 0), len(arranged)) if arranged[i].name == step.name]
            arranged.insert(twins[-1] if twins else len(arranged), step)
    return arranged


def _composed(value: Any) -> Any:
    """Normalise every text in a value to NFC, since an accented letter can be one character or two."""
    if isinstance(value, dict):
        return {name: _composed(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_composed(each) for each in value]
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _stages(steps: Sequence[Step], rule: TrajectoryRule) -> list[_Stage]:
    kept = [step for step in steps if step.name not in rule.neutral]
    runs = (
        [list(run) for _, run in groupby(kept, lambda step: step.name)]
        if rule.collapse_repeats
        else [[s] for s in kept]
    )
    return [
        _Stage(run[0].name, tuple(step.arguments for step in run) if rule.check_arguments else ())
        for run in runs
    ]


def _credit(taken: Sequence[_Stage], expected: Sequence[_Stage], mode: Mode) -> float:
    """The share of what the mode asks for that was matched. It is 1 only for a full match."""
    matched = _in_order(taken, expected) if mode in ("exact", "in_order") else _any_order(taken, expected)
    asked = {"in_order": len(expected), "superset": len(expected), "subset": len(taken)}
    size = asked.get(mode, max(len(taken), len(expected)))
    return matched / size if size else 1.0


def _in_order(taken: Sequence[_Stage], expected: Sequence[_Stage]) -> int:
    """The length of the longest common subsequence."""
    row = [0] * (len(expected) + 1)
    for stage in taken:
        above = row
        row = [0]
        for place, wanted in enumerate(expected):
            row.append(above[place] + 1 if stage.meets(wanted) else max(row[-1], above[place + 1]))
    return row[-1]


def _any_order(taken: Sequence[_Stage], expected: Sequence[_Stage]) -> int:
    """The size of the best pairing. A greedy one could spend a call on a looser expectation than it must meet."""
    from scipy.optimize import linear_sum_assignment

    fits = [[stage.meets(wanted) for wanted in expected] for stage in taken]
    if not taken or not expected:
        return 0
    return sum(
        fits[row][column] for row, column in zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    )
