"""Results and figures, worked out once for each change and shared by everyone who is watching."""

import threading
import time
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any, TypeVar

import plotly.graph_objects as go
import streamlit as st

from bakeoff.agents.adapters.diagram import bundled, to_dot
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.provenance import Terms
from bakeoff.evals.records.slices import Slice
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.service import Workspace

T = TypeVar("T")

# A running experiment changes faster than anyone can read it.
FRESH_S = 3
KEPT = 128


class Snapshot:
    """An experiment's results at one moment, and the figures made from them."""

    def __init__(self, read: Callable[[], Results], terms: Terms | None = None) -> None:
        began = time.monotonic()
        self.results = read()
        self.terms = terms or self.results.experiment.provenance.terms
        # A large experiment is read again less often, so that watching it cannot take over the server.
        self.fresh_until = began + max(FRESH_S, 20 * (time.monotonic() - began))
        self._made: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def made(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(results, *arguments)`, remembered. What it returns is shared, so must not be changed."""
        with self._lock:
            if (make, arguments) not in self._made:
                self._made[make, arguments] = new = make(self.results, *arguments)
                if isinstance(new, go.Figure):
                    # Streamlit asks for this deep copy for every viewer, and only reads it.
                    new.to_dict = cache(new.to_dict)
            made: T = self._made[make, arguments]
            return made

    @property
    def verdict(self) -> Verdict:
        return self.made(Verdict, self.terms)

    def decided(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(verdict, *arguments)`, remembered."""
        made: T = self.made(_of_verdict, self.verdict, make, arguments)
        return made

    def sliced(self, only: Slice | None) -> "Snapshot":
        return self.made(_variation, only, self.terms) if only else self

    def on_terms(self, terms: Terms) -> "Snapshot":
        return self if terms == self.terms else self.made(_variation, None, terms)


def _of_verdict(
    _: Results, verdict: Verdict, make: Callable[..., Any], arguments: tuple[Hashable, ...]
) -> Any:
    return make(verdict, *arguments)


def _variation(results: Results, only: Slice | None, terms: Terms) -> Snapshot:
    return Snapshot(lambda: results.sliced(only) if only else results, terms)


class _Latest:
    def __init__(self) -> None:
        self.snapshot: Snapshot | None = None
        self.lock = threading.Lock()


@st.cache_resource(show_spinner=False, max_entries=KEPT, ttl=1800)
def _latest(experiment_id: str) -> _Latest:
    return _Latest()


def snapshot(workspace: Workspace, experiment: Experiment) -> Snapshot:
    latest = _latest(experiment.id)
    with latest.lock:
        old = latest.snapshot
        unchanged = old and (old.results.experiment.revision, old.results.experiment.state) == (
            experiment.revision,
            experiment.state,
        )
        if not old or not (unchanged or (experiment.running and time.monotonic() < old.fresh_until)):
            latest.snapshot = old = Snapshot(partial(workspace.results, experiment))
    return old.on_terms(workspace.terms(experiment))


@st.cache_resource(show_spinner=False)
def diagram(name: str) -> str:
    return to_dot(bundled(name))
