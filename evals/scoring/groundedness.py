"""Is each sentence of the answer supported by what the agent read?"""

import re

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.evidence import context_of
from bakeoff.evals.scoring.judge import JudgedScorer, with_history
from bakeoff.evals.scoring.keyless.matching import declines

# Not after an initial or a short title, and not before a word in lower case.
_SENTENCE_END = re.compile(r"(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<=[.!?])\s+(?![a-z])|(?<=[。！？])|\n+")  # noqa: RUF001


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if re.search(r"\w", part)]


class Groundedness(JudgedScorer):
    name = "groundedness"
    meaning = "The share of the answer's sentences that its passages support."

    async def score(self, case: Case, trial: Trial) -> Score:
        claims = sentences(trial.answer)
        context = "\n\n".join(context_of(trial))
        if declines(trial.answer) or not claims:
            return Score(None, "It made no claim to check.", "no claim")
        if not context:
            return self.scored(0, "It had no context.", ((claim, False) for claim in claims))
        criterion = "Read as an answer to the question, is the sentence supported by the documents alone?"
        return await self.share(criterion, "sentence", claims, documents=context, question=with_history(case))
