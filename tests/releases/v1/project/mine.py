"""A user's own agent and scorers."""

import json
import zlib

from langgraph.graph import START, MessagesState, StateGraph


def build(model, tools):
    retrieve = next(tool for tool in tools if tool.name == "retrieve_documents")

    async def reply(state):
        question = state["messages"][-1].text
        found = await retrieve.ainvoke({"query": question})
        return {"messages": [await model.ainvoke(f"{found}\n\nQuestion: {question}")]}

    return StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()


def concise(answer):
    words = len(answer.split())
    return words <= 3, f"{words} words"


def checksum(question, references, tags, answer, trajectory, documents):
    """Differs if anything that a scorer is given differs."""
    facts = json.dumps([question, references, tags, answer, trajectory, documents])
    return zlib.crc32(facts.encode()) % 10_000 / 10_000
