"""What gives one score to one trial."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Score, Trial

# What a failed agent's scores are given by.
STATUS = "status"
# In place of a scorer, on a score that is missing because the trial gave nothing to judge.
NOT_EXPOSED = "not exposed"
NOTHING_TO_JUDGE = ("no claim", "no query", NOT_EXPOSED)


@dataclass(frozen=True)
class Scorer(ABC):
    """Gives one score to a trial.

    Its fields are what it needs: any of `suite`, `plan`, `rule`, `steps`, `attempts`, `judge` and `prompt`.
    """

    name = ""
    meaning = ""
    # Stored with each score. A change to what passes takes a new version.
    method = ""
    version = 1
    # If so, it is not asked about a trial with no answer: that scores 0, or is missing after an outage.
    needs_answer = True

    def applies(self, case: Case) -> bool:
        return True

    def cannot_score(self, case: Case) -> str:
        """Why the case needs a judge, if it does. A run is then refused before it spends."""
        return ""

    def quotes_allowed(self, case: Case) -> int | None:
        """How many sentences a reply may copy. Beyond that, a mostly pasted reply is cut to its own words.

        None if the scorer is given every reply whole.
        """
        return None

    @abstractmethod
    async def score(self, case: Case, trial: Trial) -> Score | None:
        """Score a trial. Return None if there is nothing to measure, and a score with no value if scoring failed."""

    @property
    def label(self) -> str:
        return f"{self.method}/{self.version}"

    def scored(
        self, value: float | None, reason: str, parts: Iterable[tuple[str, bool | None]] = ()
    ) -> Score:
        return Score(None if value is None else float(value), reason, self.label, tuple(parts))


def is_judged(label: str) -> bool:
    return label.startswith("judge/") or "+judge/" in label


def describe_scorer(scorer: str) -> str:
    kind, _, rest = scorer.partition("/")
    judge, _, version = rest.rpartition("/")
    wording = version.partition("-")[2]
    plain = {
        "match": "rule-based reference match",
        "judge": f"judge {judge} with your wording {wording}" if wording else f"judge {judge}",
        "fields": "comparing objects field by field",
        "labels": "the label that it names",
        "person": "a person",
    }
    return plain.get(kind, kind)
