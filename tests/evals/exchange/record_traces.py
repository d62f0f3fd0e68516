"""Record `recorded/`: what each framework's real instrumentation writes, and the tokens that the server counted.

Each agent asks a sub-agent, calls a tool that fails, and gives a structured answer. The model is scripted, on loopback.
The instrumentations patch their frameworks, so run this in an environment of its own, once for each name in AGENTS:

    pip install langchain langchain-openai 'pydantic-ai-slim[openai]' openai-agents 'smolagents[openai]' \
        opentelemetry-sdk opentelemetry-exporter-otlp-proto-common \
        openinference-instrumentation-{langchain,openai,openai-agents,smolagents}
    python record_traces.py langgraph
"""

import json
import re
import sys
import threading
from base64 import b64decode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

POLICY = "Never promise a refund."
FERRY = "When is the first ferry?"
BUS = "When is the first bus?"
# The service is down for this one.
TRAM = "When is the first tram?"
billed = {"input": 0, "output": 0, "calls": 0}


class Departure(BaseModel):
    time: str
    pier: int


def timetable(line: str) -> str:
    """Look up a line.

    Args:
        line: Its name.
    """
    raise ValueError("The timetable is offline.")


def next_message(body):
    said = json.dumps(body["messages"])
    tools = [tool["function"]["name"] for tool in body.get("tools", [])]
    if body["model"] == "small":
        return ("final_answer", {"answer": "Pier 2."}) if tools else "Pier 2."
    if "offline" not in said:
        return "timetable", {"line": "first"}
    if "Pier 2." not in said:
        (helper,) = (tool["function"] for tool in body["tools"] if tool["function"]["name"] == "harbour")
        return "harbour", {next(iter(helper["parameters"]["properties"])): "Which pier?"}
    answer = {"time": "07:00" if FERRY in said else "06:30", "pier": 2}
    if "final_answer" in tools:
        return "final_answer", {"answer": answer}
    ending = {"final_result", "Departure"} & {*tools}
    return (ending.pop(), answer) if ending else json.dumps(answer)


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, reply = 503, {"error": {"message": "The service is overloaded."}}
        if TRAM not in str(body):
            said = next_message(body)
            message = {"role": "assistant", "content": said}
            if isinstance(said, tuple):
                function = {"name": said[0], "arguments": json.dumps(said[1])}
                call = {"id": f"call_{billed['calls']}", "type": "function", "function": function}
                message = {"role": "assistant", "content": None, "tool_calls": [call]}
            counts = len(str(body["messages"])) // 4, len(str(message)) // 4
            for name, count in zip(billed, (*counts, 1), strict=True):
                billed[name] += count
            usage = {"prompt_tokens": counts[0], "completion_tokens": counts[1], "total_tokens": sum(counts)}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            status, reply = 200, {"id": f"chat-{billed['calls']}", "object": "chat.completion", "created": 1}
            reply |= {"model": body["model"], "choices": [choice], "usage": usage}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass


def langchain_agent(url, callbacks=()):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
    from langchain.agents.structured_output import ToolStrategy
    from langchain_core.messages import ToolMessage
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    big, small = (
        ChatOpenAI(model=name, base_url=url, api_key="x", max_retries=0) for name in ("big", "small")
    )
    helper = create_agent(small, name="harbour_master")

    def harbour(ask: str) -> str:
        """Ask the harbour master."""
        return helper.invoke({"messages": [("user", ask)]})["messages"][-1].text

    @wrap_tool_call
    def tell_errors(request, handler):
        try:
            return handler(request)
        except ValueError as error:
            return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")

    approval = HumanInTheLoopMiddleware({"harbour": {"allowed_decisions": ["approve"]}})
    plain, asking = (
        create_agent(
            big,
            [timetable, harbour],
            system_prompt=POLICY,
            response_format=ToolStrategy(Departure),
            middleware=[tell_errors, *more],
            checkpointer=InMemorySaver(),
            name="desk",
        )
        for more in ([], [approval])
    )

    def ask(question):
        """The question about the bus waits for a person's approval, and so takes two traces."""
        config = {"configurable": {"thread_id": question[-6:-1].strip()}, "callbacks": list(callbacks)}
        agent = asking if question == BUS else plain
        if "__interrupt__" in agent.invoke({"messages": [("user", question)]}, config):
            agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)

    return ask


