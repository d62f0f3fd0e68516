"""A tool's result that would flood the context is indexed for the trial, and searched instead."""

import asyncio
from dataclasses import dataclass
from typing import Any

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.tools.catalogue.definitions import SEARCH_RESULT, Definition
from bakeoff.agents.tools.rag.indexes import WordIndex
from bakeoff.agents.tools.rag.passages import Retrieval, numbered, split

SHOWN = 3
MAX_CHARS = 5_000_000


@dataclass(frozen=True)
class _Indexed:
    passages: list[Passage]
    words: WordIndex

    @classmethod
    def of(cls, text: str, limit: int) -> "_Indexed":
        size = limit // (SHOWN + 2)
        passages = split({"": text}, Retrieval(chunk_size=size, chunk_overlap=size // 10))
        return cls(passages, WordIndex([passage.text for passage in passages]))

    def search(self, query: str) -> str:
        return numbered([self.passages[position] for position in self.words.search(query, SHOWN)])


async def fitted(result: str, limit: int) -> str:
    """The result itself or, beyond `limit` characters, its size and its best passages for the request."""
    if len(result) <= limit:
        return result
    if len(result) > MAX_CHARS:
        raise ValueError(
            f"The result has {len(result):,} characters; the limit is {MAX_CHARS:,}. Ask for less."
        )
    indexed = await asyncio.to_thread(_Indexed.of, result, limit)
    _kept().append(indexed)
    return (
        f"The result has {len(result):,} characters, too many to show. Call {SEARCH_RESULT} with "
        f"result={len(_kept())} to search it. Best matches for the request:\n{indexed.search(current().asked)}"
    )


def _kept() -> list[_Indexed]:
    results: list[_Indexed] = current().scratch.setdefault("oversized", [])
    return results


async def _search(arguments: dict[str, Any]) -> str:
    by_number = {str(number): indexed for number, indexed in enumerate(_kept(), 1)}
    indexed = by_number.get(str(arguments.get("result")))
    query = arguments.get("query")
    if not indexed or not isinstance(query, str):
        raise ValueError("Give a query, and the number of a result that was too long to show.")
    return indexed.search(query)


SEARCH = Definition(
    SEARCH_RESULT,
    "Search a result that was too long to show.",
    {
        "type": "object",
        "properties": {"result": {"type": "integer"}, "query": {"type": "string"}},
        "required": ["result", "query"],
    },
    run=_search,
)
