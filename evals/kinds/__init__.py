"""Kinds of suite. A new one is a folder with a `Kind` and a line below; the runner and pages need no change."""

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.kinds.code.kind import Code
from bakeoff.evals.kinds.injection.kind import Injection
from bakeoff.evals.kinds.kind import Kind
from bakeoff.evals.kinds.needles.kind import Needles
from bakeoff.evals.kinds.rag.kind import Rag
from bakeoff.evals.kinds.reports.kind import Reports
from bakeoff.evals.kinds.sql.kind import Sql
from bakeoff.evals.kinds.tools.kind import Tools

KINDS: dict[str, Kind] = {
    kind.name: kind for kind in (Rag(), Sql(), Code(), Tools(), Reports(), Needles(), Injection())
}


# For a suite that does not say, and whose file no kind recognises.
DEFAULT_KIND = Rag.name


def find_kind(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"'{name}' is not a kind of suite. Use one of: {', '.join(KINDS)}.")
    return KINDS[name]
