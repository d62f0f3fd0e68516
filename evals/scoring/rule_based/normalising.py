"""Turn text into tokens that compare equal however a word, number or date was spelled."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import lru_cache

import Stemmer
from anyascii import anyascii


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FUNCTION_WORDS = vocabulary(
    """a an the of in on at to for from by with as into onto and or but is are was were be been being am
    has have had do does did it its this that these those there he she they his her their them i we you my
    our your who whom whose what which when where why how also so than then will would can could etc"""
)
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""
_NTH = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth
    sixtieth seventieth eightieth ninetieth"""
_CARDINALS = dict(zip(_SMALL.split(), [*range(20), *range(20, 100, 10)], strict=True))
_ORDINALS = dict(zip(_NTH.split(), _CARDINALS.values(), strict=True))
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 1000,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_ROMAN = {
    tens + ones: 10 * t + o
    for t, tens in enumerate(["", "x", "xx", "xxx", "xl"])
    for o, ones in enumerate(["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"])
}
_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_UNIT_SPELLINGS = """metre meter m, kilometre kilometer km, centimetre centimeter cm, millimetre mm,
    nanometre nanometer nm, mile mi, foot feet ft, inch inches, yard yd, gram g, kilogram kilo kg,
    milligram mg, pound lb, tonne ton, litre liter, millilitre milliliter ml, second sec, minute min, hour hr,
    day, week, month, year yr, century centuries, percent, dollar usd, euro eur, celsius, fahrenheit, mph,
    kph kmh, bc bce, ad ce, am, pm, millisecond ms, microgram mcg, ounce oz, gallon, pint, cup, teaspoon tsp,
    tablespoon tbsp, acre, hectare, cent, yen, rupee, byte, kilobyte kb, megabyte mb, gigabyte gb, terabyte tb,
    watt, kilowatt kw, megawatt mw, gigawatt gw, volt, amp ampere, hertz hz, kilohertz khz, megahertz mhz,
    gigahertz ghz"""
_UNITS = {w + s: g.split()[0] for g in _UNIT_SPELLINGS.split(",") for w in g.split() for s in ("", "s")}
_SAME = {"st": "saint", "mt": "mount", "no": "not", "never": "not", "non": "not", "jr": "junior"}
_SAME |= {"over": "more", "under": "less", "fewer": "less"}

