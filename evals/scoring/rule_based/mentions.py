"""Find where an answer mentions a reference. Whether it stands by the mention is decided in matching.py."""

import re
from collections.abc import Iterator
from functools import cache

from nicknames import NickNamer

from bakeoff.evals.scoring.rule_based import quantities
from bakeoff.evals.scoring.rule_based.normalising import MONTHS, Token, Tokens, joined, tokenise, vocabulary

_TITLES = vocabulary(
    """dr doctor mr mrs ms miss sir dame lord lady prof professor president general gen major colonel admiral
    captain capt commander senator governor minister reverend rev king queen emperor pope"""
)
_KINDS = vocabulary("mount mountain river lake county city island company corporation inc ltd junior")
_QUALIFIERS = vocabulary("north south east west new upper lower")  # West Virginia is not Virginia
POLAR = {"yes": True, "true": True, "no": False, "false": False}
_PERSON = vocabulary("who whom whose person man woman author actor actress player singer scientist architect")

# Korean writes its particles, honorifics and copula as part of the word before them.
_KOREAN_ENDING = re.compile(
    "(?:님|씨)?(?:(?:이|가|은|는|을|를|의|에서?|에게|께서|으?로|와|과|도|만|부터|까지){0,2}"
    "|입니다|이?(?:다|야|죠|고|며|라고|라는)|이에요|예요|(?:이었|였)(?:다|습니다|어요|고))"
)


class Question:
    def __init__(self, text: str) -> None:
        self.tokens = tokenise(text)
        self.keys = {token.key for token in self.tokens}
        words = " ".join(token.word for token in self.tokens)
        self.wants_person = any(
            t.word in _PERSON and not (i and t.capital) for i, t in enumerate(self.tokens)
        )
        self.wants_amount = bool(re.search(r"\bhow (many|much|long|old|tall|high|far|deep|big)\b", words))
        self.wants_money = "how much" in words and bool(re.search(r"[$£€]", text))
        self.wants_time = bool(re.search(r"^when\b|\bwhen (did|was|is|do)|\b(what|which) year\b", words))
        self.wants_day = bool(re.search(r"\b(date|day|month|birthday)\b", words))
        self.wants_place = bool(re.search(r"\b(where|city|town)\b", words))
        self.wants_several = not self.wants_amount and bool(re.search(r"\b(are|were|some|list)\b", words))
        # A word problem names many units, and only one is asked for.
        asked = re.findall(r"\b(?:how (?:many|much)(?: more| fewer| total)?|in) (?=(\w+))", words)
        self.units = {t.unit for t in self.tokens if t.unit and t.word in asked and self.wants_amount}
        scale = re.search(r"\b(?:how many|in|usd|eur|gbp) (?:\w+ )?(dozen|thousand|[mb]illion)s?\b", words)
        self.scale = scale[1] if scale else ""
        last = max((i for i, token in enumerate(self.tokens) if "." in token.gap), default=0)
        self.sought = {token.key for token in self.tokens[last:] if token.content}  # its last sentence
        amounts = sum(t.number or t.word in ("half", "twice", "double", "triple") for t in self.tokens)
        self.is_word_problem = amounts >= 2 and bool(re.search(r"\w\w[.?]\s+\w|\b[Ii]f\b", text))

    def lacks(self, token: Token) -> bool:
        """Is this a word that an answer could not have copied from the question?"""
        return token.content and token.key not in self.keys


def is_name(reference: Tokens) -> bool:
    return reference[-1].capital and all(token.capital or len(token.word) <= 3 for token in reference)


