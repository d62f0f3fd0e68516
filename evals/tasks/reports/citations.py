"""Read a report's Markdown as sentences, each with the sources that it cites."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from bakeoff.evals.scoring.groundedness import sentences

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_BRACKETED = re.compile(r"\[\s*([^\[\]\s][^\[\]\n]{0,500})\]")
# Some models cite in these, whatever they are told.
_BRACKETS = str.maketrans("【】", "[]")
# A citation stands in the text as its number, so that the full stop in a file's name ends no sentence.
_MARK = re.compile(r" ?【(\d+)】")
_HEADING = re.compile(r"#+ |\*\*[^*.]*\*\*:?$")
_LIST_TITLE = re.compile(r"[#*\s]*(?:sources?|references?|citations?|bibliography)[*\s]*(?::[*\s]*|$)", re.I)
_ENTRY = re.compile(r"\[\^?(\d+)\]:?\s+(?=[^\s\[])|(\d+)\. |")
_NUMBERS = re.compile(r"(?:\^|source )?\d{1,2}(?:[,;] ?\d{1,2})*", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://[^\s,;]+|(?<![\w/.-])[\w/.-]*\w\.[A-Za-z]{2,4}\b")
# Around a source's name: "Source 1: ferry.md#page=2", "ferry.md, p. 2".
_LOCATOR = re.compile(
    r"^(?:source|doc(?:ument)?) ?\d*: *|#.*|:\d.*|\(?(?:\b(?:pp?|para|sec)\.|\b(?:page|line|section)s? |§) ?\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sentence:
    # Without its citations. Empty for sources that are only listed.
    text: str
    # Each is one of the known sources, or else stands as it was written.
    cites: tuple[str, ...]

    @property
    def is_heading(self) -> bool:
        return bool(_HEADING.match(self.text))


def read_report(report: str, known: Collection[str] = ()) -> list[Sentence]:
    """Split a report into sentences. Citations on a line of their own belong to the sentence before them.

    A sentence that is repeated counts once, so that a model in a loop cannot raise its shares.
    """
    reader = _Reader(known)
    body = reader.without_source_lists(list(reader.lines(report.translate(_BRACKETS))))
    found: list[Sentence] = []
    for sentence in sentences("\n".join(_BRACKETED.sub(reader.bracketed, line) for line in body)):
        cites = reader.cited_in(sentence)
        text = _MARK.sub("", sentence).strip()
        if found and not re.search(r"\w", text):
            before = found.pop()
            text = before.text
            cites = [*before.cites, *cites]
        found.append(Sentence(text, tuple(dict.fromkeys(cites))))
    cited = {name for sentence in found for name in sentence.cites}
    only_listed = tuple(name for name in dict.fromkeys(reader.listed) if name not in cited)
    return list(dict.fromkeys(found)) + ([Sentence("", only_listed)] if only_listed else [])


@dataclass
class _Reader:
    known: Collection[str]
    citations: list[list[str]] = field(default_factory=list)
    # What a list of sources names, and what each of its numbers stands for.
    listed: list[str] = field(default_factory=list)
    numbered: dict[str, list[str]] = field(default_factory=dict)

    def lines(self, markdown: str) -> Iterator[str]:
        """The text, with links as citations, and only the marks of headings and numbered items kept."""
        lead = ""
        for token in _parser().parse(markdown):
            if token.type == "heading_open":
                lead = "# "
            elif token.type == "list_item_open" and token.info:
                lead = f"{token.info}. "
            elif token.type == "fence":
                yield from token.content.splitlines()
            elif token.type == "inline":
                yield from (lead + self._inline(token.children or [])).splitlines()
                lead = ""

    def _inline(self, tokens: list["Token"]) -> str:
        parts: list[str] = []
        opened = 0
        for token in tokens:
            if token.type == "link_open":
                opened = len(parts)
                parts.append(unquote(str(token.attrs["href"])))
            elif token.type == "link_close":
                parts[opened:] = [self._link(parts[opened], "".join(parts[opened + 1 :]))]
            else:
                parts.append("\n" if token.type.endswith("break") else token.content)
        return "".join(parts)

    def _link(self, address: str, label: str) -> str:
        if source := self._source(label):
            return self._mark([source])
        # The label may be the very fact: [140 passengers](ferry.md).
        is_footnote = _NUMBERS.fullmatch(label) and (not label.isdigit() or int(label) < 10)
        return ("" if is_footnote or _ADDRESS.search(label) else label) + self._mark(self._sources(address))

    def without_source_lists(self, lines: list[str]) -> list[str]:
        """Take out and remember lists of sources: those under a title such as "Sources", or like "[1] ferry.md"."""
        body = []
        under_title = False
        for line in lines:
            title = _LIST_TITLE.match(line)
            entry = _ENTRY.match(line)
            assert entry
            rest = line[(title or entry).end() :]
            under_title = not rest if title else under_title and not _HEADING.match(line)
            names = self.cited_in(rest) or self._named_in(rest)
            if not under_title and not ((title or entry[1]) and names):
                body.append(line)
                continue
            if number := entry[1] or entry[2]:
                names = self.numbered[number] = names or [rest]
            self.listed += names
        return body

    def _named_in(self, entry: str) -> list[str]:
        parts = [part.strip(" *") for part in re.split(r"[][,;]", entry[:500])]
        known = [name for part in parts if (name := self._source(part))]
        return known or [self._source(address) or address for address in _ADDRESS.findall(entry)]

    def bracketed(self, found: re.Match[str]) -> str:
        """Replace a citation in brackets with its mark. Other brackets, as in seats[0] and [1.3-1.7], are text."""
        inside = found[1].strip()
        attached = found.string[found.start() - 1 : found.start()].isalnum()
        if _NUMBERS.fullmatch(inside) and not self._source(inside):
            numbers = re.findall(r"\d+", inside)
            cites = all(n in self.numbered or (not attached and 0 < int(n) < 30) for n in numbers)
            names = [name for number in numbers for name in self.numbered.get(number, [number])]
        else:
            names = self._sources(inside)
            closes = re.match(r"\s*(?:[.,;:!?\[]|$)", found.string[found.end() : found.end() + 9])
            invented = closes and not attached and re.search(r"[^\W\d_]{4}", inside)
            cites = any(name in self.known or _ADDRESS.search(name) for name in names) or bool(invented)
        return self._mark(names) if cites else found[0]

    def cited_in(self, text: str) -> list[str]:
        return [name for number in _MARK.findall(text) for name in self.citations[int(number)]]

    def _mark(self, names: list[str]) -> str:
        self.citations.append(names)
        return f"【{len(self.citations) - 1}】"

    def _sources(self, written: str) -> list[str]:
        if written in self.known:
            return [written]
        parts = (part.strip() for part in re.split("[,;]", written))
        return [self._source(part) or name for part in parts if (name := _LOCATOR.sub("", part).strip())]

    def _source(self, written: str) -> str | None:
        """The one known source that this names. Its folder, extension and letter case may be left out."""
        if written in self.known:
            return written
        typed = {written.casefold(), _LOCATOR.sub("", written).strip(" ,").removeprefix("./").casefold()}
        fitting = [
            name
            for name in self.known
            if typed
            & {each.casefold() for each in (name, PurePosixPath(name).name, PurePosixPath(name).stem)}
        ]
        return fitting[0] if len(fitting) == 1 else None


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["code", "emphasis", "autolink", "entity"])
