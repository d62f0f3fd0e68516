"""Draw an architecture from its real graph, so that the picture cannot drift from the code."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

from langchain_core.runnables.graph import Graph as Drawing

from bakeoff.agents.adapters.graph import GraphAgent, as_agent
from bakeoff.agents.architectures import ARCHITECTURES, Architecture
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.agent import Agent
from bakeoff.agents.tools.toolbox import Toolbox

START = "__start__"
END = "__end__"
_ENDS = {START: "question", END: "answer"}
# Each of these can be read on a light page and on a dark one.
_TAKEN = "#2F8FCB"
_UNTAKEN = "#88888888"

Edge = tuple[str, str]


@dataclass(frozen=True)
class Traffic:
    """Where trials went. Each edge has its label, and a weight from 0 to 1."""

    edges: Mapping[Edge, tuple[str, float]]
    # From a node to a tool that was called inside it.
    tools: Mapping[Edge, tuple[str, float]]
    failed: Collection[str]


def drawing_of(agent: Agent) -> Drawing | None:
    return agent.graph.get_graph() if isinstance(agent, GraphAgent) else None


def unconnected(architecture: Architecture) -> Drawing | None:
    """Draw an architecture with no model or tools behind it."""
    return drawing_of(as_agent(architecture.build(ChatModel.model_construct(), Toolbox())))


@cache
def bundled(name: str) -> Drawing | None:
    """Draw a bundled architecture. None for a user's own, which is never run just to be drawn."""
    return unconnected(ARCHITECTURES[name]) if name in ARCHITECTURES else None


def to_dot(
    drawing: Drawing | None,
    visited: Collection[str] = (),
    running: Collection[str] = (),
    traffic: Traffic | None = None,
) -> str:
    """Graphviz source. A dashed edge is a decision. With no graph to draw, there is only the traffic."""
    if drawing is None and traffic is None:
        return ""
    lines = [
        'bgcolor="transparent"; ranksep=0.2; nodesep=0.25',
        'node [shape=box style="rounded,filled" fontname="sans-serif" fontsize=12 height=0.3 penwidth=0'
        ' fontcolor="#111111"]',
        f'edge [color="#888888" arrowsize=0.7 fontname="sans-serif" fontsize=13 fontcolor="{_TAKEN}"]',
    ]
    decisions = {(edge.source, edge.target): edge.conditional for edge in drawing.edges} if drawing else {}
    taken = traffic.edges if traffic else {}
    reached = dict.fromkeys(name for edge in taken for name in edge)
    for name in dict.fromkeys([*(drawing.nodes if drawing else ()), *reached]):
        label = _ENDS.get(name, name)
        fill = "#e4e4e7" if name in _ENDS else "#cfe3f7"
        look = f'fillcolor="{"#f5c542" if name in running else "#7fd1ae" if name in visited else fill}"'
        if traffic and name not in reached:
            look = f'style=rounded penwidth=1 color="{_UNTAKEN}" fontcolor="#888888"'
        elif traffic and name in traffic.failed:
            label = f"✗ {label}"
            look = 'fillcolor="#f6c3a3"'
        lines.append(f"{_quoted(name)} [label={_quoted(label)} {look}]")
    for edge in dict.fromkeys([*decisions, *taken]):
        look = _weighted(*taken[edge]) if edge in taken else f'color="{_UNTAKEN}"' if traffic else ""
        style = "dashed" if decisions.get(edge) else "solid"
        lines.append(f"{_quoted(edge[0])} -> {_quoted(edge[1])} [style={style} {look}]")
    for (node, tool), use in (traffic.tools if traffic else {}).items():
        leaf = _quoted(f"tool {tool}")
        fill = "#f6c3a3" if tool.startswith("✗") else "#c5ead9"
        # Narrow, since a node's tools stand side by side.
        label = tool.replace("_", "_\n", 1)
        lines.append(f'{leaf} [label={_quoted(label)} style=filled fillcolor="{fill}"]')
        lines.append(f"{_quoted(node)} -> {leaf} [arrowhead=none {_weighted(*use)}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _weighted(label: str, weight: float) -> str:
    return f'label={_quoted(f"  {label} ")} color="{_TAKEN}" penwidth={1 + 2.5 * weight:.1f}'


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
