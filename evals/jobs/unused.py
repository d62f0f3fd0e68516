"""Settings that would have no effect. They are warned of and not refused, so that a shared file still runs."""

from collections.abc import Iterator
from typing import Any

from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.agents.architectures import Architecture
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.evals.analysis.race import fewest_questions
from bakeoff.evals.records.cell import OWN_MODEL, Variant
from bakeoff.evals.records.copies import count_compared
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import own_price
from bakeoff.evals.records.suite import Suite, sample
from bakeoff.evals.scoring.answer import JudgedAnswer
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.optional import Coverage
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.tasks.task_type import TaskType
from bakeoff.evals.trial.columns import architecture_of, takes_tools
from bakeoff.evals.trial.planned import planned_scorers


def prompts_in_use(architecture: Architecture, kind: TaskType, options: Any) -> dict[str, Prompt]:
    unsent = kind.harness.unsent_prompts(options)
    return {
        name: prompt
        for name, prompt in architecture.prompts(kind.harness.toolbox).items()
        if name not in unsent
    }


def unused_settings(plan: Plan, suite: Suite) -> list[str]:
    """A warning for each. The user's files are run only if the plan has a prompt or a scorer for them."""
    return [*_of_columns(plan, suite), *_of_the_run(plan, suite)]


def _of_columns(plan: Plan, suite: Suite) -> Iterator[str]:
    unused = {label: _unused_in(plan, suite, label) for label in plan.architectures}
    # One that is set for the whole run need only reach one of its columns.
    for setting in _names(plan):
        if all(setting in found for found in unused.values()):
            yield f"The {setting} {unused[plan.architectures[0]][setting]}"
    alone = plan.model_copy(update={"options": {}, "prompts": {}})
    for label, found in unused.items():
        own = _names(alone.variant(label))
        yield from (f"The {setting} of {label} {why}" for setting, why in found.items() if setting in own)


def _names(holder: Plan | Variant) -> list[str]:
    return [
        *(f"option '{name}'" for name in holder.options),
        *(f"prompt '{name}'" for name in holder.prompts),
    ]


def _unused_in(plan: Plan, suite: Suite, label: str) -> dict[str, str]:
    """Each of a column's unused settings, with why."""
    kind = find_task_type(suite.kind)
    variant = plan.variant(label)
    architecture = architecture_of(plan, suite, label)
    options = kind.column_options(suite, variant, f"The options of {label}")
    unread = kind.harness.unread_options(architecture.name, options)
    of_suite = [name for name in variant.options if name in kind.options_model.model_fields]
    if of_suite and isinstance(architecture, OwnArchitecture) and not takes_tools(architecture):
        given = architecture.options
        for name in [] if given.handed_over else set(of_suite) - given.read:
            unread[name] = f"{architecture.name} neither takes the suite's tools nor reads it"
    unused = {
        f"option '{name}'": f"has no effect: {unread[name]}." for name in variant.options if name in unread
    }
    for name, text in variant.prompts.items():
        prompt = prompts_in_use(architecture, kind, options).get(name)
        if not prompt:
            why = (
                kind.harness.unsent_prompts(options).get(name)
                if name in architecture.prompts(kind.harness.toolbox)
                else ""
            )
            unused[f"prompt '{name}'"] = f"has no effect: {why or f'{architecture.name} never sends it'}."
        elif text == prompt.text:
            unused[f"prompt '{name}'"] = "has no effect: it is the same as the usual one."
        elif isinstance(architecture, OwnArchitecture) and prompt in kind.harness.toolbox.prompts:
            unused[f"prompt '{name}'"] = (
                f"has no effect unless {architecture.name} uses the part of `tools` that sends it."
            )
    return unused


def _of_the_run(plan: Plan, suite: Suite) -> Iterator[str]:
    for label in plan.variants:
        if label not in plan.architectures:
            yield f"The variant '{label}' has no effect: it is not among the architectures."
    if plan.models and not plan.row_models:
        yield "The models have no effect: no agent of this run can take the row's model."
    if plan.cache and (own := [cell.label for cell in plan.cells() if cell.model == OWN_MODEL]):
        yield f"The cache cannot replay the calls of {', '.join(own)}, which Bakeoff does not make."
    # Options name models too, such as an embedder.
    kind = find_task_type(suite.kind)
    options = [dict(kind.column_options(suite, plan.variant(label), label)) for label in plan.architectures]
    named = [*plan.models, *plan.helpers, *(str(value) for each in options for value in each.values())]
    for model in plan.prices:
        if not any(own_price(name, {model: plan.prices[model]}) for name in named):
            yield f"The price of {model} has no effect: this run does not use that model."
    changed = {name for name, field in Plan.model_fields.items() if getattr(plan, name) != field.default}
    if "margin" in changed and not plan.race:
        yield "The margin has no effect: this run is not a race."
    if plan.race:
        yield from _of_a_race(plan, suite)
    if not kind.searches_web:
        for name in sorted(changed & {"web", "web_rule"}):
            yield f"The setting {name} has no effect: a {suite.kind} suite does not search the web."
    has_user = kind.has_user
    if plan.user and not has_user:
        yield f"The user {plan.user} has no effect: a {suite.kind} suite has no conversations."
    if "max_turns" in changed and not (plan.user and has_user):
        yield "The setting max_turns has no effect: no model plays the user."
    if not plan.judge and any(case.rubric for case in suite.cases):
        yield "The questions' rubrics have no effect: they need a judge."
    if not plan.judge and not plan.trajectory:
        return
    planned = planned_scorers(plan, suite)
    scorers = (scorer for by_case in planned.values() for scorer in by_case.values())
    checks_user = plan.user and has_user
    if plan.judge and not checks_user and not any(isinstance(scorer, JudgedScorer) for scorer in scorers):
        yield f"The judge {plan.judge} has no effect: no score of this run uses a judge."
    for name in (*plan.rubrics, *({Coverage.name} & {*plan.scores})):
        if name not in planned:
            yield f"The score {name} is never given: it needs a reference, and no question has one."
    if plan.judge_prompt and not any(isinstance(s, JudgedAnswer) for s in planned.get("answer", {}).values()):
        yield "The judge's prompt has no effect: the judge scores no answer against a reference."
    if "mode" in plan.trajectory and "trajectory" not in planned:
        yield "The trajectory mode has no effect: no question has an expected path."


def _of_a_race(plan: Plan, suite: Suite) -> Iterator[str]:
    cells = len(plan.cells())
    questions = count_compared(sample(suite.cases, plan.limit, plan.seed))
    if cells == 1:
        yield "The race has no effect: there is only one cell."
    elif questions < (fewest := fewest_questions(cells, plan.margin)):
        yield (
            f"The race has no effect: with {cells} cells it takes at least {fewest} questions to drop one, "
            f"and this run has {questions}."
        )
