"""Draw an architecture from its real graph, so that the picture cannot drift from the code."""

import json
from collections.abc import Collection

from langchain_core.runnables.graph import Graph as Drawing

from bakeoff.agents.adapters.graph import GraphAgent, as_agent
from bakeoff.agents.adapters.isolated import IsolatedAgent
from bakeoff.agents.architectures import Architecture
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.runtime.agent import Agent
from bakeoff.agents.tools.toolbox import Toolbox

_ENDS = {"__start__": "question", "__end__": "answer"}


def drawing_of(agent: Agent) -> Drawing | None:
    if isinstance(agent, IsolatedAgent):
        agent = agent.agent
    return agent.graph.get_graph() if isinstance(agent, GraphAgent) else None


def unconnected(architecture: Architecture) -> Drawing | None:
    """Drawn with no model or tools behind it."""
    return drawing_of(as_agent(architecture.build(ChatModel.model_construct(), Toolbox())))


def to_dot(drawing: Drawing | None, visited: Collection[str] = (), running: Collection[str] = ()) -> str:
    """Graphviz source. A dashed edge is a decision. An agent that is no graph has none."""
    if drawing is None:
        return ""
    lines = [
        'bgcolor="transparent"; ranksep=0.25; nodesep=0.3',
        'node [shape=box style="rounded,filled" fontname="sans-serif" fontsize=12 height=0.3 penwidth=0]',
        'edge [color="#888888" arrowsize=0.7]',
    ]
    for name in drawing.nodes:
        idle = "#e4e4e7" if name in _ENDS else "#cfe3f7"
        fill = "#f5c542" if name in running else "#7fd1ae" if name in visited else idle
        lines.append(
            f'{_quoted(name)} [label={_quoted(_ENDS.get(name, name))} fillcolor="{fill}" fontcolor="#111111"]'
        )
    for edge in drawing.edges:
        style = "dashed" if edge.conditional else "solid"
        lines.append(f"{_quoted(edge.source)} -> {_quoted(edge.target)} [style={style}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
