"""The way that one trial, or all of a cell's, went through its graph. It is read from the stored spans."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from langchain_core.runnables.graph import Graph

from bakeoff.agents.adapters.diagram import END, START, Edge, Traffic, bundled, to_dot
from bakeoff.agents.runtime.spans import Span
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting.waterfall import nested, span_errors

# Traces are read one by one, so a larger cell is drawn from an even sample.
MAX_TRACES = 300
MAX_TOOLS = 8
# Stored times are rounded to the microsecond.
ROUNDING_S = 3e-6
STOPPED = "no answer"


@dataclass(frozen=True)
class RouteGraph:
    title: str
    dot: str


def trial_graph(results: Results, trial: Trial) -> str:
    """Graphviz source, with the edges numbered in the order in which they were taken."""
    if not trial.spans:
        return ""
    drawing, declared = _drawing(results, trial.architecture)
    turns = defaultdict(list)
    for number, edge in enumerate(edges_taken(trial, declared), 1):
        turns[edge].append(str(number))
    edges = {edge: (", ".join(at) if len(at) <= 3 else f"×{len(at)}", 0.5) for edge, at in turns.items()}
    calls = Counter(tools_called(trial)).most_common(MAX_TOOLS)
    errors = span_errors(trial)
    failed = {span.name for span in trial.spans if span.id in errors and span.parent_id is None}
    tools = {edge: (f"×{count}" if count > 1 else "", 0.2) for edge, count in calls}
    return to_dot(drawing, traffic=Traffic(edges, tools, {STOPPED, *failed}))


def route_graphs(results: Results, cell: CellKey) -> list[RouteGraph]:
    """For each route that questions should take, the share of its trials that took each edge at least once."""
    served = results.trials.iloc[results.served(cell)].sort_values(["replicate", "case_id"])
    ids = defaultdict(list)
    for id, case_id in zip(served["id"], served["case_id"], strict=True):
        ids[results.cases[case_id].route or ""].append(id)
    drawing, declared = _drawing(results, cell[1])
    graphs = []
    for route, all_ids in sorted(ids.items()):
        sample = all_ids[:: math.ceil(len(all_ids) / MAX_TRACES)]
        traced = [
            each.trial for each in results.stored(sample) if results.experiment.plan or each.trial.spans
        ]
        if not traced:
            continue
        edges = Counter(edge for trial in traced for edge in dict.fromkeys(edges_taken(trial, declared)))
        calls = Counter(edge for trial in traced for edge in dict.fromkeys(tools_called(trial)))
        traffic = Traffic(
            _shares(edges.items(), len(traced)), _shares(calls.most_common(MAX_TOOLS), len(traced)), {STOPPED}
        )
        which = (
            f"Questions for the {route}" if route else "Other questions" if len(ids) > 1 else "All questions"
        )
        drawn = f"{len(traced)} of " if len(traced) < len(all_ids) else ""
        title = f"{which}: {drawn}{counted(len(all_ids), 'trial')}"
        graphs.append(RouteGraph(title, to_dot(drawing, traffic=traffic)))
    return graphs


def edges_taken(trial: Trial, declared: Collection[Edge]) -> list[Edge]:
    """The edges that a trial took, in order. `declared` tells a branch from a sequence where times cannot."""
    stages = [[START], *_stages(trial.spans)]
    stages.append([END if trial.status == "ok" else STOPPED])
    edges = []
    for place, stage in enumerate(stages[1:], 1):
        for target in stage:
            leading = (
                [name for name in earlier if (name, target) in declared]
                for earlier in stages[place - 1 :: -1]
            )
            edges += [(source, target) for source in next(filter(None, leading), stages[place - 1])]
    return edges


def tools_called(trial: Trial) -> list[Edge]:
    """From a node of the graph to each tool that was called inside it."""
    calls = []
    node = ""
    for depth, span in nested(trial.spans):
        if not depth:
            node = span.name
        elif span.kind == "tool" and span.name != node:
            calls.append((node, f"✗ {span.name}" if span.error else span.name))
    return calls


def _stages(spans: Sequence[Span]) -> list[list[str]]:
    """The outermost steps, with those that ran at the same time together."""
    stages: list[list[str]] = []
    ended = -math.inf
    for span in spans:
        if span.parent_id is not None or span.kind == "model":
            continue
        if span.start_s >= ended - ROUNDING_S:
            stages.append([])
        if span.name not in stages[-1]:
            stages[-1].append(span.name)
        ended = max(ended, span.start_s + span.duration_s)
    return stages


def _shares(counts: Collection[tuple[Edge, int]], total: int) -> dict[Edge, tuple[str, float]]:
    # Rounding must not turn "some" into none, or "most" into all.
    percents = {
        edge: 100 if count == total else min(99, max(1, round(100 * count / total))) for edge, count in counts
    }
    return {edge: (f"{percent}%", percent / 100) for edge, percent in percents.items()}


def _drawing(results: Results, label: str) -> tuple[Graph | None, set[Edge]]:
    """A bundled architecture's graph and its edges. A user's agent has neither."""
    plan = results.experiment.plan
    drawing = bundled(plan.variant(label).architecture if plan else "")
    return drawing, {(edge.source, edge.target) for edge in drawing.edges} if drawing else set()
