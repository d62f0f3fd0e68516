"""Ask before running a suite's own code, or code that a model wrote."""

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.code.sandbox import why_no_bubblewrap
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.tasks import find_task_type
from bakeoff.pages.parts import kept


def ask(suite: Suite) -> dict[str, bool]:
    """Draws the boxes that this suite needs ticked, and returns them as settings of a plan."""
    task_type = find_task_type(suite.kind)
    # A tick outlasts a restart, and must not cover another command under the same suite's name.
    key = fingerprint(suite.name, suite.details)
    if task_type.starts_programs(suite):
        return {"allow_code": kept.tick("Let this suite run its own code", f"allow-code-{key}")}
    if not task_type.runs_code:
        return {}
    allowed = kept.tick("Let code that a model wrote run on this machine", f"allow-code-{key}")
    if not (allowed and why_no_bubblewrap()):
        return {"allow_code": allowed}
    label = "Run it unprotected: this machine cannot keep it from your files and network"
    return {"allow_code": allowed, "unprotected": kept.tick(label, f"unprotected-{key}")}