def langgraph(url):
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()
    return langchain_agent(url)


def langgraph_twice(url):
    """The client is instrumented too, so every model call is recorded twice."""
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()
    return langgraph(url)


def langsmith(url):
    from langchain_core.tracers.langchain import LangChainTracer

    class Client:
        """Keeps what LangSmith would be sent."""

        otel_exporter = None

        def create_run(self, **run):
            runs.setdefault(str(run["id"]), {}).update(run)

        def update_run(self, run_id, **run):
            runs[str(run_id)].update({name: value for name, value in run.items() if value is not None})

    return langchain_agent(url, [LangChainTracer(client=Client())])


def pydantic_ai(url):
    from openai import AsyncOpenAI
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()
    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=url, api_key="x", max_retries=0))
    helper = Agent(OpenAIChatModel("small", provider=provider), name="harbour_master")
    desk = Agent(
        OpenAIChatModel("big", provider=provider), name="desk", instructions=POLICY, output_type=Departure
    )

    @desk.tool_plain
    def timetable(line: str) -> str:
        raise ModelRetry("The timetable is offline.")

    @desk.tool_plain
    async def harbour(ask: str) -> str:
        return (await helper.run(ask)).output

    return desk.run_sync


def openai_agents(url):
    from openai import AsyncOpenAI
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool  # noqa: TID251

    # This replaces the SDK's own exporter, so nothing is sent to OpenAI.
    OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
    client = AsyncOpenAI(base_url=url, api_key="x", max_retries=0)
    helper = Agent("harbour_master", model=OpenAIChatCompletionsModel("small", client))
    tools = [function_tool(timetable, failure_error_function=lambda _, error: str(error))]
    tools.append(helper.as_tool("harbour", "Ask the harbour master."))
    model = OpenAIChatCompletionsModel("big", client)
    desk = Agent("desk", instructions=POLICY, model=model, tools=tools, output_type=Departure)
    return lambda question: Runner.run_sync(desk, question)


def smolagents(url):
    from openinference.instrumentation.smolagents import SmolagentsInstrumentor
    from smolagents import OpenAIModel, ToolCallingAgent, tool

    SmolagentsInstrumentor().instrument()

    def agent(model, tools, **more):
        client = OpenAIModel(model, api_base=url, api_key="x", client_kwargs={"max_retries": 0}, retry=False)
        made = ToolCallingAgent(tools, client, verbosity_level=-1, **more)
        # Its own prompt would be most of the file.
        made.prompt_templates["system_prompt"] = POLICY
        return made

    helper = agent("small", [], name="harbour", description="The harbour master.")
    return agent("big", [tool(timetable)], name="desk", managed_agents=[helper]).run


def as_otlp(span):
    """OTLP's JSON has ids in hex, where protobuf's has base64."""
    request = MessageToDict(encode_spans([span]))
    (written,) = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    for key in {"traceId", "spanId", "parentSpanId"} & written.keys():
        written[key] = b64decode(written[key]).hex()
    return request


def as_run(run):
    from langsmith._internal._serde import dumps_json

    run["extra"].pop("runtime", None)
    return json.loads(
        dumps_json({name: run[name] for name in run.keys() - {"serialized", "events"} if run[name]})
    )


AGENTS = {
    each.__name__: each
    for each in (langgraph, langgraph_twice, langsmith, pydantic_ai, openai_agents, smolagents)
}
runs = {}

if __name__ == "__main__":
    name = sys.argv[1]
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "helpdesk"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    ask = AGENTS[name](f"http://127.0.0.1:{server.server_port}/v1")
    counted = {}
    for question in (FERRY,) if name == "langgraph_twice" else (FERRY, BUS, TRAM):
        before = dict(billed)
        with suppress(Exception if question == TRAM else ()):
            ask(question)
        counted[question] = {key: billed[key] - before[key] for key in billed}
    records = [*map(as_otlp, exporter.get_finished_spans()), *map(as_run, runs.values())]
    text = "".join(json.dumps(record, separators=(",", ":"), sort_keys=True) + "\n" for record in records)
    folder = Path(__file__).parent / "recorded"
    # Tracebacks name this machine's folders.
    (folder / f"{name}.jsonl").write_text(re.sub(r'(?<=File \\")[^"]*/', "", text))
    (folder / f"{name}.billed.json").write_text(json.dumps(counted, indent=2) + "\n")
