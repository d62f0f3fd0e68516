"""Small things done to text: count in words, shorten, check a name, and read name=value."""

import unicodedata

from bakeoff.agents.runtime.errors import InputError

# Control characters, halves of a pair, and line and paragraph breaks. Joiners are part of Persian and of emoji.
_BREAKING = {"Cc", "Cs", "Zl", "Zp"}
# These would reorder the text that follows the name.
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "LRI", "RLI", "FSI"}


def is_name(text: str, longest: int) -> bool:
    """Whether the text can be shown as a name in a list or a heading."""
    categories = set(map(unicodedata.category, text))
    visible = any(category[0] in "LNPS" for category in categories)
    reorders = not _REORDERING.isdisjoint(map(unicodedata.bidirectional, text))
    return len(text) <= longest and visible and not reorders and not categories & _BREAKING


def counted(number: int, thing: str) -> str:
    """A number with its noun, as in "1 trial" or "2,000 trials"."""
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def excerpt(text: str, longest: int) -> str:
    """The text on one line, cut short if it is too long."""
    line = " ".join(text.split())
    return line if len(line) <= longest else f"{line[:longest]}…"


def pairs(texts: list[str]) -> dict[str, str]:
    """Read texts of the form name=value."""
    split = [text.partition("=") for text in texts]
    if wrong := next((name for name, equals, _ in split if not equals), None):
        raise InputError(f"'{wrong}' must be written name=value.")
    return {name.strip(): value.strip() for name, _, value in split if name}
