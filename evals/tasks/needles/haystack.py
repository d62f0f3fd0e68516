"""The long text of a case, put together when it is needed."""

from collections.abc import Mapping

from bakeoff.agents.tools.rag.passages import CHARACTERS_A_TOKEN
from bakeoff.evals.records.suite import Case
from bakeoff.evals.tasks.needles.recipe import needles_of

SOURCE = "the text"
# How far a needle may move to lie between two sentences, as a share of the text.
LEEWAY = 0.05


def trimmed(documents: Mapping[str, str], characters: int) -> dict[str, str]:
    """The first documents, up to this size."""
    kept = {}
    for name in sorted(documents):
        if characters > 0 and documents[name].strip():
            kept[name] = documents[name][:characters]
            characters -= len(kept[name])
    return kept


def haystack(filler: Mapping[str, str], case: Case) -> str:
    """Cut filler to the case's length, and put each needle between two sentences at its depth."""
    needles = needles_of(case)
    size: int = case.details["length"] * CHARACTERS_A_TOKEN - sum(
        len(needle.sentence) + 1 for needle in needles
    )
    whole = "".join(f"{filler[name].strip()}\n\n" for name in sorted(filler))
    leeway = int(size * LEEWAY)
    start = _break_near(whole, int(case.details["start"] * len(whole)), leeway)
    # Filler that is too short goes round again.
    text = (whole[start : start + size] + whole * (size // len(whole)) + whole[:size])[:size]
    text = text[: _break_near(text, size - 1, leeway)].rstrip() + " "
    # All are placed before any goes in, so that none can land inside another.
    places = [
        _break_near(text, size * needle.depth // 100, leeway) if needle.depth < 100 else len(text)
        for needle in needles
    ]
    for needle, place in zip(reversed(needles), sorted(places, reverse=True), strict=True):
        text = f"{text[:place]}{needle.sentence} {text[place:]}"
    return text.strip()


def _break_near(text: str, place: int, leeway: int) -> int:
    """The start of the sentence that this place is in or, failing that, of the word."""
    for ends in ((". ", "\n", "。"), (" ",)):
        found = [at + len(end) for end in ends if (at := text.rfind(end, max(0, place - leeway), place)) >= 0]
        if found:
            return max(found)
    return place
