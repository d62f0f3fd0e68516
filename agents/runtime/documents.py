"""Documents that a user's agent found by its own means, as passages named after the suite's documents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from bakeoff.agents.runtime.events import Event, Passage, Retrieved, WroteFrom

_TEXTS = ("page_content", "text", "content")
_SOURCES = ("source", "file_name", "filename", "file_path", "path", "url", "name", "id")
# How much of a passage is looked for in the suite's documents.
_OPENING = 200


def passages_of(documents: Iterable[Any]) -> tuple[Passage, ...]:
    """Read documents as passages. Each is text, or a dict or object with its text and perhaps its source."""
    return tuple(map(_passage, documents))


def _passage(document: Any) -> Passage:
    if isinstance(document, str):
        return Passage("", document)
    source = _first(_field(document, "metadata"), _SOURCES) or _first(document, _SOURCES)
    return Passage(source, _first(document, _TEXTS))


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _first(holder: Any, names: Iterable[str]) -> str:
    return next((str(found) for name in names if (found := _field(holder, name))), "")


@dataclass(frozen=True)
class SourceNames:
    """Renames passages after the suite's documents. A user's index may know one by a path, an id or nothing."""

    corpus: Mapping[str, str]

    def named(self, event: Event) -> Event:
        if not isinstance(event, Retrieved | WroteFrom):
            return event
        return replace(event, passages=tuple(map(self._named, event.passages)))

    def _named(self, passage: Passage) -> Passage:
        if not passage.source and passage.text in self.corpus:
            return Passage(passage.text, self.corpus[passage.text])
        if passage.source in self.corpus:
            return replace(passage, text=passage.text or self.corpus[passage.source])
        parts = PurePosixPath(passage.source.replace("\\", "/")).parts
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        name = next((ending for ending in endings if ending in self.corpus), "")
        opening = " ".join(passage.text.split())[:_OPENING]
        if not name and opening:
            holders = [name for name, text in self._spaced.items() if opening in text]
            name = holders[0] if len(holders) == 1 else ""
        if not name:
            # Two passages with no source are still two places in the ranking.
            return Passage(passage.source or f'"{opening[:30]}…"', passage.text)
        return Passage(name, passage.text or self.corpus[name])

    @cached_property
    def _spaced(self) -> dict[str, str]:
        return {name: " ".join(text.split()) for name, text in self.corpus.items()}
