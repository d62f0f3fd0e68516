"""An agent behind a URL that takes and returns JSON: OpenAI-style chat, or fields of its own."""

import json
from dataclasses import dataclass
from typing import Any

import httpx
from langchain_core.messages import BaseMessage, convert_to_openai_messages

from bakeoff.agents.adapters.answers import read_reply
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.remote import SETTINGS, Remote
from bakeoff.agents.models.endpoint import Service
from bakeoff.agents.models.failures import ErrorReply, NotAReply
from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.attachments import refuse_files
from bakeoff.agents.runtime.context import current

_CHAT = "/chat/completions"


@dataclass(frozen=True)
class JsonRequest:
    remote: Remote
    # A dotted path. One that ends in `messages` gets the conversation, and any other the question.
    question_key: str
    answer_key: str
    body: dict[str, Any]
    # Where the case's data goes. It is sent only if this is given.
    inputs_key: str

    @classmethod
    def to(cls, url: str, options: Options) -> "JsonRequest":
        address, mark, query = url.partition("?")
        if address.rstrip("/").endswith("/v1"):
            address = address.rstrip("/") + _CHAT
        chat = address.rstrip("/").endswith(_CHAT)
        body = {"model": options.text("model", "default")} if chat else {}
        body |= {key: options[option] for key, option in options.under("body").items()}
        question_key = options.text("question_key", "messages" if chat else "question")
        remote = Remote.at(address + mark + query, options)
        request = cls(remote, question_key, options.text("answer_key"), body, options.text("inputs_key"))
        options.refuse_others(
            url, ["model" if chat else "question_key", "answer_key", "inputs_key", "body.NAME", *SETTINGS]
        )
        return request

    @property
    def is_chat(self) -> bool:
        return _CHAT in self.remote.url

    def body_for(self, messages: list[BaseMessage]) -> dict[str, Any]:
        whole = self.question_key.endswith("messages")
        if not whole:
            refuse_files(messages, "Send it the conversation, with @question_key=messages.")
        asked = convert_to_openai_messages(messages) if whole else current().asked
        body: dict[str, Any] = {}
        data = {self.inputs_key: dict(current().inputs)} if self.inputs_key else {}
        for path, value in (data | self.body | {self.question_key: asked}).items():
            *outer, last = path.split(".")
            holder = body
            for key in outer:
                holder = holder.setdefault(key, {})
            holder[last] = value
        return body


@dataclass(frozen=True)
class HttpAgent:
    request: JsonRequest
    service: Service

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        request = self.request
        body = request.body_for(messages)

        async def send(client: httpx.AsyncClient) -> Any:
            response = (await client.post(request.remote.url, json=body)).raise_for_status()
            text = request.remote.secrets.clean(response.text)
            if response.headers.get("content-type", "").startswith("text/plain") and not text.startswith("{"):
                return text
            try:
                returned = json.loads(text)
            except ValueError:
                raise NotAReply("it is not JSON") from None
            if isinstance(returned, dict) and returned.keys() == {"error"}:
                raise ErrorReply(500, text)
            return returned

        other_field = f"It was sent '{request.question_key}': name another field with @question_key=NAME."
        fix = "Name its model with @model=NAME." if request.is_chat else other_field
        return read_reply(await request.remote.ask(self.service, send, fix), request.answer_key)