_Rule = tuple[str, str | Callable[[re.Match[str]], str]]
_RULES: list[_Rule] = [
    # Bullets and citations. No list starts at 27, so "27. The page says so." keeps its number.
    (r"(?:^[ \t]*(?:[-*•]|1[.)])|(?<=\n)[ \t]*\d{1,2}[.)])[ \t]+(?=\S)|(?<=\S) ?\[\d{1,2}\]", ""),
    (r"~~[^~\n]{1,200}~~", " "),  # struck out
    (r"\{,\}|,\\!", ","),  # LaTeX
    (r"\\d?frac\{(\d{1,9})\}\{(\d{1,9})\}", r"\1/\2"),
    (r"\\(?:text|textbf|mathrm|mathbf|boxed)\b|\\(?=[$%])", ""),
    (r"\bcan(?:no|')t\b", "can not"),
    (r"n't\b", " not"),
    (r"'(?:s|m|re|ve|d|ll)\b", ""),
    (r"\b(?:[a-z]\.){2,}", lambda m: m[0].replace(".", "")),
    (r"\b(dr|mr|mrs|ms|st|mt|prof|jr|sr|gen|capt|rev|vs|approx)\.", r"\1 "),
    (r"\bno\. ?(?=\d)", "number "),
    (r"\bunited states(?: of america)?\b|\b(?-i:US)\b", "USA"),
    (r"\bunited kingdom\b", "UK"),
    (r"%|\bper cent\b", " percent "),
    (r"(?:°|\bdegrees) ?c\b|\bdegrees celsius\b", " celsius "),
    (r"(?:°|\bdegrees) ?f\b|\bdegrees fahrenheit\b", " fahrenheit "),
    (r"\bmiles (?:per|an) hour\b", "mph"),
    (r"\bkm/h\b|\bkilomet(?:re|er)s (?:per|an) hour\b", "kph"),
    (r"&", " and "),
    (r"\bat least\b|\bnot? (?:less|fewer) than\b|\bminimum of\b|≥|>=", " atleast "),
    (r"\bat most\b|\bnot? (?:more|later) than\b|\bmaximum of\b|\bup to(?= \W?\d)|≤|<=", " atmost "),
]
_DIGIT_RULES: list[_Rule] = [
    (r"(?<![\w)])-([$£€])(?=\d)", r"\1-"),
    (r"(?<=\d)k\b", " thousand"),
    (r"(?<=\d) s\b", " seconds"),
    (
        r"(?<!\d )\b(min|max)(?:imum|\.)? (?=\W?\d)",
        lambda m: "atleast " if m[1].lower() == "min" else "atmost ",
    ),
    (r"(?<![^\s(])(?<!\d )([<>]) ?(?=[$£€]?\d)", lambda m: "less than " if m[1] == "<" else "more than "),
    (r"(?<![\d,.])(\d[\d,.]{0,20})\+(?! ?[\d(])", r"atleast \1"),
    (r"(?<=\d)(?: ?mn|(?-i:M))\b", " million"),
    (r"(?<=\d)(?: ?bn|(?-i:B))\b", " billion"),
    (r"([$£€][\d.,]{1,9}) ?([mb])\b", lambda m: f"{m[1]} {m[2].lower()}illion"),
    (r"(?<![\d:.])\b(\d\d?)(?::|\.(?=\d\d ?[ap]m\b))([0-5]\d)(?![\d:])(?: ?([ap]m)\b)?", lambda m: _clock(m)),
    (r"\b(\d[\d,.]{0,20}(?: [a-z]{1,12})?) or (?:more|longer|over|above|older)\b", r"atleast \1"),
    (r"\b(\d[\d,.]{0,20}(?: [a-z]{1,12})?) or (?:less|fewer|under|below|younger)\b", r"atmost \1"),
    (r"(?<![\d.])\b(\d{1,3}(?: \d{3}){1,5})\b", lambda m: m[0].replace(" ", "")),
    (r"\b(\d\d)(\d\d)[-/](\d\d)\b(?![-/])", lambda m: _year_range(m)),
    (r"\b(\d{4})-(0\d|1[0-2])-([0-3]\d)(?!\d)", lambda m: _spell_date(m[3], m[2], m[1]) or m[0]),
    (r"(?<!\d-)\b(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b", lambda m: _slashed_date(m)),
]
_REWRITES = [(re.compile(old, re.IGNORECASE | re.MULTILINE), new) for old, new in _RULES + _DIGIT_RULES]
# Scripts written without spaces are compared a character at a time.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    r"(?P<number>(?:(?<![\w.])(?<!\d )-)?(?:\d+(?:,\d{3}(?!\d))*(?:[.:/]\d+)*|(?<![\w.])\.\d+))"
    r"(?P<suffix>(?:st|nd|rd|th|s)\b)?"
    r"|(?<![\w+-])(?-i:AB|[A-FO])[-+](?![\w+-]| ?\d| [A-Z]\b)"  # a grade or a blood group
    rf"|[{UNSPACED}]|(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+(?:\+\+|#)?",
    re.IGNORECASE,
)
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u00ad\u200b]")
_LATIN = re.compile("[\u00c0-\u00d6\u00d8-\u02bc\u2010-\u2013\u2018-\u201f\u2044\u2212]")


@dataclass(frozen=True, slots=True)
class Token:
    word: str  # as written, in lower case and without accents
    key: str  # what is compared: a stem, or the digits of a number
    gap: str  # the punctuation before it, without spaces
    capital: bool = False
    number: bool = False
    ordinal: bool = False
    date: tuple[int, int, int] | None = None  # year, month, day; 0 where not given
    content: bool = True  # false for articles, prepositions and the like

    @property
    def unit(self) -> str | None:
        return _UNITS.get(self.word)


Tokens = Sequence[Token]


def joined(tokens: Tokens, i: int) -> bool:
    """Does token i follow another with no punctuation that parts them?"""
    return 0 < i < len(tokens) and not tokens[i].gap.strip("-'\"`*_$£€¥₹°")


def fold(text: str) -> str:
    """Remove accents and typographic variants. Other scripts stay: transliteration merges homophones."""
    if text.isascii():
        return text
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", _LATIN.sub(lambda m: anyascii(m[0]), text))


def tokenise(text: str) -> list[Token]:
    text = fold(text)
    for pattern, replacement in _REWRITES if re.search(r"\d", text) else _REWRITES[: len(_RULES)]:
        text = pattern.sub(replacement, text)
    return list(_join_dates(list(_join_numbers(list(_split(text))))))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    stem = Stemmer.Stemmer("english", 0).stemWord(_SAME.get(word) or _UNITS.get(word, word))
    return re.sub(r"(?<=\w{4})([b-z])\1$", r"\1", stem)  # it undoubles before -ing but not before -er


def _split(text: str) -> Iterator[Token]:
    end = 0
    last = Token("", "", "")
    for found in _TOKEN.finditer(text):
        gap = text[end : found.start()].replace(" ", "")
        word = found[0].casefold()
        end = found.end()
        capital = found[0][0].isupper()
        if len(last.word) <= 4 and (last.word in MONTHS or (last.capital and len(last.word) == 1)):
            gap = gap.removeprefix(".")  # an initial or "Jan." ends no sentence
        if digits := found["number"]:
            digits = digits.replace(",", "")
            suffix = (found["suffix"] or "").lower()
            key = _digits(Decimal(digits)) if re.fullmatch(r"-?\d*\.?\d+", digits) else digits
            last = Token(word, key + "s" * (suffix == "s"), gap, number=True, ordinal=len(suffix) == 2)
        elif word in _ROMAN and (len(word) > 1 or (capital and last.capital and last.content and not gap)):
            last = Token(word, str(_ROMAN[word]), gap, capital, number=True, ordinal=True)
        else:
            letter = found[0] == "A" and (text.startswith(".", end) or (bool(last.word) and not gap))
            last = Token(word, _stem(word), gap, capital, content=letter or word not in _FUNCTION_WORDS)
        yield last