def find(asked: Question, reference: Tokens, said: Tokens) -> Iterator[range]:
    """Yield the stretches of the answer that mention the reference."""
    terms = [token for token in reference if token.content] or list(reference)
    if len(reference) == 1 and terms[0].word in POLAR:
        opening = _yes_or_no(said)
        if len({POLAR[said[i].word] for i in opening}) == 1:
            yield from (range(i, i + 1) for i in opening if POLAR[said[i].word] == POLAR[terms[0].word])
        if opening or terms[0].word in ("yes", "no"):
            return
    yield from (span for span in _spelled_out(terms, said) if not _altered(asked, reference, said, span))
    commas = [i for i, term in enumerate(terms) if i and "," in term.gap]
    listed = bool(commas) or any(token.word in ("and", "or") for token in reference)
    if is_name(reference) and not listed:
        yield from (span for span in _abbreviated(terms, said) if asked.lacks(said[span.start]))
        yield from _shortened(asked, terms, said)
        yield from _person(asked, terms, said)
    elif is_name(reference) and len(commas) == 1 and asked.wants_place:  # a town without its region
        spans = _spelled_out(terms[: commas[0]], said) if asked.lacks(terms[0]) else ()
        yield from (span for span in spans if not any(t.capital for t in said[span.stop : span.stop + 1]))
    elif terms[0].word < "\u0e00":  # in scripts without spaces the order of the characters is the word
        yield from _reworded(asked, reference, said, listed)


def _yes_or_no(said: Tokens) -> list[int]:
    """Where a reply opens with either, and any later sentence does. Elsewhere, or before a noun, "no" is a word."""
    polar = [i for i, token in enumerate(said) if token.word in POLAR]
    alone = [i for i in polar if not (joined(said, i + 1) and said[i + 1].content)]
    places = [i for i in alone if i < 4 or (i < 12 and not joined(said, i))]
    opening = [i for i in places if not any("." in token.gap for token in said[places[0] + 1 : i + 1])]
    later = [
        i
        for i in alone
        if re.search(r"[.!\n]", said[i].gap) and not any(t.number for t in said[i + 1 : i + 2])
    ]
    return opening and opening + later


def _same(wanted: Token, given: Token) -> bool:
    if wanted.content and not given.content:
        return False
    if wanted.date and given.date:
        return all(a == b or not a for a, b in zip(wanted.date, given.date, strict=True))
    if given.date:
        return wanted.key == str(given.date[0] or "") or MONTHS.get(wanted.word) == given.date[1]
    if "가" <= wanted.word[-1] <= "힣" and given.word.startswith(wanted.word):
        return bool(_KOREAN_ENDING.fullmatch(given.word, len(wanted.word)))
    if wanted.capital and not wanted.number and len(wanted.word) < 9 and wanted.word[:2] == given.word[:2]:
        return wanted.word.removesuffix("s") == given.word.removesuffix("s")  # stems merge Hardy and Harding
    return wanted.key == given.key or wanted.word == given.word


def _spelled_out(terms: Tokens, said: Tokens) -> Iterator[range]:
    """Find every term in order, with only function words between; or the same letters spaced otherwise."""
    places = [i for i, token in enumerate(said) if token.content or not terms[0].content]
    letters = "" if any(term.number for term in terms) else "".join(term.word for term in terms)
    for n, start in enumerate(places):
        if _same(terms[0], said[start]):
            run = places[n : n + len(terms)]
            pairs = [(term, said[i]) for term, i in zip(terms, run, strict=False)]
            parted = any("." in given.gap and "." not in term.gap for term, given in pairs[1:])
            if len(run) == len(terms) and not parted and all(_same(*pair) for pair in pairs):
                yield range(start, run[-1] + 1)
        elif letters and letters[0] == said[start].word[0]:
            for stop in range(start + 1, min(start + 3, len(said)) + 1):
                if "".join(token.word for token in said[start:stop]) == letters:
                    yield range(start, stop)


