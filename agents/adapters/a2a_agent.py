"""An agent that speaks A2A, through its SDK, which is an extra."""

import asyncio
import json
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, new_text_message
from a2a.types import AgentCard, GetTaskRequest, Part, Role, SendMessageRequest, Task, TaskState
from a2a.utils.errors import A2AError
from langchain_core.messages import BaseMessage

from bakeoff.agents.adapters.answers import read_reply
from bakeoff.agents.adapters.remote import Remote
from bakeoff.agents.models.endpoint import Service
from bakeoff.agents.runtime.agent import Reply
from bakeoff.agents.runtime.attachments import refuse_files
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ModelUnavailable, ProviderError, TrialEnded

POLL_S = 0.1
_CARD = "/.well-known/agent-card.json"
_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_FAILED = (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_REJECTED, TaskState.TASK_STATE_CANCELED)


@dataclass
class A2aAgent:
    remote: Remote
    answer_key: str
    service: Service
    _card: AgentCard | None = field(default=None, init=False)

    async def reply(self, messages: list[BaseMessage]) -> Reply:
        refuse_files(messages, "Bakeoff does not send files over A2A.")
        # The server keeps the earlier turns under the context that it named.
        remembers = current().scratch.get("a2a", {}).get("context_id")
        question = current().question if remembers else current().asked

        async def send(http: httpx.AsyncClient) -> tuple[Any, float]:
            try:
                began = perf_counter()
                self._card = self._card or await self._read_card(http)
                card_s = perf_counter() - began
                return await self._ask(http, self._card, question), card_s
            except A2AError as error:
                if isinstance(error.__cause__, httpx.HTTPError):
                    raise error.__cause__ from None
                raise ProviderError(
                    f"The agent at {self.remote.url} failed: {error}", retryable=True
                ) from None

        fix = f"Its card must be at {_CARD} under that URL."
        parts, _ = await self.remote.ask(self.service, send, fix, lambda sent: sent[1])
        clean = self.remote.secrets.clean
        text = "\n".join(get_text_parts(parts))
        data = get_data_parts(parts)
        if data and (self.answer_key or not text):
            return read_reply(json.loads(clean(json.dumps(data[-1]))), self.answer_key)
        return Reply(clean(text))

    async def _read_card(self, http: Any) -> AgentCard:
        card = await A2ACardResolver(http, self.remote.url.removesuffix(_CARD)).get_agent_card()
        # Questions and keys go only to the host that the user named, whichever the card gives.
        named = httpx.URL(self.remote.url)
        for interface in card.supported_interfaces:
            if "://" in interface.url:
                interface.url = str(named.copy_with(raw_path=httpx.URL(interface.url).raw_path))
        return card

    async def _ask(self, http: Any, card: AgentCard, question: str) -> list[Any]:
        config = ClientConfig(
            streaming=False, httpx_client=http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"]
        )
        client = await create_client(card, config)
        kept = current().scratch
        request = SendMessageRequest(
            message=new_text_message(question, role=Role.ROLE_USER, **kept.get("a2a", {}))
        )
        response = [each async for each in client.send_message(request)][-1]
        if response.HasField("message"):
            kept["a2a"] = {"context_id": response.message.context_id or None}
            return list(response.message.parts)
        task = response.task
        while task.status.state in _UNDER_WAY:
            await asyncio.sleep(POLL_S)
            task = await client.get_task(GetTaskRequest(id=task.id))
        waits = task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
        kept["a2a"] = {"context_id": task.context_id or None, "task_id": task.id if waits else None}
        return self._parts_of(task)

    def _parts_of(self, task: Task) -> list[Any]:
        said = task.status.message.parts
        if task.status.state == TaskState.TASK_STATE_AUTH_REQUIRED:
            raise ModelUnavailable(f"The agent at {self.remote.url} wants a key. Add @api_key_env=VARIABLE.")
        if task.status.state in _FAILED:
            raise TrialEnded(f"The agent's task failed. {' '.join(get_text_parts(said))}".strip())
        parts: list[Any] = []
        for artifact in task.artifacts:
            # An artifact's text may have been streamed, and then its parts are pieces of one text.
            if text := "".join(get_text_parts(artifact.parts)):
                parts.append(Part(text=text))
            parts += [part for part in artifact.parts if part.HasField("data")]
        return parts or list(said)
