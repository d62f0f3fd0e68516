"""Tell a reply that only lists candidates, of which one is bound to be right."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from bakeoff.evals.scoring.rule_based.mentions import POLAR, is_name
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
    """sure yes yeah yep ok okay alright well hello hi hey hmm ah oh sorry easy simple surely right correct true
    indeed great good fine perfect excellent understood noted confirmed found done finished thanks question answer
    ans final short quick result response solution summary conclusion output label
    no nope false wrong incorrect correction verified checked"""
)
# A full stop that is inside a name, like an initial's: Sen. Warren, Warner Bros. Pictures.
_ABBREVIATIONS = vocabulary(
    """mr mrs ms dr prof rev fr hon sen rep gov pres sec amb gen adm col maj capt cmdr lt lieut brig sgt cpl pvt
    det insp supt st ste mt ft bros corp inc ltd co dept univ jr sr mme mlle sra mx wm vs atty cllr engr"""
)
_NAME = r"[^\W\d][\w'\u2019-]+(?: [\w'\u2019-]+){0,3}"
_TWO_SENTENCES = re.compile(rf"({_NAME})\. +({_NAME})\.")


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


def leads_with_a_rival(text: str, references: Sequence[str], asked: Collection[str]) -> bool:
    """Whether the text is two bare names, as in "Lyon. Paris.", and the first is neither a reference nor a remark.

    A name on a line of its own may be a heading, and one that follows the answer may be a remark or an end marker.
    """
    found = _TWO_SENTENCES.fullmatch(text.replace("**", "").strip())
    names = [tokenise(name) for name in found.groups()] if found else []
    if not (names and all(name and name[0].capital and is_name(name) for name in names)):
        return False
    first = names[0]
    if first[0].word == "not" or len(first[-1].word) == 1 or first[-1].word in _ABBREVIATIONS:
        return False
    forms = [form for form in map(tokenise, references) if form]
    if any(form[0].number or form[0].word in POLAR for form in forms):
        return False
    said = {token.key for token in first}
    wanted = [{token.key for token in form if token.content} for form in forms]
    if any(keys <= said for keys in wanted):
        return False
    known = set(asked).union(*wanted)
    return any(
        token.content and token.key not in known and token.word not in _REMARKS and not _is_adverb(token.word)
        for token in first
    )


def _is_adverb(word: str) -> bool:
    # Longer than Italy and Sicily.
    return len(word) > 6 and word.endswith("ly")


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
