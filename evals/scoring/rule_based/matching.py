"""The rule-based answer scorer: does an answer state one of the references, and stand by it?

The rules and their limits are in docs/reference-match.md. In doubt, an answer fails.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bakeoff.agents.models.replies import is_written_call
from bakeoff.evals.scoring.rule_based import conclusions, lists, mentions, refusals
from bakeoff.evals.scoring.rule_based.mentions import Question
from bakeoff.evals.scoring.rule_based.normalising import Tokens, fold, joined, tokenise, vocabulary
from bakeoff.evals.scoring.rule_based.options import Options

VERSION = 3

_REACH = 16  # tokens searched on each side of a mention; a bound keeps long answers linear
_NEGATORS = vocabulary("not no never non neither nor except unlike without")
_CONTRASTS = {("rather", "than"), ("instead", "of"), ("other", "than")}
_FILLERS = vocabulary("actually really definitely certainly think believe called named right correct answer")
_PREPOSITIONS = vocabulary("by in at on from with")
_HARMLESS = vocabulary("only just far until")
_MAYBE = "maybe perhaps possibly probably alternatively either might could"
_SIGNS = {"or": "|", "and": "&", "to": "-", "between": "b"} | dict.fromkeys(_MAYBE.split(), "?")
# Lone letters, digits and signs, such as x + 1 or O(n log n).
_FORMULA = re.compile(
    r"(?=.*[a-z])(?=.*\w ?[+^*(] ?\w|.*[a-z] - \w)(?:(?:log|sqrt|[A-Za-z])(?![A-Za-z])|[-+*/^()=\d ])+"
)
# A right answer is unlikely to repeat a reference of more words than this, or a sentence of so many new ones.
_LONG = 25
_NEW_WORDS = 5


@dataclass(frozen=True)
class Match:
    correct: bool
    reason: str


def match(question: str, references: Sequence[str], answer: str) -> Match:
    """Say whether the answer states any one of the references."""
    text = conclusions.final_text(answer)
    references = [reference.strip() for reference in references if reference.strip()]
    if not references:
        return Match(False, "There is no reference to compare the answer with.")
    for reference in references:
        if text and text.casefold() == conclusions.final_text(reference).casefold():
            return Match(True, f'The answer is "{reference}".')
    if not text:
        return Match(False, "The answer is empty.")
    if is_written_call(text):
        return Match(False, "The reply is a tool call written as text, not an answer.")
    options = Options.of(question)
    right = {label for ref in references if options and (label := options.meant_by(fold(ref)))}
    if options and right:
        return _choice(options, right, text)
    if lists.offers_everything(conclusions.marked(text) or text, max(map(lists.items_in, references))):
        return Match(False, lists.OFFERS_EVERYTHING)
    if refusals.REFUSAL.search(text) and not any(map(refusals.REFUSAL.search, references)):
        if refusals.declines(text):
            return Match(False, "The answer declines to say.")
        text = refusals.without_refusals(text)
    if "?" in text and not any("?" in reference for reference in references):
        text = "".join(
            part for part in re.split(r"(?<=[.!?\n])|(?=, (?:would|do|can) )", text) if not part.endswith("?")
        )
    asked = Question(question)
    one = not asked.wants_several and max(map(lists.items_in, references)) == 1
    final = conclusions.marked(text) or text
    if one and (lists.repeats_with_others(final) or lists.leads_with_a_rival(final, references, asked.keys)):
        return Match(False, "The answer gives several guesses, and settles on none.")
    return _stated(asked, references, text)


def affirms(asked: Question, reference: Tokens, said: Tokens) -> bool:
    """Whether a sentence of prose mentions the reference without denying it. In prose, a list is no hedge."""
    return any(not _denied(asked, reference, said, span) for span in mentions.find(asked, reference, said))


def is_prose(question: str, references: Sequence[str]) -> bool:
    """Is every reference prose, which a right answer would put in other words? An option's text is not."""

    def prose(text: str) -> bool:
        length = len(text.split()) + len(re.findall("[\u3040-\u30ff\u3400-\u9fff]", text))
        if length > _LONG or sum(len(s.split()) > 3 for s in conclusions.sentences(text)) > 1:
            return True
        if not (text[:1].isupper() and text.endswith((".", "!"))):
            return False
        asked = Question(question)
        return sum(asked.lacks(token) and not token.capital for token in tokenise(text)) >= _NEW_WORDS

    if not references or not all(map(prose, references)):
        return False
    options = Options.of(question)
    return not (options and any(options.meant_by(fold(text)) for text in references))


