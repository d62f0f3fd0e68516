"""A question that a model wrote, with the passage that a person checks it against."""

from dataclasses import dataclass

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.records.suite import Case

MAX_DRAFTS = 100


@dataclass(frozen=True)
class Draft:
    case: Case
    passage: str

    @property
    def key(self) -> str:
        return fingerprint(self.case.question, self.case.sources, self.passage)[:16]

    @property
    def doubt(self) -> str:
        answer = " ".join(self.case.answers[0].casefold().split()).rstrip(".")
        if answer not in " ".join(self.passage.casefold().split()):
            return "The answer is not in the passage in these words."
        return "The question gives its answer away." if answer in self.case.question.casefold() else ""
