"""The path is fixed: read the schema, write a query, check it, run it. An error goes back to the model to
correct. An empty result often means a misspelt value, so the graph first looks up what the column really
holds. It needs no tool calling.
"""

from typing import Any, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph

from bakeoff.agents.architectures import Graph
from bakeoff.agents.models.replies import after_thinking, ask_choice, ask_list
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.tools.replying import instructed, with_files, write_reply
from bakeoff.agents.tools.sql.database import query_in
from bakeoff.agents.tools.sql.toolbox import Outcome, SqlTools

FEW_TABLES = 8

TABLES = Prompt(
    "sql_tables",
    "Tables:\n$tables\n\nQuestion: $question\n\n"
    'Which tables are needed to answer it? Reply in JSON: {"tables": ["..."]}.',
)
WRITE = Prompt(
    "sql_write",
    "$schema\n\n${feedback}Write one SQLite query that returns just what the question asks for. "
    "Reply with the query only.\n\nQuestion: $question",
)
RETRY = Prompt("sql_retry", "Your last query:\n$query\n\n$result\n\nCorrect it, or repeat it if it is right.")
COLUMN = Prompt(
    "sql_column",
    "This query found nothing:\n$query\n\nWhich column does it compare with a value that may be misspelt: "
    '$columns? Reply in JSON: {"choice": "..."}.',
)
ANSWER = Prompt(
    "sql_answer",
    "Query:\n$query\n\nResult:\n$result\n\nUse the result to answer in one short sentence.\n\nQuestion: $question",
)
PROMPTS = (TABLES, WRITE, RETRY, COLUMN, ANSWER)


class State(TypedDict):
    question: str
    tables: str
    schema: str
    queries: list[str]
    outcome: Outcome
    values: str
    answer: str


def build(model: BaseChatModel, tools: SqlTools) -> Graph:
    async def list_tables(state: State) -> dict[str, Any]:
        return {"tables": tools.show_tables(), "queries": [], "values": ""}

    async def show_schema(state: State) -> dict[str, Any]:
        if len(tools.list_tables()) <= FEW_TABLES:
            return {"schema": tools.show_schema()}
        prompt = TABLES(tables=state["tables"], question=state["question"])
        return {"schema": tools.show_schema(await ask_list(model, prompt, "tables", FEW_TABLES))}

    async def write_query(state: State) -> dict[str, Any]:
        feedback = ""
        if state["queries"]:
            result = f"{state['outcome'].text}\n{state['values']}".strip()
            feedback = RETRY(query=state["queries"][-1], result=result) + "\n\n"
        prompt = WRITE(schema=state["schema"], feedback=feedback, question=state["question"])
        reply = after_thinking((await model.ainvoke(instructed([with_files(prompt)], final=False))).text)
        return {"queries": [*state["queries"], query_in(reply) or reply]}

    async def check_query(state: State) -> dict[str, Any]:
        return {"outcome": await tools.check_query(state["queries"][-1])}

    async def run_query(state: State) -> dict[str, Any]:
        return {"outcome": await tools.run_query(state["queries"][-1])}

    async def look_up_values(state: State) -> dict[str, Any]:
        columns = {f"{table}.{column}": (table, column) for table, column in state["outcome"].reads}
        prompt = COLUMN(query=state["queries"][-1], columns=", ".join(columns))
        chosen = await ask_choice(model, prompt, list(columns))
        return {"values": await tools.look_up_values(*columns[chosen], state["question"]) if chosen else ""}

    async def generate_answer(state: State) -> dict[str, Any]:
        prompt = ANSWER.final(
            query=state["queries"][-1], result=state["outcome"].text, question=state["question"]
        )
        return {"answer": (await write_reply(model, [with_files(prompt)])).text}

    def may_retry(state: State, calls: int) -> bool:
        return len(state["queries"]) < tools.attempts and current().can_afford(calls)

    async def after_check(state: State) -> Literal["run_query", "write_query", "generate_answer"]:
        if not state["outcome"].failed:
            return "run_query"
        return "write_query" if may_retry(state, calls=2) else "generate_answer"

    async def after_run(state: State) -> Literal["write_query", "look_up_values", "generate_answer"]:
        outcome = state["outcome"]
        (*earlier, query) = state["queries"]
        if outcome.failed and may_retry(state, calls=2):
            return "write_query"
        # A model that repeats its query stands by it: sometimes the answer really is "none".
        if outcome.empty and outcome.reads and query not in earlier and may_retry(state, calls=3):
            return "look_up_values"
        return "generate_answer"

    graph = StateGraph(State)
    for node in (
        list_tables,
        show_schema,
        write_query,
        check_query,
        run_query,
        look_up_values,
        generate_answer,
    ):
        graph.add_node(node)
    graph.add_edge(START, "list_tables")
    graph.add_edge("list_tables", "show_schema")
    graph.add_edge("show_schema", "write_query")
    graph.add_edge("write_query", "check_query")
    graph.add_conditional_edges("check_query", after_check)
    graph.add_conditional_edges("run_query", after_run)
    graph.add_edge("look_up_values", "write_query")
    graph.add_edge("generate_answer", END)
    return graph.compile()
