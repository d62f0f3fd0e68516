"""Drafted questions that wait for a person. They were paid for, so they stay until kept or discarded."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bakeoff.evals.records.drafts import Draft
from bakeoff.evals.records.suite import Case
from bakeoff.evals.storage.choices import Choices


@dataclass(frozen=True)
class Waiting:
    choices: Choices

    def all(self) -> list[Draft]:
        return [Draft(Case(**each["case"]), each["passage"]) for each in self.choices.get("drafts", [])]

    def of(self, documents: Mapping[str, str]) -> list[Draft]:
        """The drafts whose passage is still in one of these documents, under the same name."""
        return [each for each in self.all() if each.passage in documents.get(each.case.sources[0], "")]

    def add(self, result: Sequence[Any]) -> list[str]:
        """Takes a drafting job's result, and returns its warnings."""
        new, warnings = result
        self._put([*self.all(), *(Draft(Case(**each["case"]), each["passage"]) for each in new)])
        return list(warnings)

    def discard(self, drafts: Iterable[Draft]) -> None:
        gone = {draft.key for draft in drafts}
        self._put([draft for draft in self.all() if draft.key not in gone])
        for key in gone:
            for part in ("keep", "question", "answer"):
                self.choices.forget(f"{part}-{key}")

    def _put(self, drafts: list[Draft]) -> None:
        rows = {
            each.key: {"case": each.case.model_dump(mode="json"), "passage": each.passage} for each in drafts
        }
        self.choices.put("drafts", list(rows.values()))
