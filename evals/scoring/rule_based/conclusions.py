"""Find what a reply finally answers, apart from the working that led there."""

import json
import re
from collections.abc import Callable

from bakeoff.agents.models.replies import after_thinking
from bakeoff.evals.scoring.rule_based.mentions import Question
from bakeoff.evals.scoring.rule_based.normalising import Token, fold, tokenise

_MARKER = re.compile(
    r"""(?:(?<!\bif\ the\ )(?<!wrong\ )(?<!incorrect\ )(?<!common\ )\banswer(?:\ to\ (?:the|this|your)\ question)?
        |\b(?:correct|right|best)\ (?:option|choice))
        (?:[*"]{0,2}\ ?[:=]|\ (?:is|would\ be|must\ be|should\ be)\b:?|(?<=final\ answer)\*{0,2}\n)
        (?!\ (?:based|found|from|in\ the|supported|taken|derived|given|not|correct)\b)
    | \\boxed(?=\{) | \#{4}(?=\ ?[-$]?[\d,.]+[ \t]*$) | <answer>
    # A reply that corrects itself.
    | \b(?:(?:wait|actually|sorry),?\ no|no,\ wait)[,.:!] | \bcorrection: | \bI\ (?:meant|was\ wrong)\b
    | \b(?:sorry|actually|no),\ I\ mean\b | \bbut\ it(?:\ is|'s|\ was)\ (?:actually|in\ fact)\b""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_AFTER_ANSWER = re.compile(
    r"</answer>|\n\W{0,4}(?:explanation|reason(?:ing)?|rationale)\W{0,2}:", re.IGNORECASE
)
ANSWER_FIELDS = ("final_answer", "finalanswer", "final answer", "answer")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b[DM][rs]\.)(?<!\bMrs\.)[ \t]+|\n")
CONCLUDES = re.compile(r"^\W*(?:so|therefore|thus|hence|in conclusion|that leaves)\b", re.IGNORECASE)
_ARITHMETIC = re.compile(
    r"(?:[-+×÷*/]|\bx |\\times|\\div|\\cdot|\\frac)[ ({$\\]{0,4}\d[^=\n,]{0,30}=|\d \+ \d"
    r"|\b(?:plus|times|divided by|multiplied by|half of|twice|\d minus) \$?\d",
    re.IGNORECASE,
)
_AFTERWORD = re.compile(
    r"\W*(?:(?:let(?:'s| me| us) |to |we can )?(?:double-)?(?:check|verif)(?:y|ing|ication)?\b)",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(
    r"\W*(?:(?:this|that)(?: is|'s) because|explanation|here(?: is|'s)|working|why)\b", re.I
)
_GOES_ON = re.compile(r"\b(?:then|now|so|more|total|left|altogether|finally|after|leaves|makes)\b", re.I)
# Words that bring in a number other than the result: "8 are left after selling 6", "8, not 6".
_CIRCUMSTANCE = re.compile(
    r"\((?:[^()]{0,200})(?<!\\)\)|\b(?:after|since|because|if|when|given|not|than|instead of|out of|including"
    r"|(?:for|in|over|from|at|on|with|among) (?=\$?\d)|(?:the|all|her|his|their|those|these) (?=\$?\d))"
    r"(?:(?!, |: |\b(?:is|are|was|will|would)\b).){0,60}?\d[\d,.]*",
    re.IGNORECASE,
)
_STRESSED = re.compile(r"\*\*([^*]{0,60}\d[^*]{0,60})\*\*|\btotal (?:of|is) (\S*\d\S*(?: \w+)?)(?![^=]*=)")
_NARROWINGS: list[Callable[[str], str]] = [
    lambda text: re.split(r",? (?:because|since|of which) |\((?=[^()]*[=+×*/])(?=[^()]*\)\W*$)", text)[0],
    lambda text: re.split(r"=|\b(?:so|leaving) ", text)[-1],
    lambda text: _CIRCUMSTANCE.sub(" ", text),
    lambda text: "" if " or " in text else "".join(["", *_STRESSED.findall(text)][-1]),
]


def final_text(reply: str) -> str:
    """A reply without its thinking. Of a JSON object with an answer among its fields, that answer alone."""
    text = after_thinking(reply)
    try:
        found = json.loads(text.strip("`").removeprefix("json"), parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        found = None
    fields = {name.lower(): value for name, value in found.items()} if isinstance(found, dict) else {}
    if name := next((name for name in ANSWER_FIELDS if name in fields), None):
        value = "unknown" if fields[name] is None else fields[name]
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return fold(text) or text


def sentences(text: str) -> list[str]:
    return [part for part in _SENTENCE_END.split(text) if any(map(str.isalnum, part))]


def marked(text: str) -> str:
    """What follows the last "The answer is", or the like. Empty if there is none."""
    ends = [found.end() for found in _MARKER.finditer(text)]
    rest = _AFTER_ANSWER.split(text[ends[-1] :])[0] if ends else ""
    return rest if any(map(str.isalnum, rest)) else ""


def result(asked: Question, text: str) -> list[Token]:
    """The number that a calculation arrives at, with the words beside it. Empty if the text is no calculation."""
    final = marked(text)
    first, *later = sentences(final) or [""]
    # "Answer:" may also head the whole of the working.
    heading = any(map(_ARITHMETIC.search, later)) and (
        _ARITHMETIC.search(first) or not re.match(r"\W*\d", first)
    )
    if heading:
        text = final
    elif announced := [step for step in (first, *later[:1]) if _has_amount(step)]:
        return _outcome(asked, announced[0], announced=True)
    calculates = _ARITHMETIC.search(text)
    if not (calculates or asked.is_word_problem):
        return []
    steps = _working(text)
    last = next((step for step in reversed(steps) if _has_amount(step)), "")
    if len(steps) > 1 and not CONCLUDES.match(last) and _leads(asked, steps, calculates=bool(calculates)):
        return _outcome(asked, steps[0], announced=False)
    return _outcome(asked, last, announced=False)


def _working(text: str) -> list[str]:
    """The steps, without a closing note or check, unless a conclusion follows that."""
    steps = [step for step in sentences(text) if not re.match(r"\W*Note\b|\s*\d\d?\.$", step)] or [text]
    first = next((i for i, step in enumerate(steps) if re.search(r"\d", step)), 0)
    end = next((i for i, step in enumerate(steps) if i > first and _AFTERWORD.match(step)), len(steps))
    end = next((i + 1 for i in range(len(steps) - 1, end, -1) if CONCLUDES.match(steps[i])), end)
    return steps[:end]


def _leads(asked: Question, steps: list[str], *, calculates: bool) -> bool:
    """Does the reply give its result first, and then explain it or add to it?"""
    opening = tokenise(steps[0])
    if not any(_is_amount(token) and asked.lacks(token) for token in opening):
        return False
    if _EXPLAINS.match(steps[1]) or re.fullmatch(r"\W*\d[\d,.]*(?: \w+\.?)?[*\s]*", steps[0]):
        return True
    goes_on = calculates or any(map(_GOES_ON.search, steps[1:]))
    if goes_on and ("**" not in steps[0] or re.search(r"=[^,=]*$", steps[-1][-200:])):
        return False
    shared = [{token.key for token in said} & asked.sought for said in (opening, tokenise(steps[-1]))]
    return len(shared[0]) > len(shared[1])


def _has_amount(text: str) -> bool:
    return any(map(_is_amount, tokenise(text)))


def _is_amount(token: Token) -> bool:
    return token.number and not token.ordinal and token.word != "one"


def _outcome(asked: Question, sentence: str, *, announced: bool) -> list[Token]:
    """Narrow the last sentence down to one number, taking each step only if it leaves a number."""
    sentence = sentence[:2000] if announced else sentence[-2000:]
    if asked.wants_money and re.search(r"[$£€]\d", sentence) and not _ARITHMETIC.search(sentence):
        sentence = re.sub(r"(?<=\s)\d[\d,.]* (?!dollar|or |and |in total|left)(?=[a-z])", "", sentence)
    for narrow in _NARROWINGS:
        narrowed = narrow(sentence)
        if _has_amount(narrowed):
            sentence = narrowed
    said = tokenise(sentence)
    places = [i for i, token in enumerate(said) if _is_amount(token)]
    if not places:
        return []
    places = [i for i in places if any(map(str.isdigit, said[i].word)) or said[i].date] or places
    if not (announced and places[0] == 0 and not _ARITHMETIC.search(sentence)):
        places = ([i for i in places if asked.lacks(said[i])] or places)[-1:]
    # Another number stays only as a rival guess: "18 or 20".
    hedged = any(token.word in ("or", "between", "maybe") for token in said)
    return [token for i, token in enumerate(said) if hedged or i == places[0] or not token.number]
