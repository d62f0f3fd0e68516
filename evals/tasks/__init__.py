"""Kinds of suite. A new one is a folder with a `TaskType` and a line below; the runner and pages need no change."""

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.tasks.code.task import Code
from bakeoff.evals.tasks.conversations.task import Conversations
from bakeoff.evals.tasks.injection.task import Injection
from bakeoff.evals.tasks.needles.task import Needles
from bakeoff.evals.tasks.rag.task import Rag
from bakeoff.evals.tasks.reports.task import Reports
from bakeoff.evals.tasks.sql.task import Sql
from bakeoff.evals.tasks.task_type import TaskType
from bakeoff.evals.tasks.tools.task import Tools

TASK_TYPES: dict[str, TaskType] = {
    kind.name: kind
    for kind in (Rag(), Sql(), Code(), Tools(), Reports(), Needles(), Injection(), Conversations())
}


# For a suite that does not say, and whose file no kind recognises.
DEFAULT_TASK_TYPE = Rag.name


def find_task_type(name: str) -> TaskType:
    if name not in TASK_TYPES:
        raise InputError(f"'{name}' is not a kind of suite. Use one of: {', '.join(TASK_TYPES)}.")
    return TASK_TYPES[name]


def last_cause(experiment: Experiment, suite: Suite) -> str:
    """What a wrong answer is put down to when nothing went wrong on the way."""
    if not experiment.plan:
        return experiment.provenance.last_cause or "not recorded"
    kind = find_task_type(suite.kind)
    # With no sources to look for, nothing shows that the agent had the right context.
    unchecked = kind.has_documents and not any(case.sources for case in suite.cases)
    return "cause unknown" if unchecked else kind.last_cause