def _altered(asked: Question, reference: Tokens, said: Tokens, span: range) -> bool:
    """Do the words around a mention make it something else?"""
    first = said[span.start]
    last = said[span[-1]]
    before = said[span.start - 1] if joined(said, span.start) else None
    after = said[span.stop] if joined(said, span.stop) else None
    if (before and first.gap == "_") or (after and after.gap == "_"):  # top_up_failed is not top_up
        return any(token.gap == "_" for token in reference)
    if after and after.word.startswith(("아니", "아닙", "아닌", "아냐")):  # Korean for "is not"
        return True
    if before and is_name(reference) and before.word in _QUALIFIERS and before.capital == first.capital:
        return asked.lacks(before)
    if not any(said[i].number and not said[i].date for i in span):
        return False
    if last.ordinal and asked.wants_amount and not any(token.ordinal for token in reference):
        return True
    if last.word == "one" and len(span) == 1 and after and after.word == "of":
        return True
    if "version" in asked.keys and "." in last.word and last.word not in (t.word for t in reference):
        return True  # 3.10 is not 3.1
    return _other_unit(asked, reference, said, span) or _other_side(asked, reference, said, span)


def _other_unit(asked: Question, reference: Tokens, said: Tokens, span: range) -> bool:
    mention = quantities.with_units(said, span)
    wanted = quantities.units(reference)
    given = quantities.units(mention)
    if not wanted and mention[-1].unit:
        wanted = asked.units
    if given and not given & wanted and (wanted or "bc" in given):
        return True
    rates = [quantities.rates(reference), quantities.rates(mention)]
    return all(rates) and not rates[0] & rates[1]


def _other_side(asked: Question, reference: Tokens, said: Tokens, span: range) -> bool:
    """Is a bound or a change reversed, or a bound put on an exact number?"""
    lead = said[max(span.start - 2, 0) : span.start] if joined(said, span.start) else ()
    around = [*lead, *said[span.start : span.stop + 2]]
    if quantities.movement(reference) * quantities.movement(around) < 0:
        return True
    if wanted := quantities.bound(reference):
        return wanted * quantities.bound([*lead, *said[span.start : span.stop]]) < 0
    if not said[span[-1]].number:
        return False  # "after 30 days" is how a right answer gives a limit
    words = [token.word for token in lead]
    if words[-1:] in (["before"], ["after"]):
        return lead[-1].key not in asked.keys
    invited = any(token.word in quantities.BOUNDS for token in asked.tokens)
    return words[1:] == ["than"] and words[0] in quantities.BOUNDS and not invited


def _abbreviated(terms: Tokens, said: Tokens) -> Iterator[range]:
    """Find initials of three letters or more for a name, or the name for such initials."""
    for i, token in enumerate(said):
        if token.capital and len(terms) >= 3 and token.word == "".join(term.word[0] for term in terms):
            yield range(i, i + 1)
        elif token.capital and len(terms) == 1 and 3 <= len(short := terms[0].word) <= 5:
            run = [j for j in range(i, min(i + 8, len(said))) if said[j].content][: len(short)]
            if "".join(said[j].word[0] for j in run if said[j].capital) == short:
                yield range(i, run[-1] + 1)


def _shortened(asked: Question, terms: Tokens, said: Tokens) -> Iterator[range]:
    """Find a name without the words that the question supplies or that only say what kind of thing it is."""
    core = [term for term in terms if asked.lacks(term) and term.word not in _KINDS]
    if core and len(core) < len(terms):
        for span in _spelled_out(core, said):
            sides = [(span.start - 1, span.start), (span.stop, span.stop)]
            longer = any(joined(said, j) and _namelike(asked, said, i) for i, j in sides)
            if not longer and (said[span.start].capital or len(said) == len(span)):
                yield span


def _namelike(asked: Question, said: Tokens, i: int) -> bool:
    """Could token i be part of another name? Where the name beside it has no capital, any new word could."""
    token = said[i]
    uncased = not any(t.capital for t in said[max(i - 1, 0) : i + 2])
    return token.content and token.word not in _TITLES and (token.capital or (uncased and asked.lacks(token)))


