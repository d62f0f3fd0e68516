"""What can stand as a name in a list or a heading."""

import unicodedata

# Control characters, halves of a pair, and line and paragraph breaks. Joiners are part of Persian and of emoji.
_BREAKING = {"Cc", "Cs", "Zl", "Zp"}
# These would reorder the text that follows the name.
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "LRI", "RLI", "FSI"}


def is_name(text: str, longest: int) -> bool:
    categories = set(map(unicodedata.category, text))
    visible = any(category[0] in "LNPS" for category in categories)
    reorders = not _REORDERING.isdisjoint(map(unicodedata.bidirectional, text))
    return len(text) <= longest and visible and not reorders and not categories & _BREAKING
