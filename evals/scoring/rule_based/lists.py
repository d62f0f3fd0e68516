"""Tell a reply that only lists candidates, of which one is bound to be right."""

import re
from collections.abc import Collection
from itertools import takewhile

from bakeoff.evals.scoring.rule_based.normalising import tokenise, vocabulary

OFFERS_EVERYTHING = "The reply is a long list of candidates, and settles on none."

# A list may have this many items, and two more for each that is asked for.
_SPARE_ITEMS = 10
_ITEM_WORDS = 4
# Names and numbers with nothing between them. A sentence can be full of titles, and is seldom this long.
_RUN_ON_WORDS = 40
_BETWEEN = re.compile(r"[;\n、\uff0c]|,(?!\d{3}\b)|(?<=\w\w)\. | or ")
_IDENTIFIERS = re.compile(r"\W*+(?:(?=[^\W_]++_)\w++\W*+(?:and )?+)++")
_WORD = re.compile(r"\w+")
_STATEMENT_END = re.compile(r"(?<=\w\w)[.!]\s+|[|\n]")
_GUESS = re.compile(
    r"(?P<verdict>(?i:true|false))|(?P<name>[A-Z]\w*(?: [A-Z]\w*)*)|(?P<number>\W?\d[\d,.]*%?)|(?P<word>[a-z]+)"
)
_REMARKS = vocabulary(
    """sure yes yeah okay well hello easy simple right correct true exactly indeed obviously clearly certainly
    definitely absolutely surely probably naturally done thanks cheers enjoy answer final result response source"""
)
# A full stop that may be inside a name: Sen. Warren, Warner Bros. Pictures.
_ABBREVIATION = re.compile(r"(?:^\w{1,3}|\b(?:Capt|Prof|Pres|Bros|Corp|Inc|Ltd|Co|Jr|Sr|St|Mt|Dr))[.!] ")


def items_in(text: str) -> int:
    return len(_BETWEEN.findall(text)) + text.count(" and ") + 1


def repeats_with_others(text: str) -> bool:
    """Whether the text only says one thing again and again, each time with another name, number or word in it."""
    parts = [part.split() for part in {part.strip(" .!-*") for part in _STATEMENT_END.split(text)} - {""}]
    before = _shared(parts)
    after = _shared([part[before:][::-1] for part in parts])
    guesses = (_GUESS.fullmatch(" ".join(part[before : len(part) - after])) for part in parts)
    kind, *others = {guess and guess.lastgroup for guess in guesses} or [None]
    # Two words, or two bare names, may be an answer and a remark on it.
    least = 3 if kind == "word" or (kind == "name" and before + after < 2) else 2
    return bool(kind) and not others and len(parts) >= least


def names_a_rival(text: str, known: Collection[str]) -> bool:
    """Whether the text is two bare names, as in "Lyon. Paris.", and one is no remark and has a word not `known`."""
    parts = [name for part in _STATEMENT_END.split(text) if (name := part.strip(" .!-*"))]
    kinds = [guess and guess.lastgroup for guess in map(_GUESS.fullmatch, parts)]
    if kinds != ["name", "name"] or _ABBREVIATION.search(text) or re.search(r"\bNot ", text):
        return False
    new = [[token for token in tokenise(part) if token.content and token.key not in known] for part in parts]
    return any(token.word not in _REMARKS for tokens in new for token in tokens)


def _shared(parts: list[list[str]]) -> int:
    """How many words they all begin with."""
    return len([*takewhile(lambda words: len(set(words)) == 1, zip(*parts, strict=False))])


def offers_everything(text: str, asked_for: int) -> bool:
    """Whether most of the text is bare items, and far more of them than were asked for."""
    # Identifiers, such as card_arrival and lost_card, are no names for one another.
    if _IDENTIFIERS.fullmatch(text):
        return len(set(re.findall(r"\w+_\w+", text))) > asked_for
    items = listed = total = 0
    for part in set(_BETWEEN.split(text)):
        words = _WORD.findall(part)
        total += len(words)
        if not words or "=" in part:
            continue
        names = sum(word.istitle() or word[0].isdigit() for word in words)
        runs_on = len(words) >= _RUN_ON_WORDS and names >= 0.6 * len(words)
        if runs_on or len(words) <= _ITEM_WORDS:
            items += names if runs_on else 1
            listed += len(words)
    return items > _SPARE_ITEMS + 2 * asked_for and listed > total * 2 / 3
