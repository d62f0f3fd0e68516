"""Web search: Tavily when the user chose it, otherwise the suite's own pages."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict
from time import perf_counter
from typing import Any, Protocol

import httpx

from bakeoff.agents.models.failures import ErrorReply
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.agents.tools.rag.retrieval import Retriever

Search = Callable[[str], Awaitable[list[Passage]]]

RESULTS = 3
LONGEST_QUERY = 400


class QueryRefused(ValueError):
    """The query was at fault, so an agent that wrote it is told, and may write another."""


class Memory(Protocol):
    """Where an experiment keeps its searches, so that replicates and resumed runs see the same web."""

    def recall(self, query: str) -> dict[str, Any] | None: ...

    def keep(self, query: str, search: dict[str, Any]) -> None: ...


async def offline_search(pages: Mapping[str, str], resources: Resources) -> Search:
    # Fixed settings: retrieval variants must not change the web.
    return (await Retriever.open(pages, Retrieval(retriever="bm25", k=RESULTS), resources)).search


async def tavily_search(memory: Memory, resources: Resources) -> Search:
    from tavily import AsyncTavilyClient

    # Asked for first: with no key the client would search anyway.
    key = resources.credentials.key("TAVILY_API_KEY")
    url = resources.credentials.get("TAVILY_BASE_URL", "https://api.tavily.com")
    http = httpx.AsyncClient(event_hooks={"response": [_raise_failure]})
    resources.closers.append(http.aclose)
    client = AsyncTavilyClient(key, api_base_url=url, client=http)
    service = resources.service("Tavily", url)

    async def send(query: str) -> dict[str, Any]:
        began = perf_counter()
        try:
            results = (await client.search(query, max_results=RESULTS))["results"]
        except ErrorReply as reply:
            # The rest of the request never varies, so a refusal that names the query is the agent's.
            if reply.status not in (400, 422) or "query" not in reply.said.lower():
                raise
            refusal = resources.credentials.clean(reply.said)[:LONGEST_QUERY]
            return {"passages": [], "seconds": perf_counter() - began, "refusal": refusal}
        passages = [Passage(str(hit["url"]), resources.credentials.clean(hit["content"])) for hit in results]
        return {"passages": list(map(asdict, passages)), "seconds": perf_counter() - began}

    async def fetch(query: str) -> dict[str, Any]:
        if (found := memory.recall(query)) is None:
            memory.keep(query, found := await service.call(lambda: send(query)))
        return found

    async def search(query: str) -> list[Passage]:
        query = " ".join(query.split())[:LONGEST_QUERY]
        # Every trial is charged what the search took, or whichever cell asked first would look slowest.
        with current().clock.request() as request:
            found = await resources.once(("search", query), lambda: fetch(query))
            await asyncio.sleep(max(0.0, found["seconds"] - (perf_counter() - request.asked)))
            request.served = max(request.asked, perf_counter() - found["seconds"])
        if "refusal" in found:
            raise QueryRefused(f"The search service refused this query: {found['refusal']}")
        return [Passage(**passage) for passage in found["passages"]]

    return search


async def _raise_failure(response: httpx.Response) -> None:
    """Raise for a failed response, since Tavily's own exceptions drop the status and Retry-After."""
    if response.is_error:
        await response.aread()
        raise ErrorReply(response.status_code, response.text, response.headers)
