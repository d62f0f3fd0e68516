"""Is each sentence of the answer supported by what the agent read?"""

import re

import sentencex

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import UNSEEN, context_of, used_own_tools
from bakeoff.evals.scoring.judge import JudgedScorer, with_history
from bakeoff.evals.scoring.rule_based.refusals import declines

_LIST_MARK = re.compile(r"\s*(?:(?:[-*+•]|#+|\**\(?(?:\d{1,2}|[A-Za-z])[.)]\**)\s+)+")
# What belongs to the sentence before it: a citation, or the end of bold text.
_TRAILER = re.compile(r"(?:\*+(?!\S)|\s*(?:\[\^?\d[\d, -]*\]|【[^】]*】))*")


def sentences(text: str) -> list[str]:
    """Split text into sentences, line by line. A list's bullet or number stays with its item."""
    found: list[str] = []
    for line in text.splitlines():
        mark = _LIST_MARK.match(line)
        start = mark.end() if mark else 0
        parts = [line[:start]]
        for part in sentencex.segment("en", line[start:]):
            trailer = _TRAILER.match(part)
            end = trailer.end() if trailer else 0
            parts[-1] += part[:end]
            parts.append(part[end:])
        parts[:2] = ["".join(parts[:2])]
        found += [part.strip() for part in parts if re.search(r"\w", part)]
    return found


class Groundedness(JudgedScorer):
    name = "groundedness"
    meaning = "The share of the answer's sentences that its passages support."
    needs_files = False

    async def score(self, case: Case, trial: Trial) -> Score:
        claims = sentences(trial.answer)
        context = "\n\n".join(context_of(trial))
        if declines(trial.answer) or not claims:
            return Score(None, "It made no claim to check.", "no claim")
        if not context and used_own_tools(trial):
            return Score(None, UNSEEN, "unseen")
        if not context:
            return self.scored(0, "It had no context.", ((claim, False) for claim in claims))
        criterion = "Read as an answer to the question, is the sentence supported by the documents alone?"
        return await self.share(criterion, "sentence", claims, documents=context, question=with_history(case))
