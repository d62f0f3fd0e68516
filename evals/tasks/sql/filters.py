"""What a query filters by. Two queries that find nothing can be told apart only by this."""

import re

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|"[^"]*"|`[^`]*`|\[[^\]]*]"""
    # Numbers that only shape a result, as in LIMIT 5, ORDER BY 1 or coalesce(sum(x), 0).
    r"|\b(?:limit|select|by|count\s*\()\s*\d+\b|\)\s*,\s*[\d.]+\s*(?=\))"
    r"|('[^']*'|(?<![\w.])-?\d*\.?\d+)|([<>!]=|<>|\w+|\S)",
    re.IGNORECASE | re.DOTALL,
)
# Each comparison, and the same with its sides swapped.
_SWAPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "!=": "!="}
_LOGIC = {"or", "not", "null", "exists", "except", "intersect", "left", "having"}


def filters(sql: str) -> set[tuple[str, str | float | None]]:
    """Each constant with the comparison that it is in, and each other comparison or word of logic."""
    tokens = [("", ""), *filter(any, _TOKEN.findall(sql)), ("", "")]
    tokens = [(constant, word.lower().replace("<>", "!=")) for constant, word in tokens]
    found: set[tuple[str, str | float | None]] = set()
    for (left, before), (constant, word), (right, after) in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if constant:
            comparison = before if before in _SWAPPED else _SWAPPED.get(after, "=")
            found.add((comparison, constant.strip("'%") if constant[0] == "'" else float(constant)))
        elif word in _LOGIC or (word in _SWAPPED and not left and not right):
            found.add((word, None))
    return found
