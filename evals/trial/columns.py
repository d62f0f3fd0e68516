"""A column's architecture with its options, and whether it meets the grid's models."""

from pathlib import Path

from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.user_code import OwnArchitecture, find_architecture
from bakeoff.agents.architectures import Architecture
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.tasks import find_task_type


def architecture_of(plan: Plan, suite: Suite, label: str) -> Architecture:
    variant = plan.variant(label)
    options = Options(variant.options, tuple(find_task_type(suite.kind).options_model.model_fields))
    return find_architecture(variant.architecture, Path(plan.folder), options, plan.deadline_s)


def takes_model(architecture: Architecture) -> bool:
    return not isinstance(architecture, OwnArchitecture) or architecture.outline.takes_model


def takes_tools(architecture: Architecture) -> bool:
    return not isinstance(architecture, OwnArchitecture) or architecture.outline.takes_tools


def with_own_row(plan: Plan, suite: Suite) -> Plan:
    """A new run's plan, with the variants that bring their own model marked. It loads the user's code."""
    own = tuple(label for label in plan.architectures if not takes_model(architecture_of(plan, suite, label)))
    if not plan.models and (needy := [label for label in plan.architectures if label not in own]):
        raise InputError(
            worded(
                f"{needy[0]} takes the row's model.",
                terminal="Choose one, as with --model provider:name.",
                page="Choose one.",
            )
        )
    return plan.model_copy(update={"own_model": own})
