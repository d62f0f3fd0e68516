"""A LangGraph project with the layout and the habits of LangChain's react-agent template."""

PROJECT = {
    "langgraph.json": '{"dependencies": ["."], "graphs": {"agent": "./src/helpdesk/graph.py:graph"}, "env": ".env"}',
    "src/helpdesk/__init__.py": "from helpdesk.graph import graph",
    "src/helpdesk/context.py": """
from __future__ import annotations
from dataclasses import dataclass, field
from typing import Annotated

@dataclass(kw_only=True)
class Context:
    system_prompt: str = field(default="Help the visitor.")
    model: Annotated[str, {"kind": "llm"}] = field(default="openai/usual")
    max_search_results: int = 10
""",
    "src/helpdesk/state.py": """
from __future__ import annotations
from dataclasses import dataclass, field
from typing import Annotated, Sequence
from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from langgraph.managed import IsLastStep

@dataclass
class InputState:
    messages: Annotated[Sequence[AnyMessage], add_messages] = field(default_factory=list)

@dataclass
class State(InputState):
    is_last_step: IsLastStep = field(default=False)
""",
    "src/helpdesk/tools.py": """
from langgraph.runtime import get_runtime
from helpdesk.context import Context

async def search(query: str) -> dict:
    "Search the notes."
    return {"results": ["The ferry carries 140."][: get_runtime(Context).context.max_search_results]}
""",
    "src/helpdesk/utils.py": """
from langchain.chat_models import init_chat_model

def load_chat_model(name):
    provider, model = name.split("/", maxsplit=1)
    return init_chat_model(model, model_provider=provider)
""",
    "src/helpdesk/graph.py": """
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from helpdesk.context import Context
from helpdesk.state import InputState, State
from helpdesk.tools import search
from helpdesk.utils import load_chat_model

async def call_model(state: State, runtime: Runtime[Context]):
    model = load_chat_model(runtime.context.model).bind_tools([search])
    return {"messages": [await model.ainvoke([("system", runtime.context.system_prompt), *state.messages])]}

builder = StateGraph(State, input_schema=InputState, context_schema=Context)
builder.add_node(call_model).add_node("tools", ToolNode([search]))
builder.add_edge("__start__", "call_model").add_edge("tools", "call_model")
graph = builder.add_conditional_edges("call_model", tools_condition).compile(name="Help desk")
""",
}
