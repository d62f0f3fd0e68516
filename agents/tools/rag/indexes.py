"""Two ways to rank texts against a query: Chroma by meaning, and BM25 by words."""

import asyncio
import shutil
import unicodedata
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import regex
from filelock import AsyncFileLock

from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.progress import Progress
from bakeoff.agents.tools.rag.embedders import Embed, open_embedder

# A text's position in the index, and its score; best first.
Hits = dict[int, float]

EMBED_BATCH = 16
WRITE_BATCH = 512
# Chroma's default is L2 distance.
_SEARCH: Any = {"hnsw": {"space": "cosine", "ef_search": 200}}
# Scripts that put no spaces between words, and Korean, which joins particles to them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Yi}\p{Tibetan}\p{Line_Break=Complex_Context}"
_RUN = regex.compile(rf"[[{_UNSPACED}]&&\w]+", regex.V1)
# Unlike the standard library's, this \w takes in the vowel signs of Indian scripts.
_WORD = regex.compile(rf"[[\w\p{{N}}]--[{_UNSPACED}]]{{2,}}", regex.V1)


class WordIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        import bm25s
        import Stemmer

        self._stemmer = Stemmer.Stemmer("english")
        self._stopwords = frozenset(bm25s.stopwords.STOPWORDS_EN)
        self._index = bm25s.BM25()
        words = [self._words(text) for text in texts]
        self._empty = not any(words)
        if not self._empty:
            self._index.index(words, show_progress=False)

    def _words(self, text: str) -> list[str]:
        text = unicodedata.normalize("NFKC", text).lower()
        words = list(self._stemmer.stemWords([w for w in _WORD.findall(text) if w not in self._stopwords]))
        # With no dictionary to find words by, each character and each pair of neighbours stands for one.
        for run in _RUN.findall(text):
            characters = regex.findall(r"\X", run)
            words += characters + [first + second for first, second in pairwise(characters)]
        return words

    def search(self, query: str, depth: int) -> Hits:
        words = self._words(query)
        if self._empty or not words:
            return {}
        scores = self._index.get_scores(words)
        best = (-scores).argsort(kind="stable")[:depth]
        return {int(position): float(scores[position]) for position in best if scores[position] > 0}


class DenseIndex:
    """Ranks texts by meaning. It is named by a hash of its texts and embedder, so it can never be stale."""

    def __init__(self, collection: Any, embed: Embed) -> None:
        self._collection = collection
        self._embed = embed

    @classmethod
    async def open(cls, texts: Sequence[str], embedder: str, resources: Resources) -> "DenseIndex":
        embed = await open_embedder(embedder, resources)
        # Two servers can give one name to different embedders.
        server = "" if embedder == "local" else resources.address_of(embedder)
        folder = resources.shared.home / "indexes" / fingerprint(texts, embedder, server)

        async def load() -> Any:
            folder.parent.mkdir(parents=True, exist_ok=True)
            # Held while opening too, since Chroma's first opens race.
            async with AsyncFileLock(f"{folder}.lock"):
                if not (folder / "chroma.sqlite3").is_file():
                    shutil.rmtree(folder, ignore_errors=True)
                    await _build(folder, texts, embed, resources.progress)
                return await asyncio.to_thread(lambda: _client(folder).get_collection("chunks", None))

        return cls(await resources.shared.once(folder, load), embed)

    async def search(self, query: str, depth: int) -> Hits:
        vector = await self._embed([query])
        found = await asyncio.to_thread(
            self._collection.query, vector, n_results=depth, include=["distances"]
        )
        return {
            int(id): 1 - distance for id, distance in zip(found["ids"][0], found["distances"][0], strict=True)
        }


def _client(folder: Path) -> Any:
    import chromadb
    from chromadb.config import Settings

    return chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False))


async def _build(folder: Path, texts: Sequence[str], embed: Embed, progress: Progress) -> None:
    """Build aside and then rename, so that an interrupted build leaves no index."""
    aside = folder.with_suffix(".building")
    shutil.rmtree(aside, ignore_errors=True)
    client = await asyncio.to_thread(_client, aside)
    try:
        with closing(client):
            collection = client.create_collection("chunks", configuration=_SEARCH, embedding_function=None)
            # A batch is padded to its longest text, so like lengths go together.
            order = sorted(range(len(texts)), key=lambda position: len(texts[position]))
            for start in range(0, len(order), WRITE_BATCH):
                batch = order[start : start + WRITE_BATCH]
                vectors = list[Any]()
                for done in range(0, len(batch), EMBED_BATCH):
                    progress(f"Indexing {len(texts):,} chunks", (start + done) / len(texts))
                    some = [texts[position] for position in batch[done : done + EMBED_BATCH]]
                    vectors.extend(await embed(some))
                await asyncio.to_thread(collection.add, list(map(str, batch)), vectors)
        aside.rename(folder)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
