"""Find the passages for a query, by whichever settings were chosen."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.rag.contextual import add_context
from bakeoff.agents.tools.rag.indexes import DenseIndex, Hits, WordIndex
from bakeoff.agents.tools.rag.passages import Retrieval, split
from bakeoff.agents.tools.rag.reranking import Rerank, open_reranker

CANDIDATES = 50
RERANKED = 20


class Index(Protocol):
    """What the tools need of a retriever."""

    @property
    def settings(self) -> Retrieval: ...

    async def search(self, query: str) -> list[Passage]: ...


@dataclass(frozen=True)
class Retriever:
    settings: Retrieval
    documents: Mapping[str, str]
    chunks: list[Passage]
    dense: DenseIndex | None
    words: WordIndex | None
    rerank: Rerank | None

    @classmethod
    async def open(
        cls, documents: Mapping[str, str], settings: Retrieval, resources: Resources
    ) -> "Retriever":
        chunks = await asyncio.to_thread(split, documents, settings)
        if settings.context_model:
            chunks = await add_context(chunks, documents, settings.context_model, resources)
        texts = [chunk.text for chunk in chunks]
        dense = None
        words = None
        if texts and settings.retriever != "bm25":
            dense = await DenseIndex.open(texts, settings.embedder, resources)
        if settings.retriever != "dense":
            words = await resources.once(fingerprint(texts), lambda: asyncio.to_thread(WordIndex, texts))
        rerank = await open_reranker(settings.reranker, resources) if settings.reranker else None
        return cls(settings, documents, chunks, dense, words, rerank)

    async def search(self, query: str, k: int | None = None) -> list[Passage]:
        k = k or self.settings.k
        one_stage = self.settings.retriever != "hybrid" and not self.rerank and not self.settings.parent
        depth = k if one_stage else max(CANDIDATES, 5 * k)
        rankings = [await self.dense.search(query, depth)] if self.dense else []
        rankings += [self.words.search(query, depth)] if self.words else []
        found = [self.chunks[position] for position in _fuse(rankings)]
        if self.rerank and found:
            head = found[: max(RERANKED, k)]
            scores = await asyncio.to_thread(self.rerank, query, [passage.text for passage in head])
            found[: len(head)] = [head[place] for place in sorted(range(len(head)), key=lambda i: -scores[i])]
        if self.settings.parent:
            found = [Passage(name, self.documents[name]) for name in dict.fromkeys(p.source for p in found)]
        return found[:k]


def _fuse(rankings: list[Hits]) -> list[int]:
    """Add scores scaled to 0-1. Unlike adding ranks, this keeps how far ahead a clear winner is."""
    total: dict[int, float] = {}
    for ranking in filter(None, rankings):
        low = min(ranking.values())
        high = max(ranking.values())
        for position, score in ranking.items():
            total[position] = total.get(position, 0.0) + ((score - low) / (high - low) if high > low else 1.0)
    return sorted(total, key=lambda position: -total[position])