def _digits(value: Decimal) -> str:
    return f"{value.normalize(Context(prec=100, Emax=10**9)):f}"


def _join_numbers(tokens: list[Token]) -> Iterator[Token]:
    i = 0
    while i < len(tokens):
        token = tokens[i]
        minus = tokens[i].word in ("minus", "negative")
        value, length = _read_number(tokens[i + minus : i + 24])
        parts = tokens[i : i + minus + length] if length else [token]
        if length and (len(parts) > 1 or not token.number):
            word = " ".join(part.word for part in parts)
            key = _digits(-value if minus else value)
            token = Token(word, key, token.gap, token.capital, True, parts[-1].word in _ORDINALS)
        yield token
        i += len(parts)


def _read_number(tokens: list[Token]) -> tuple[Decimal, int]:
    """Read "two hundred and six", "1.5 million" or "nineteen sixty-nine"; give its value and length."""
    total = group = Decimal(0)
    room = 100
    length = 0
    for i, token in enumerate(tokens):
        word = token.word
        small = _CARDINALS.get(token.word, _ORDINALS.get(token.word))
        if i and token.gap not in ("", "-"):
            break
        if not i and token.number and re.fullmatch(r"-?\d{1,30}(\.\d+)?", token.key):
            group = Decimal(token.key)
            room = 0
        elif word in _SCALES:
            group = (group or Decimal(1)) * _SCALES[word]
            room = 100
            if _SCALES[word] >= 1000:
                total = total + group
                group = Decimal(0)
        elif word == "and" and group and [t.word for t in tokens[i + 1 : i + 3]] == ["a", "half"]:
            group += Decimal("0.5")
        elif word in ("a", "half") and group % 1:
            pass
        elif word == "and" and i and room == 100 and all(t.word != "hundred" for t in tokens[i : i + 3]):
            continue
        elif small is not None and small < room:
            group = group + small
            room = 10 if small >= 20 else 0
        elif small is not None and i == 1 and 13 <= group <= 20 and small >= 10 and not tokens[0].number:
            group = group * 100 + small
            room = 10 if small >= 20 else 0
        else:
            break
        length = i + 1
        if word in _ORDINALS:
            break
    return total + group, length


def _clock(found: re.Match[str]) -> str:
    """Spell 17:00, 5:00 PM and 5.00pm as "5 pm"."""
    hour = int(found[1])
    if hour > 23:
        return found[0]
    half = found[3] or ("pm" if hour > 12 else "am" if found[1].startswith("0") else "")
    minutes = "" if found[2] == "00" else f":{found[2]}"
    return f"{hour % 12 or 12}{minutes} {half.lower()}"


def _year_range(found: re.Match[str]) -> str:
    return f"{found[1]}{found[2]}-{found[1]}{found[3]}" if found[3] > found[2] else found[0]


def _spell_date(day: str, month: str, year: str) -> str:
    return f"{day} {_MONTH_NAMES.split()[int(month) - 1]} {year} " if 1 <= int(month) <= 12 else ""


def _slashed_date(found: re.Match[str]) -> str:
    """Spell 25/12/2003 and 12/25/2003; 03/04/2003 could be either, so it stays as written."""
    readings = {_spell_date(found[1], found[2], found[3]), _spell_date(found[2], found[1], found[3])} - {""}
    return readings.pop() if len(readings) == 1 else found[0]


def _join_dates(tokens: list[Token]) -> Iterator[Token]:
    shapes = "".join(map(_date_part, tokens))
    i = 0
    for found in re.finditer(r"do?m(?:o?y)?|mt?dy?|mo?y", shapes):
        parts = tokens[found.start() : found.end()]
        if any(part.gap not in ("", ",", "-") for part in parts[1:]):
            continue
        by_shape = dict(zip(found[0], parts, strict=True))
        year, day = (int(by_shape[shape].key) if shape in by_shape else 0 for shape in "yd")
        date = (year, MONTHS[by_shape["m"].word], day)
        yield from tokens[i : found.start()]
        yield Token(str(date), str(date), parts[0].gap, number=True, date=date)
        i = found.end()
    yield from tokens[i:]


def _date_part(token: Token) -> str:
    if token.number and token.key.isdecimal() and len(token.key) <= 4:
        return "d" if 1 <= int(token.key) <= 31 else "y" if len(token.key) >= 3 else "."
    return "m" if token.word in MONTHS else {"of": "o", "the": "t"}.get(token.word, ".")
