"""Tell a reply's own words from passages that it pasted. Pasting commits to nothing, so it earns nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np
from numpy.typing import NDArray

from bakeoff.evals.scoring.rule_based.normalising import UNSPACED

PASTED = "The reply is mostly pasted passages, so only its own words count."

# A sentence is copied if this share of its words stand in runs of this many that a source also has.
_COPIED = 0.85
_RUN = 5
# Text with no full stops, such as a table in JSON, counts as a sentence for each this many words.
_LONGEST_SENTENCE = 50
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_SENTENCE = re.compile(r".+?(?:[.!?][\"'”’)*]*(?:\s+|$)|[。\uff01\uff1f]|\n|$)", re.DOTALL)
# What stands around pasted passages: citations, addresses and file names, which may spell an answer.
_LABEL = re.compile(
    r"\[[^\[\]\n.]{1,80}\]|https?://\S+|(?<![\w/.-])[\w/.-]+\.(?:md|txt|pdf|html?|docx|csv)\b"
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
# Where one passage ends and the next begins, in a list or object as Python or JSON prints it.
_SEAM = re.compile(r"""["'](?:[,:] |[)}]+, [\w({]*)(?:\w+=)?["']|\b\w+=["']""")


class Sources:
    """Texts that a reply could be copied from, held as the sorted hashes of their runs of words."""

    def __init__(self, texts: Iterable[str]) -> None:
        runs = chain.from_iterable(_runs(_words(_as_lines(text))) for text in texts)
        self._hashes = np.sort(np.fromiter(runs, np.int64))

    def hold(self, runs: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.searchsorted(self._hashes, runs) < np.searchsorted(self._hashes, runs, side="right")


def own_words(reply: str, sources: Iterable[Sources], quotes: int) -> str:
    """Cut a reply to its own words, if it is mostly copied and has more than `quotes` copied sentences."""
    parts = [(part, tuple(words)) for part in _SENTENCE.findall(_as_lines(reply)) if (words := _words(part))]
    said = [word for _, words in parts for word in words]
    if len(said) < _RUN or _size(words for _, words in parts) <= quotes:
        return reply
    # Runs cross the ends of sentences, so a heading that is too short to tell is known by its neighbours.
    runs = np.fromiter(_runs(said), np.int64)
    found = np.any([each.hold(runs) for each in sources], axis=0)
    covered = np.convolve(found, np.ones(_RUN)) > 0
    bounds = pairwise(accumulate((len(words) for _, words in parts), initial=0))
    # A sentence that is repeated was quoted once.
    copied = {tuple(said[start:end]) for start, end in bounds if covered[start:end].mean() >= _COPIED}
    own = {words: part for part, words in parts if words not in copied}
    if _size(copied) <= quotes or sum(map(len, copied)) <= sum(map(len, own)):
        return reply
    return "\n".join(_LABEL.sub("", part).strip() for part in own.values())


def _size(sentences: Iterable[Sequence[str]]) -> int:
    return sum(1 + len(words) // _LONGEST_SENTENCE for words in sentences)


def _runs(words: Sequence[str]) -> Iterator[int]:
    return map(hash, zip(*(words[start:] for start in range(_RUN)), strict=False))


def _words(text: str) -> list[str]:
    return _WORD.findall(_LABEL.sub(" ", text).casefold())


def _as_lines(text: str) -> str:
    """Put each passage on a line of its own, where they were pasted as JSON or as Python prints a list."""
    return _SEAM.sub("\n", _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text))
