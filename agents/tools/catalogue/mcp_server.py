"""Tools from an MCP server, through the official adapter. One session serves a whole run."""

import asyncio
import json
import os
import re
import shlex
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

from bakeoff.agents.models.credentials import KEYS, SHORTEST_SECRET
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.tools.catalogue.definitions import Definition, sendable_name

if TYPE_CHECKING:
    from bakeoff.agents.models.resources import Resources

# The client's own errors for a closed connection and an ended session. Servers use -32000 too.
_GONE = ((-32000, "Connection closed"), (32600, "Session terminated"))


class McpServer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    command: str = ""
    args: tuple[str, ...] = ()
    url: str = Field(default="", pattern=r"^(https?://\S+)?$")
    # The name of the variable that holds its token, never the token.
    token_env: str = Field(default="", pattern=r"^([A-Z][A-Z0-9_]*)?$")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if bool(self.command) == bool(self.url) or (self.url and self.args):
            raise ValueError("give either a command, with any args, or a url")
        if "@" in urlsplit(self.url).netloc or urlsplit(self.url).query:
            raise ValueError("the url is stored, so it cannot hold a password or a query. Use token_env")
        if self.token_env in KEYS:
            raise ValueError(f"{self.token_env} is a provider's key. Give the server a token of its own")
        return self

    @property
    def address(self) -> str:
        return self.url or shlex.join([self.command, *self.args])


async def connect(server: McpServer, folder: str, resources: "Resources") -> list[Definition]:
    """Open a session for the run, and list the server's tools. `folder` is where a command starts."""
    if server.token_env in resources.credentials.values:
        raise InputError(f"token_env: {server.token_env} belongs to a model server. Name another variable.")
    return await _Session(server, folder, resources).open()


class _Session:
    def __init__(self, server: McpServer, folder: str, resources: "Resources") -> None:
        self._server = server
        self._folder = folder
        self._resources = resources
        self._token = os.environ.get(server.token_env, "").strip()
        if server.token_env and not re.fullmatch(rf"[!-~]{{{SHORTEST_SECRET},}}", self._token):
            raise ProviderError(
                f"Set the environment variable {server.token_env} to the MCP server's token: "
                f"{SHORTEST_SECRET} or more characters, with no spaces.",
                fatal=True,
            )

    async def open(self) -> list[Definition]:
        listed: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        # A session must be left by the task that entered it, so it has a task of its own.
        self._holder = asyncio.create_task(self._hold(listed))
        self._resources.closers.append(partial(self._close, listed))
        try:
            tools = await self._while_open(listed)
        except Exception as error:
            raise self._failure("cannot be reached", error, fatal=True) from None
        return [
            Definition(
                sendable_name(tool.name),
                self._hidden(tool.description),
                {"properties": {}, **tool.args_schema},
                run=partial(self._call, tool.name),
            )
            for tool in tools
        ]

    async def _hold(self, listed: "asyncio.Future[list[Any]]") -> None:
        from langchain_mcp_adapters.sessions import create_session
        from langchain_mcp_adapters.tools import load_mcp_tools

        async with create_session(self._connection()) as session:
            await session.initialize()
            self._session = session
            listed.set_result(await load_mcp_tools(session))
            await self._closing.wait()

    def _connection(self) -> Any:
        server = self._server
        if server.url:
            headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
            return {"transport": "streamable_http", "url": server.url, "headers": headers}
        # The client adds only PATH, HOME and the like, so no key is inherited.
        env = {server.token_env: self._token} if self._token else {}
        launch = {"command": server.command, "args": list(server.args), "cwd": self._folder}
        return {"transport": "stdio", "env": env, **launch}

    async def _close(self, listed: "asyncio.Future[list[Any]]") -> None:
        self._closing.set()
        if listed.cancelled():
            self._holder.cancel()
        await asyncio.wait([self._holder], timeout=10)
        self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def _while_open(self, work: "asyncio.Future[Any]") -> Any:
        """Await `work` unless the session ends first. The client leaves its callers waiting on a broken connection."""
        timeout = self._resources.settings.request_timeout_s
        try:
            await asyncio.wait([work, self._holder], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
            if self._holder.done():
                raise ConnectionError("the session has ended") from self._holder.exception()
            raise TimeoutError(f"no reply in {timeout:g} s")
        finally:
            work.cancel()

    async def _call(self, name: str, arguments: dict[str, Any]) -> str:
        from anyio import BrokenResourceError, ClosedResourceError
        from mcp import McpError

        try:
            result = await self._while_open(asyncio.ensure_future(self._session.call_tool(name, arguments)))
        except Exception as error:
            gone = isinstance(error, ConnectionError | BrokenResourceError | ClosedResourceError) or (
                isinstance(error, McpError) and (error.error.code, error.error.message) in _GONE
            )
            if not gone and not isinstance(error, TimeoutError):
                raise ValueError(self._hidden(str(error))[:2000]) from None
            raise current().fail(self._failure("failed", error, fatal=gone)) from None
        text = self._hidden(_text_of(result))
        if result.isError:
            raise ValueError(text[:2000] or "The tool failed, and did not say why.")
        return text

    def _failure(self, what: str, error: BaseException, *, fatal: bool) -> ProviderError:
        if isinstance(error, ConnectionError) and error.__cause__:
            error = error.__cause__
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        why = self._hidden(str(error) or type(error).__name__).splitlines()[0]
        return ProviderError(f"The MCP server {self._server.address} {what}: {why}", fatal=fatal)

    def _hidden(self, text: str) -> str:
        return text.replace(self._token, "[key]") if self._token else text


def _text_of(result: Any) -> str:
    parts = [_block_text(block) for block in result.content]
    # A server that sends text as well puts the same facts in it.
    has_text = any(block.type == "text" and block.text.strip() for block in result.content)
    if result.structuredContent is not None and not has_text:
        parts.append(json.dumps(result.structuredContent, ensure_ascii=False))
    return "\n".join(filter(None, parts))


def _block_text(block: Any) -> str:
    if block.type == "resource_link":
        return f"{block.name}: {block.uri} {block.description or ''}".strip()
    if block.type == "resource":
        return str(getattr(block.resource, "text", f"[{block.resource.uri} not shown]"))
    return str(block.text) if block.type == "text" else f"[{block.type} not shown]"
