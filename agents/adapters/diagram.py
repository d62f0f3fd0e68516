"""Draw an architecture from its real graph, so that the picture cannot drift from the code."""

import json
from collections.abc import Collection

from langchain_core.runnables.graph import Graph as Drawing

from bakeoff.agents.architectures import Architecture, Graph
from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.tools.toolbox import Toolbox

_ENDS = {"__start__": "question", "__end__": "answer"}


def unconnected(architecture: Architecture) -> Graph:
    """The graph with no model or tools behind it: good for its shape only."""
    return architecture.build(ChatModel.model_construct(), Toolbox())


def to_dot(graph: Graph | Drawing, visited: Collection[str] = (), running: Collection[str] = ()) -> str:
    """Graphviz source. A dashed edge is a decision."""
    drawing = graph if isinstance(graph, Drawing) else graph.get_graph()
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
