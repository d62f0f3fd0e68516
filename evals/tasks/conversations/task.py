"""Conversations in which an agent serves a user, and may change records."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError, MalformedToolCall
from bakeoff.agents.runtime.values import Message
from bakeoff.evals.datasets.formats.files import MB, decode, located, read_bytes
from bakeoff.evals.records.locations import bundled_suites
from bakeoff.evals.records.suite import Case, Misreading, Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.validation import Record, validated
from bakeoff.evals.tasks.conversations import scorers
from bakeoff.evals.tasks.conversations.cases import (
    COLUMNS,
    actions_of,
    expects_something,
    facts_of,
    read_cases,
)
from bakeoff.evals.tasks.conversations.outcome import Outcome, dialogue
from bakeoff.evals.tasks.conversations.settings import Settings, Table
from bakeoff.evals.tasks.task_type import Source, TaskType, TracePanel

WRONG_CHANGE = "made a wrong change"


class Conversations(TaskType):
    name = table = "conversations"
    top_level = tuple(Table.model_fields)
    columns = COLUMNS
    options_model = Record
    default_architectures = ("react", "confirm_first")
    harness_class = "bakeoff.evals.tasks.conversations.harness:ConversationsHarness"
    scorers = (scorers.Solved, scorers.RightState, scorers.Said, scorers.RightActions)
    root_causes = (WRONG_CHANGE,)
    # A look-up may fail because the user got something wrong.
    causes_if_wrong = (MalformedToolCall.cause,)
    last_cause = "left out a fact"
    has_user = True
    takes_reply_schema = False

    def read(self, source: Source) -> Suite:
        table = validated(Table, source.table, str(source.toml))
        folder = source.toml.parent.resolve()
        settings = Settings(**vars(table), policy_text=_policy(folder, table.policy))
        if bundled_suites().get(folder.name) == folder:
            settings = settings.model_copy(update={"bundled": folder.name})
        elif table.has_state:
            settings = settings.model_copy(update={"folder": str(folder)})
            with located(str(source.toml)):
                version = settings.program().version() if table.environment else None
            settings = settings.model_copy(update={"version": version})
        read = read_cases(source.questions, source.columns)
        if not table.has_state and (acting := next(filter(actions_of, read.cases), None)):
            raise InputError(
                f"{source.toml}: case {acting.id} has actions, which need an environment. Name one."
            )
        warnings = list(read.warnings)
        scored = list(filter(expects_something, read.cases))
        if table.has_state and (blank := [c for c in read.cases if not expects_something(c)]):
            warnings.append(
                f"There is no answer score for {counted(len(blank), 'case')}, such as {blank[0].id}, "
                "with neither actions nor must_say. If nothing may change, write [] for its actions."
            )
        if table.has_state and (idle := [c for c in scored if not (actions_of(c) or facts_of(c))]):
            warning = (
                f"An agent that does nothing passes {counted(len(idle), 'case')}, such as {idle[0].id}, "
                "with empty actions and no must_say. Give each a fact that the agent must look up and state."
            )
            # If that is all of them, the answer score cannot tell a good agent from an idle one.
            warnings.append(Misreading(warning) if idle == scored else warning)
        if table.has_state and scored and not any("actions" in case.details for case in scored):
            warnings.append(
                "No case has a column called actions, so any change to the state counts as wrong."
            )
        details = settings.model_dump(mode="json", exclude_defaults=True)
        return Suite(
            name=source.name, kind=self.name, cases=read.cases, details=details, warnings=tuple(warnings)
        )

    def write(self, suite: Suite, folder: Path) -> dict[str, Any]:
        raise InputError(f"{suite.name} may need the files beside it. Copy its folder instead.")

    def fits_a_table(self, suite: Suite) -> bool:
        return False

    def starts_programs(self, suite: Suite) -> bool:
        return Settings.of(suite).needs_consent

    def needs_no_work(self, suite: Suite, case: Case) -> bool:
        return not (actions_of(case) or facts_of(case)) and Settings.of(suite).has_state

    def changed_code(self, suite: Suite) -> str:
        settings = Settings.of(suite)
        changed = settings.version and settings.program().version() != settings.version
        return f"the environment {settings.environment}" if changed else ""

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        if Outcome.of(trial).first_wrong():
            return WRONG_CHANGE
        return "left a change undone" if scorers.state_faults(trial) else ""

    def instructions(self, suite: Suite) -> str:
        return f"{Settings.of(suite).policy_text}\n\n{suite.instructions}".strip()

    def dialogue(self, trial: Trial) -> Sequence[Message]:
        return dialogue(trial)

    def reference(self, case: Case) -> str:
        calls = [scorers.written(**action) for action in actions_of(case)]
        return "\n".join([*calls, *(f"Must say: {fact}" for fact in facts_of(case))])

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        outcome = Outcome.of(trial)
        made = "\n".join(scorers.written(each.name, each.arguments) for each in outcome.done.actions)
        panels = [TracePanel("Changes made", made), TracePanel("Expected", self.reference(case))]
        if faults := scorers.state_faults(trial):
            panels.append(TracePanel("Final difference", "\n".join(faults)))
        if told := "\n".join(filter(None, [outcome.ending, _about_user(outcome)])):
            panels.append(TracePanel("The user", told))
        return panels

    def span_notes(self, case: Case, trial: Trial) -> dict[int, str]:
        if not (wrong := Outcome.of(trial).first_wrong()):
            return {}
        calls = [call for call in trial.calls if (call.turn, call.name) == (wrong.turn, wrong.name)]
        calls = [call for call in calls if call.arguments == wrong.arguments] or calls
        return {call.id: "The state first went wrong here." for call in calls[-1:]}


def _policy(folder: Path, name: str) -> str:
    if not name:
        return ""
    # It is sent to models with no consent asked, so it must not be some other file of the user's.
    if not (file := (folder / name).resolve()).is_relative_to(folder):
        raise InputError(f"{folder / 'suite.toml'}: the policy must be a file in the suite's folder.")
    return decode(file, read_bytes(file, MB)).strip()


def _about_user(outcome: Outcome) -> str:
    if not (user := outcome.user):
        return ""
    tokens = (
        f", {user.usage.input_tokens:,} tokens in and {user.usage.output_tokens:,} out"
        if user.usage.counted
        else ""
    )
    cost = f", ${user.cost_usd:.4f}" if user.cost_usd else ""
    return f"Played by {user.model}: {counted(user.calls, 'call')}{tokens}{cost}."
