"""What the words beside a number make of it: its unit, its rate, a bound on it and the way it moved."""

from bakeoff.evals.scoring.rule_based.normalising import Token, Tokens, joined, vocabulary

_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro", "¥": "yen", "₹": "rupee"}
_BELOW = vocabulary(
    "before under less fewer below atmost within until earlier shorter lower smaller younger cheaper"
)
_ABOVE = vocabulary("after over more above atleast since greater later longer higher larger bigger older")
_DOWN = vocabulary(
    "down decrease decreased decline declined drop dropped fall fell fallen loss lost reduction reduced"
)
_UP = vocabulary("up increase increased rise rose risen grew grown growth gain gained profit")
BOUNDS = _BELOW | _ABOVE


def units(tokens: Tokens) -> set[str]:
    """The units that numbers are counted in. The "month" of "5 a month" is a rate, and not one of them."""
    signs = {name for token in tokens for sign, name in _CURRENCIES.items() if sign in token.gap}
    return signs | {t.unit for i, t in enumerate(tokens) if t.unit and not (i and _per(tokens, i))}


def rates(tokens: Tokens) -> set[str]:
    return {t.unit for i, t in enumerate(tokens) if t.unit and i and _per(tokens, i)}


def _per(tokens: Tokens, i: int) -> bool:
    return tokens[i - 1].word in ("per", "a", "an", "each", "every") or tokens[i].gap == "/"


def with_units(said: Tokens, span: range) -> Tokens:
    """A mention, and the unit and rate that follow it."""
    stop = span.stop
    for i in range(span.stop, min(span.stop + 3, len(said))):
        if not (joined(said, i) or said[i].gap == "/"):
            break
        if said[i].unit and (i == span.stop or _per(said, i)):
            stop = i + 1
    return said[span.start : stop]


def bound(tokens: Tokens) -> int:
    """Positive for "more than", negative for "less than", and 0 for neither."""
    return sum(_sign(token, _ABOVE, _BELOW) for token in tokens)


def movement(tokens: Tokens) -> int:
    """Positive for a rise, negative for a fall, and 0 for neither."""
    return sum(_sign(token, _UP, _DOWN) for token in tokens)


def _sign(token: Token, positive: frozenset[str], negative: frozenset[str]) -> int:
    return (token.word in positive) - (token.word in negative)
