"""The retrievers that a person has measured on a suite's questions and documents."""

from functools import cached_property
from typing import Any

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.jobs.preparing.retrievers import measurable
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.reporting.page_words import label_of
from bakeoff.evals.reporting.wording import UNKNOWN, with_interval
from bakeoff.evals.storage.choices import Choices


class Measurements:
    def __init__(self, choices: Choices, suite: Suite) -> None:
        self._choices = choices
        self._suite = suite

    @cached_property
    def key(self) -> str:
        """Where the measurements are kept. It ignores the suite's settings, so saving a winner keeps the table."""
        return f"measured-{fingerprint(self._suite.model_dump(mode='json', include={'cases', 'corpus'}))}"

    def count_questions(self) -> int:
        """Count the questions that have a source to find. Raises InputError if none has."""
        return len(measurable(self._suite))

    def all(self) -> dict[str, dict[str, Any]]:
        """By label, best first on the first measure."""
        found: dict[str, dict[str, Any]] = self._choices.get(self.key, {})
        return dict(sorted(found.items(), key=lambda item: -item[1][next(iter(item[1]["intervals"]))]))

    def add(self, result: dict[str, dict[str, Any]]) -> list[str]:
        """Takes a measuring job's result, and returns its warnings."""
        self._choices.put(
            self.key, self.all() | {describe_retrieval(each["settings"]): each for each in result.values()}
        )
        return []

    def clear(self) -> None:
        self._choices.forget(self.key)

    def rows(self) -> list[dict[str, Any]]:
        """A table row for each retriever. All have the same columns, though each was measured at its own k."""
        measured = self.all()
        names = dict.fromkeys(name for found in measured.values() for name in found["intervals"])
        return [
            {
                "Retriever": label,
                **{name: _shown(found, name) for name in names},
                "ms a query": round(found["ms_per_query"], 1),
                "Chunks": found["chunks"],
            }
            for label, found in measured.items()
        ]


def _shown(found: dict[str, Any], name: str) -> str:
    ends = found["intervals"].get(name)
    return with_interval(Interval(found[name], *ends)) if ends else UNKNOWN


def describe_retrieval(settings: dict[str, Any]) -> str:
    unusual = Retrieval(**settings).model_dump(exclude_defaults=True, exclude={"retriever"})
    return ", ".join(
        [settings["retriever"], *(f"{label_of(name).lower()} {it}" for name, it in unusual.items())]
    )
