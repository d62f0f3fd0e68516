"""Read a report as sentences, each with the sources that it cites in square brackets."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from bakeoff.evals.scoring.groundedness import sentences

# With the address that follows, if it is written as a Markdown link.
_CITATION = re.compile(r"\[\s*([^\[\]\s][^\[\]\n]{0,500})\](?:\([^()\s]{0,500}\))?")
# Some models cite in these, whatever they are told.
_BRACKETS = str.maketrans("【】", "[]")
_NUMBERED = re.compile(r" ?\[(\d+)\]")
_HEADING = re.compile(r"#+ |\*\*[^*.]*\*\*:?$")


@dataclass(frozen=True)
class Sentence:
    # Without its citations.
    text: str
    # Each is one of the known sources, or else stands as it was written.
    cites: tuple[str, ...]

    @property
    def is_heading(self) -> bool:
        return bool(_HEADING.match(self.text))


def read_report(report: str, known: Collection[str] = ()) -> list[Sentence]:
    """Citations on a line of their own belong to the sentence before them.

    A sentence that is repeated counts once, so that a model in a loop cannot raise its shares.
    """
    written: list[str] = []

    def numbered(citation: re.Match[str]) -> str:
        written.append(citation[1].strip())
        return f"[{len(written) - 1}]"

    found: list[Sentence] = []
    # As numbers, so that the full stop in a file's name ends no sentence.
    for sentence in sentences(_CITATION.sub(numbered, report.translate(_BRACKETS))):
        inside = [written[int(n)] for n in _NUMBERED.findall(sentence) if int(n) < len(written)]
        cites = [name for text in inside for name in _sources(text, known)]
        text = _NUMBERED.sub("", sentence).strip()
        if found and not re.search(r"\w", text):
            before = found.pop()
            text = before.text
            cites = [*before.cites, *cites]
        found.append(Sentence(text, tuple(dict.fromkeys(cites))))
    return list(dict.fromkeys(found))


def _sources(written: str, known: Collection[str]) -> list[str]:
    if whole := _source(written, known):
        return [whole]
    parts = filter(None, map(str.strip, re.split("[,;]", written)))
    return [_source(part, known) or part for part in parts]


def _source(written: str, known: Collection[str]) -> str | None:
    """Its folder, its extension and its letter case may be left out, where only one source then fits."""
    if written in known:
        return written
    typed = written.casefold().removeprefix("source:").strip()
    fitting = [
        name
        for name in known
        if typed in map(str.casefold, (name, PurePosixPath(name).name, PurePosixPath(name).stem))
    ]
    return fitting[0] if len(fitting) == 1 else None