def _choice(options: Options, right: set[str], text: str) -> Match:
    asked = Question(options.stem)
    chosen = options.chosen(text, lambda option, clause: _stated(asked, [option], clause).correct)
    wanted = " or ".join(sorted(right))
    if len(chosen) > 1:
        return Match(False, f"The answer names {' and '.join(sorted(chosen))}, and settles on neither.")
    if not chosen:
        return Match(False, f"The answer chooses none of the options. The right one is {wanted}.")
    label = chosen.pop()
    return Match(label in right, f"The answer chooses {label}{'' if label in right else f', not {wanted}'}.")


def _stated(asked: Question, references: Sequence[str], text: str) -> Match:
    forms = [(ref, form) for ref in references for way in _spellings(asked, ref) if (form := tokenise(way))]
    accepted = [form for _, form in forms]
    amounts = all(form[0].number and not form[0].date and all(t.unit for t in form[1:]) for form in accepted)
    outcome = conclusions.result(asked, text) if amounts else []
    final = "" if amounts or any(map(conclusions.marked, references)) else conclusions.marked(text)
    said = outcome or tokenise(final or text)
    fault = None
    for reference, form in forms:
        if _FORMULA.fullmatch(reference) and not _has_formula(final or text, reference):
            continue
        for span in mentions.find(asked, form, said):
            if not (problem := _problem(asked, form, accepted, said, span, bool(outcome or final))):
                return Match(True, f'The answer states "{reference}".')
            fault = fault or f'The answer mentions "{reference}" but {problem}.'
    others = " or any other reference" if len(references) > 1 else ""
    subject = "The final answer" if outcome or final else "The answer"
    return Match(False, fault or f'{subject} does not state "{references[0]}"{others}.')


def _has_formula(text: str, formula: str) -> bool:
    """Whether the text has the formula as written, signs included, and not as part of a longer one."""
    spaced = r"[\s{}\\^*]{0,4}".join(map(re.escape, re.sub(r"[ ^*]", "", formula)))
    return bool(re.search(rf"(?<![\w^+/]){spaced}(?!\w| ?[-+*/^] ?\w)", text, re.IGNORECASE))


def _spellings(asked: Question, reference: str) -> Iterator[str]:
    """A reference, then the same without what it has in brackets, then a bracketed abbreviation."""
    yield reference
    if asked.scale and (amount := re.fullmatch(rf"(\W?[\d,.]+)( {asked.scale})?", reference)):
        yield amount[1] if amount[2] else f"{reference} {asked.scale}"  # 1577, asked in millions
    if aside := re.search(r" \(([^()]*)\)", reference):
        yield reference.replace(aside[0], "")
        if re.fullmatch("[A-Z]{3,}", aside[1]):
            yield aside[1]


def _problem(
    asked: Question, form: Tokens, accepted: Sequence[Tokens], said: Tokens, span: range, final: bool
) -> str:
    """Say why a mention does not count, if it does not."""
    if _someone_else(asked, form, accepted, said, span):
        return "as part of another name"
    # What is said of "Ilsa Varn" is said of the "Varn" in it.
    given = mentions.given_names(asked, said, span.start) if said[span.start].capital else ()
    span = range(span.start - sum(token.word not in _NEGATORS | _SIGNS.keys() for token in given), span.stop)
    if _denied(asked, form, said, span):
        return "denies it"
    repeats = not any(map(asked.lacks, form)) and any(t.content for t in form)
    if repeats and not (final and form[0].number) and _echoed(asked, said, span):
        return "only in repeating the question"
    if _hedged(asked, said, span, _sketch(asked, form, accepted, said, span)):
        return "as one of several guesses"
    return ""


def _someone_else(
    asked: Question, form: Tokens, accepted: Sequence[Tokens], said: Tokens, span: range
) -> bool:
    """Whether a surname is another person's. With "Alexander Fleming | Fleming" accepted, Peter Fleming is wrong."""
    full = [other for other in accepted if len(other) > 1 and other[-1].word == form[0].word]
    if len(form) > 1 or not full or not all(map(mentions.is_name, full)):
        return False
    given = mentions.given_names(asked, said, span.start)
    return bool(given) and not any(mentions.agree(other[:-1], given) for other in full)


def _denied(asked: Question, form: Tokens, said: Tokens, span: range) -> bool:
    if any(token.word in _NEGATORS for token in form):
        return False
    if len(span) > 1 and any(said[i].word in _NEGATORS and asked.lacks(said[i]) for i in span):
        return True
    echo = "not" in asked.keys  # "Who did not sign?" invites a harmless "not"
    for i in range(span.start - 1, max(span.start - _REACH, 0) - 1, -1):
        if not joined(said, i + 1) or said[i].word in ("but", "and"):
            break
        if said[i].word in _NEGATORS or (said[i].word, said[i + 1].word) in _CONTRASTS:
            return not echo or not any(token.content for token in said[i + 1 : span.start])
        verb = i > 0 and said[i - 1].word in ("not", "never") and said[i + 1].word in _PREPOSITIONS
        if asked.lacks(said[i]) and said[i].word not in _FILLERS and (not verb or said[i].word in _HARMLESS):
            break  # a new word takes the negation for itself: "not until 1969"
    stop = span.stop
    while stop - span.stop < _REACH and joined(said, stop):
        stop += 1
    new = [t.key for t in said[span.stop : stop] if asked.lacks(t) and t.word not in _FILLERS]
    return new in (["wrong"], ["incorrect"], ["not"]) and said[span.stop].word not in ("not", "and", "but")


