"""Your agent: a function of the row's model and the suite's tools that returns a graph."""

from langgraph.graph import START, MessagesState, StateGraph


def build(model, tools):
    retrieve = next(tool for tool in tools if tool.name == "retrieve_documents")

    async def look_up(state):
        question = state["messages"][-1].text
        found = await retrieve.ainvoke({"query": question})
        return {"messages": [("user", f"Documents:\n{found}\n\nAnswer briefly.\n\nQuestion: {question}")]}

    async def reply(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    return StateGraph(MessagesState).add_sequence([look_up, reply]).add_edge(START, "look_up").compile()