def _person(asked: Question, terms: Tokens, said: Tokens) -> Iterator[range]:
    """Find a surname, alone or after given names that agree with the reference's."""
    names = [term for term in terms if term.word not in _TITLES]
    if not names or len(terms) < 2 or not asked.lacks(names[-1]) or names[-1].word in _KINDS:
        return
    if len(names) == 2 and names[0].word in _QUALIFIERS:  # North Light is nobody's name
        return
    for i, token in enumerate(said):
        if token.word == names[-1].word and not token.number:
            given = given_names(asked, said, i)
            last = not (joined(said, i + 1) and said[i + 1].capital)
            alone = not given and last and asked.wants_person and (token.capital or len(said) == 1)
            if alone or agree(names[:-1], given):
                yield range(i - len(given), i + 1)


def given_names(asked: Question, said: Tokens, surname: int) -> Tokens:
    start = surname
    while surname - start < 4 and joined(said, start) and _namelike(asked, said, start - 1):
        start -= 1
    return [token for token in said[start:surname] if asked.lacks(token)]


def agree(wanted: Tokens, given: Tokens) -> bool:
    """Do two people's given names agree? Middle names may be missing from either, but may not differ."""
    for i, first in enumerate(given if wanted else ()):
        if first.word == "".join(t.word[0] for t in wanted) or _same_given_name(wanted[0].word, first.word):
            middles = [_same_given_name(a.word, b.word) for a in wanted[1:] for b in given[i + 1 :]]
            return not middles or any(middles)
    return False


def _same_given_name(a: str, b: str) -> bool:
    short, long = sorted((a, b), key=len)
    if len(short) == 1 or short == long:
        return long.startswith(short)
    if len(short) >= 6 and any(long[:i] + long[i + 1 :] == short for i in range(min(len(long) - 1, 20))):
        return True  # transliterations differ by a letter; a last letter more is another name (Daniela)
    return a in _nicknames().nicknames_of(b) or b in _nicknames().nicknames_of(a)


@cache
def _nicknames() -> NickNamer:
    return NickNamer()


def _reworded(asked: Question, reference: Tokens, said: Tokens, listed: bool) -> Iterator[range]:
    """Find the terms that the question does not supply, close together in any order."""
    terms = [token for token in reference if token.content]
    if (asked.wants_amount or asked.wants_time) and any(t.number and asked.lacks(t) for t in terms):
        terms = [term for term in terms if term.number]
    needed = {n: term for n, term in enumerate(terms) if asked.lacks(term)}
    if len(terms) == 1 and (date := terms[0].date) and asked.wants_time and not asked.wants_day:
        for i, token in enumerate(said):
            if date[0] and (token.key == str(date[0]) or token.date == (*date[:2], 0)):
                yield range(i, i + 1)
    hits = [(i, n) for i, token in enumerate(said) for n, term in needed.items() if _same(term, token)]
    new = sum(map(asked.lacks, said))
    for h, (start, _) in enumerate(hits):
        near = {
            n: i for i, n in reversed(hits[h : h + 3 * len(terms)]) if i - start <= 2 * len(reference) + 2
        }
        missing = [term for n, term in needed.items() if n not in near]
        span = range(start, max(near.values()) + 1)
        if any(term.number or term.key == "not" or (listed and term.capital) for term in missing):
            continue
        figures = [near[n] for n, term in needed.items() if term.number]
        if figures != sorted(figures) or any("." in said[i].gap for i in span[1:]):
            continue
        part = len(near) >= max(2, new, len(needed) / 2) and not listed
        enough = (part or len(near) >= 0.75 * len(needed)) and not _replaced(asked, terms, near, said)
        if enough and not _altered(asked, reference, said, span):
            yield span


def _replaced(asked: Question, terms: Tokens, near: dict[int, int], said: Tokens) -> bool:
    """Does another word stand where a missing term should: "decreased rainfall" for "increased rainfall"?"""
    for n, i in near.items():
        for step in (-1, 1):
            if 0 <= n + step < len(terms) and joined(said, max(i, i + step)):
                wanted = terms[n + step]
                given = said[i + step]
                absent = n + step not in near or (wanted.capital and terms[n].capital and given.capital)
                if absent and asked.lacks(given) and not any(_same(term, given) for term in terms):
                    return True
    return False