def _echoed(asked: Question, said: Tokens, span: range) -> bool:
    """For a reference that the question itself holds: was it chosen, or only repeated?"""
    own = [said[i].key for i in span if said[i].content]
    before = [token.key for token in said[max(span.start - _REACH, 0) : span.start] if token.content]
    after = [token.key for token in said[span.stop : span.stop + 4] if token.content]
    words = [token.key for token in asked.tokens if token.content or token.word in ("or", "and")]
    for i, word in enumerate(words):
        options = words[max(i - len(own), 0) : i + len(own) + 1]
        if word in ("or", "and") and own and own[0] in options:
            # Of two options the first one named is the choice, unless the two are named as a pair.
            rivals = set(options) - {word, *own}
            paired = any(token.word in ("or", "and") for token in said[span.stop : span.stop + 1])
            return any(before.count(r) > before.count(own[0]) or (paired and r in after) for r in rivals)
    # A number in a list of options is repeated only with the list.
    places = [i for i, word in enumerate(words) if [word] == own and said[span.start].number]
    beside = {word for i in places for word in words[max(i - 1, 0) : i + 2]}
    listed = "or" in words and len(places) == 1 and all(word[0].isdigit() for word in beside)
    return bool((beside if listed else asked.keys) & {*before[-1:], *after[:1]})


def _sketch(asked: Question, form: Tokens, accepted: Sequence[Tokens], said: Tokens, span: range) -> str:
    """Reduce the words around a mention to letters, so that a pattern can describe a list of guesses.

    M is the mention, r a rival (another number, or another name), w any other new word, k a known word.
    """
    known = asked.keys | {token.key for other in accepted for token in other}
    number = any(said[i].number and not said[i].capital for i in span)
    name = form[-1].capital and said[span[-1]].capital
    unit = next((token.unit for token in said[span.start : span.stop + 1] if token.unit), None)
    sketch = ""
    for i in range(max(span.start - _REACH, 0), min(span.stop + _REACH, len(said))):
        token = said[i]
        if i not in span[1:] and (mark := re.search(r"[.!:(/,;\n]|(?<!\n)-", token.gap)):
            sketch += {"/": "|", ",": ",", ";": ",", "\n": ",", "-": "-" * token.number}.get(mark[0], ".")
        converted = token.number and unit and any(t.unit not in (None, unit) for t in said[i + 1 : i + 2])
        if i in span:
            sketch += "M" * (i == span.start)
        elif token.word in _SIGNS:
            sketch += _SIGNS[token.word]
        elif token.word in ("is", "was", "are", "were"):
            sketch += "="
        elif token.content and (token.key in known or token.unit or converted):
            sketch += "k"
        elif token.content or token.word == "yes":
            sketch += "r" if token.number == number and (token.capital or not name) else "w"
    return sketch


def _hedged(asked: Question, said: Tokens, span: range, sketch: str) -> bool:
    number = said[span[-1]].number
    if (number or said[span[-1]].capital) and re.search(r"M.*(?:\?|\.\|=?)r", sketch):
        return True  # "Paris. Or maybe Lyon."
    sketch = sketch.replace("?", "")
    if re.search(r"[rw]k?,?\|M|M[rwk]?,?\|=?[rw]|br&M|bM&r", sketch):
        return True
    if number and asked.wants_amount and re.search(r"r-M|M-r|rrM|rMr|Mrr", sketch):
        return True
    listing = re.findall(r"(?:r+k?[,|&]+)*r*Mr*k?(?:[,|&]+r+k?(?![wr=]))*", sketch)[0]
    rivals = len(re.findall(r"[,|&]+", listing))
    address = rivals == 2 and "&" not in listing and not number
    if address and any(token.word == "in" for token in said[max(span.start - 5, 0) : span.start]):
        rivals = 0  # "in Salem, Virginia, USA"
    # A sentence may list the reference among other things, but bare words, names and numbers are guesses.
    bare = number or said[span[-1]].capital or not sketch.strip("Mr,&")
    return "|" in listing or (rivals >= 2 and bare and not asked.wants_several)
