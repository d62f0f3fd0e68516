"""Tell an answer that declines from one that answers, or that declines and then guesses."""

import re

from bakeoff.evals.scoring.rule_based.conclusions import final_text
from bakeoff.evals.scoring.rule_based.normalising import tokenise

_CLAUSE = re.compile(
    r"((?<=\w\w)(?<!\b(?:dr|mr|ms|st|mt))[.!?]\s|[;\n]|\b(?:but|however|although|though)\b"
    r"|, (?=(?:so|and|it is|it was|maybe|perhaps|probably|please)\b|(?<!\d, )\w+[.?]?$))",
    re.IGNORECASE,
)
_SOURCE = (
    r"(?:documents?|documentation|docs|context|texts?|passages?|sources?|information|results?|articles?|corpus"
    r"|search|handbook|faq|excerpts?|knowledge\sbase|(?:provided|given|available)\s(?:files?|materials?)"
    r"|(?:manual|guide)(?!\s(?!does|only|is|say|mention|provide|cover|has)\w))"
)
REFUSAL = re.compile(
    rf"""\b(?:i|we)\b.{{0,15}}(?:not|n't)\ (?:\w+\ )?(?:know|sure|certain|aware|have|find|see|help|provide)\b
    | \b(?:can\ ?not|can't|could\ not|couldn't|unable\ to|(?:not|\w+n't)\ (?:been\ )?able\ to|impossible\ to
        |not\ possible\ to|no\ way\ to)\ (?:\w+\ ){{0,2}}
        (?:tell|say|answer|determine|find|found|confirm|know|verify|assess|locate)
    | (?:\bnot|n't)\ (?:\w+ly\ |been\ )?
        (?:say|stated?|mention(?:ed)?|specify|specified|known?|sure|provided|answerable)\b(?!\ (?:for|as)\b)
    | \b{_SOURCE}\b.{{0,40}}(?:not|n't)\ (?:\w+ly\ |(?:seem|appear)\ to\ )?
        (?:contain|include|provide|give|cover|address|answer|indicate|have|list|tell|available
        |discuss|explain|describe|go\ into)
    | (?:\bnot|n't|\bnothing|\bno\ such)\b.{{0,20}}\ in\ (?:\w+\ ){{0,3}}{_SOURCE}\b
    | \b(?:no|not\ enough|n't\ enough|insufficient|lacks?)\ (?:\w+\ )?
        (?:information|mention|idea|data|details?|records?|answer|context|documents?|results?)\b
    | (?:\bnot|n't)\ (?:\w+ly\ )?(?:covered|addressed|discussed|documented|described|explained)
        (?:\ anywhere)?\ (?:in|here|by\ (?:\w+\ ){{0,2}}{_SOURCE})\b
    | \b(?:outside|beyond)\ (?:of\ )?(?:the\ scope|my\ knowledge|what\ the)\b | \b(?:is|are)\ silent\ (?:on|about)\b
    | \bnothing\ (?:about|on)\b | \bno\ clue\b | (?:\bnot|n't)\ something\ (?:i|the\ {_SOURCE})\b
    | (?:\bnot|n't)\ (?:address|discuss)\ (?:this|that)\b
    | \bnone\ of\ the\ (?:\w+\ )?{_SOURCE}\b | \bsays?\ nothing\b | ^\W*n/a\W*$
    | (?:^\W*|\b(?:is|are|remains|it's)\ )(?:unknown|unclear|unsure|unanswerable)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_GUESS = re.compile(
    r"\b(?:probably|likely|perhaps|maybe|possibly|presumably|guess|believe|think|suggests?"
    rf"|(?:could|might|may|must) (?:be|have been)|answer is|{_SOURCE} (?:say|state|indicate|show)s?)\b"
)
_COURTESY = re.compile(
    r"\b(?:sorry|apolog\w+|unfortunately|afraid|thanks?|(?:good|great) question|hope|helps?|luck"
    r"|(?:for|about) (?:that|this|any \w+|the \w+|asking|your question))\b"
)
_ADVICE = re.compile(
    r"\b(?:please|recommend|try|feel free|let me know|ai|(?:happy|glad) to|anything else|(?:would|could|can) you"
    r"|(?:to|may|can|could|might) (?:help|contact|ask|check|consult|assist|advise)"
    r"|you\b.{0,30}\b(?:check|contact|ask|consult|refer|look|search|find|provide|share|visit|reach|clarify|rephrase)"
    r"|your (?:question|request|query)|i (?:can|could) (?:only )?(?:help|assist|answer|search|look))\b"
    r"|^\W*(?:if you|check|contact|ask|consult|refer|see)\b|\bi(?: would|'d)? suggest \w+ing\b"
)
_REMARK = re.compile(
    rf"\b(?:{_SOURCE}|they)\b.{{0,20}}\b(?:mention|describ|discuss|cover|focus|only"
    r"|contain|provide|includ|about|relate)"
    rf"|\bit (?:only )?(?:mention|describe|discuss|cover|focus)"
    rf"|\b(?:search|look|check|review|read)\w* .{{0,30}}{_SOURCE}"
)
# What a refusal runs on into: "I don't know, it costs 12 crowns".
_RUN_ON = re.compile(r"(?:(?<!\d)[,:]|[(—]| -+ )(?=\s*(?:(?:it|they|your|yet|just)\b|(?:[a-z]+ ){0,5}\W?\d))")


def declines(answer: str) -> bool:
    """Say whether the answer says that it cannot tell, without going on to guess."""
    refused = False
    for clause in _CLAUSE.split(final_text(answer).lower())[::2]:
        clause = re.sub(r"\b(?:according to|based on) [^,]{0,60}?(?:,|$|(?= it ))", "", clause)
        if refusal := REFUSAL.search(clause):
            refused = True
            rest, *run_on = _RUN_ON.split(clause[refusal.end() :], maxsplit=1)
            if _GUESS.search(rest) and not _ADVICE.search(rest):
                return False
            clause = "".join(run_on)
        if not REFUSAL.search(clause) and _claims(clause):
            return False
    return refused


def without_refusals(text: str) -> str:
    return "".join("; " if REFUSAL.search(clause) else clause for clause in _CLAUSE.split(text))


def _claims(clause: str) -> bool:
    """Whether a clause claims anything. Courtesies, advice and remarks on the sources do not."""
    if _ADVICE.search(clause):
        return bool(re.search(r"\b(?:is|was|be|costs?|pay|bring|about|around|try) \W?\d", clause))
    if _GUESS.search(clause):
        return True
    if _REMARK.search(clause):
        return False
    words = [token for token in tokenise(_COURTESY.sub("", clause)) if token.content]
    return any(token.word not in ("very", "really", "me") for token in words)
