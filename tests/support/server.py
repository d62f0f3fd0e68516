"""A scripted model server on loopback that speaks OpenAI's, Fireworks', Ollama's and Tavily's protocols."""

import json
import re
import sys
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bakeoff.agents.models.provider import PROBE
from support import anthropic_protocol, gemini_protocol

MODELS = ["good", "poor", "judge", "no-tools", "gpt-4o", "sees"]


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)

    @property
    def protocol(self):
        """The module for it, unless it is close to OpenAI's."""
        return next((each for each in (anthropic_protocol, gemini_protocol) if each.PATH in self.path), None)

    @property
    def chat(self):
        """The body in OpenAI's terms, so that one script serves every provider."""
        return self.protocol.as_chat(self.path, self.body) if self.protocol else self.body

    @property
    def model(self):
        return self.chat.get("model")

    @property
    def messages(self):
        return self.chat.get("messages") or self.body.get("input") or []

    @property
    def text(self):
        """Every message's text, joined."""
        return "\n".join(str(message.get("content") or "") for message in self.messages)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.chat.get("tools") or []]

    @property
    def results(self):
        """What the tools have returned so far."""
        return [message["content"] for message in self.messages if message.get("role") == "tool"]

    @property
    def schema(self):
        """The JSON schema that the reply is held to, if any."""
        return (
            self.chat.get("format")
            or self.body.get("response_format", {}).get("json_schema", {}).get("schema")
            or self.body.get("text", {}).get("format", {}).get("schema")
        )

    @property
    def fields(self):
        """The fields of the reply that was asked for. A plain yes or no is a score."""
        if self.schema:
            return list(self.schema.get("properties", []))
        return ["score"] if self.text.endswith("Answer Yes or No.") else []


@dataclass
class Reply:
    """A model's turn. `calls` holds (name, arguments); arguments given as text are sent as they are."""

    text: str = ""
    calls: list = field(default_factory=list)
    finish: str = "stop"
    load_s: float = 0
    # Signed thinking, in the protocols that have it.
    thought: str = ""


@dataclass
class Raw:
    status: int
    body: str = '{"error": {"message": "scripted failure"}}'
    headers: dict = field(default_factory=dict)


def call(tool, /, **arguments):
    return Reply(calls=[(tool, arguments)])


class Server:
    """Set `script` to a function from a Request to text, a Reply or a Raw. `search` does the same for Tavily.

    The tiny call that checks a model before a run goes to `probe` instead, and is kept only in `probes`.
    """

    def __init__(self, script):
        self.script, self.delay, self.requests, self.listing = script, 0.0, [], None
        self.search = lambda request: {
            "results": [{"url": "https://web.example/peru", "content": "Lima is in Peru."}]
        }
        self.probe = lambda request: "OK"
        self.probes = []
        self.in_flight = self.most_in_flight = 0
        self.closing, self._lock = threading.Event(), threading.Lock()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def hang(self, request):
        self.closing.wait(30)
        return "too late"

    @property
    def chats(self):
        return [
            request
            for request in self.requests
            if request.protocol or re.search("chat|responses", request.path)
        ]

    def answer(self, request):
        if request.protocol is gemini_protocol and "/v1beta/" not in request.path:
            return Raw(404)
        if request.messages in (PROBE, [{"role": "user", "content": PROBE}]):
            self.probes.append(request)
            return _shaped(request, self.probe(request))
        self.requests.append(request)
        if re.search("/models|/api/tags", request.path) and not request.protocol:
            return self.listing or {
                "data": [{"id": name} for name in MODELS],
                "models": [{"name": name} for name in MODELS],
            }
        if request.path == "/api/show":
            sees = ["vision"] * (request.model == "sees")
            return {"capabilities": ["completion", *sees] + ["tools"] * (request.model != "no-tools")}
        if "embed" in request.path:
            vectors = [_embed(text) for text in request.body["input"]]
            return {
                "embeddings": vectors,
                "data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)],
            }
        if request.path == "/search":
            return self.search(request)
        with self._lock:
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            time.sleep(self.delay)
            reply = self.script(request)
        finally:
            with self._lock:
                self.in_flight -= 1
        return _shaped(request, reply)


def _shaped(request, reply):
    if isinstance(reply, Raw | dict):
        return reply
    shape = _ollama if request.path == "/api/chat" else _responses if "responses" in request.path else _openai
    shape = request.protocol.reply if request.protocol else shape
    return shape(request, Reply(reply) if isinstance(reply, str) else reply)


class _Http(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        # Tests kill clients on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length") or 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.owner.answer(Request(self.path, headers, json.loads(body or "{}")))
        reply = reply if isinstance(reply, Raw) else Raw(200, json.dumps(reply))
        with suppress(ConnectionError):
            self.send_response(reply.status)
            sent = {
                "content-type": "application/json",
                **reply.headers,
                "content-length": len(reply.body.encode()),
            }
            for name, value in sent.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode())

    do_GET = do_POST

    def log_message(self, *args):
        pass


def _embed(text):
    vector = [0.01] * 256
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 256] += 1
    return vector


def _calls(request, reply):
    for number, (name, arguments) in enumerate(reply.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield f"call_{len(request.messages)}_{number}", {"name": name, "arguments": text}


def _openai(request, reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": each} for id, each in _calls(request, reply)
        ]
    return {
        **{"id": "chat", "object": "chat.completion", "created": 0, "model": request.model},
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish}],
        "usage": {
            **{"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
            "prompt_tokens_details": {"cached_tokens": 20},
            "completion_tokens_details": {"reasoning_tokens": 4},
        },
    }


def _responses(request, reply):
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    calls = [
        {"type": "function_call", "id": id, "call_id": id, **each} for id, each in _calls(request, reply)
    ]
    return {
        **{
            "id": f"resp_{request.at}",
            "object": "response",
            "created_at": 0,
            "model": request.model,
            "status": "completed",
        },
        "output": calls or [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}],
        "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
    }


def _ollama(request, reply):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in reply.calls]
    return {
        **{
            "model": request.model,
            "done": True,
            "done_reason": reply.finish,
            "load_duration": int(reply.load_s * 1e9),
        },
        "message": {"role": "assistant", "content": reply.text, **({"tool_calls": calls} if calls else {})},
        **{"prompt_eval_count": 100, "eval_count": 10},
    }
