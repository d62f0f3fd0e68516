"""Two cells side by side, from one experiment or two."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import Any

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.analysis.race import anytime_difference
from bakeoff.evals.analysis.results import ByCase, Results, Spread
from bakeoff.evals.analysis.stats import Difference, paired_difference, question_gaps
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import merge_copies, same_question
from bakeoff.evals.records.slices import Slice
from bakeoff.evals.records.trial import SEPARATOR
from bakeoff.evals.tasks import find_task_type, last_cause

_NOT_SETTINGS = {"models", "architectures", "variants", "options", "prompts", "folder"}


@dataclass(frozen=True)
class Side:
    results: Results
    cell: CellKey

    def sliced(self, only: Slice) -> "Side":
        return Side(self.results.sliced(only), self.cell)

    def is_corrected(self, score: str) -> bool:
        return score == self.results.lead_score and self.results.reviewed.ready

    def settings(self) -> dict[str, Any]:
        experiment = self.results.experiment
        model, label = self.cell
        found: dict[str, Any] = {
            "model": model,
            "architecture": label,
            "suite version": experiment.suite_hash[:8],
        }
        found["answers scored by"] = ", ".join(self.results.answer_scorers)
        if not (plan := experiment.plan):
            return found
        variant = plan.variant(label)
        recorded = experiment.provenance
        if project := recorded.projects.get(variant.code_name):
            edits = " with uncommitted edits" if project.edited else ""
            found |= {"commit": f"{project.commit[:10]}{edits}" or "none", "files": project.files}
        return _flat(
            plan.model_dump(mode="json", exclude={*_NOT_SETTINGS, "default_caps"})
            | {
                name: value
                for name, value in vars(plan.settings_of(model)).items()
                if value != "" and name != "temperature_chosen"
            }
            | found
            | variant.model_dump()
            | {
                "options": self.results.suite.options | variant.options,
                "sent": recorded.sent.get(model, {}),
                "code version": recorded.code.get(variant.code_name),
                "packages": recorded.packages,
                "machine": recorded.machine,
            }
        )

    def bundled_prompts(self) -> dict[str, str]:
        """The text of each prompt that its variant leaves alone, if today's is the one that it ran with."""
        # Imported here, since reading results must not load LangChain.
        from bakeoff.agents.architectures import ARCHITECTURES

        experiment = self.results.experiment
        plan = experiment.plan
        architecture = ARCHITECTURES.get(plan.variant(self.cell[1]).architecture) if plan else None
        used = (
            architecture.prompts(find_task_type(self.results.suite.kind).harness.toolbox)
            if architecture
            else {}
        )
        versions = experiment.provenance.prompts
        return {
            f"prompts.{name}": prompt.text
            if versions.get(name) == fingerprint(prompt.text)[:8]
            else "An earlier version of the bundled prompt."
            for name, prompt in used.items()
        }

    def paths(self) -> Counter[tuple[str, ...]]:
        """How many trials took each path, with repeats collapsed."""
        taken = self.results.trials.iloc[self.results.served(self.cell)]
        return Counter(
            (
                *(step for step, _ in groupby(filter(None, path.split(SEPARATOR)))),
                *([] if status == "ok" else [status]),
            )
            for path, status in zip(taken["trajectory"], taken["status"], strict=True)
        )

    def median_s(self, questions: Collection[str]) -> float | None:
        """The median time of its trials on those questions."""
        trials = self.results.trials.iloc[self.results.served(self.cell)]
        spread = Spread.of(trials["latency_s"][trials["case_id"].isin(list(questions))].to_numpy())
        return spread.median if spread else None

    def failures(self, questions: Collection[str] | None = None) -> Counter[str]:
        """Count wrong answers, to those questions or to all, by the first thing that went wrong."""
        if "answer" not in self.results.scores:
            return Counter()
        rows = self.results.rows(self.cell)
        wrong = self.results.trials.iloc[rows][self.results.scores["answer"].iloc[rows] < 1]
        if questions is not None:
            wrong = wrong[wrong["case_id"].isin(list(questions))]
        fallback = last_cause(self.results.experiment, self.results.suite)
        return Counter(cause or fallback for cause in wrong["cause"])


@dataclass(frozen=True)
class Pairing:
    # Each shared question's mean score, before and after.
    means: dict[str, tuple[float, float]]
    # After less before; None if they share no question.
    difference: Difference | None
    # The same as people would score it, where the verdict rests on their labels.
    corrected: Difference | None
    # The scores that `difference` rests on, with the copies of a question as its replicates.
    questions: tuple[ByCase, ByCase]


def race_order(*runs: Results) -> list[str]:
    """The questions of the first of these that is a race, in the order in which it asks them. Empty if none is."""
    return next((list(each.cases) for each in runs if each.experiment.race_margin is not None), [])


def pair(before: Side, after: Side, score: str) -> Pairing:
    """Compare two cells on the questions that they share. An id is not enough, since two suites may both use it."""
    old, new = (side.results.by_case(score).get(side.cell, {}) for side in (before, after))
    imported = not (before.results.experiment.plan and after.results.experiment.plan)
    shared = [
        id
        for id in old
        if id in new and same_question(before.results.cases[id], after.results.cases[id], text_only=imported)
    ]
    copies = (before if before.results.experiment.plan else after).results.copies
    was, now = (merge_copies({id: scores[id] for id in shared}, copies) for scores in (old, new))
    difference = paired_difference(list(now.values()), list(was.values())) if shared else None
    if shared and (raced := race_order(before.results, after.results)):
        # A race stops on its results, which spoils a test that is made for a fixed number of questions.
        order = [id for id in dict.fromkeys(copies.get(id, id) for id in raced) if id in now]
        difference = anytime_difference(question_gaps([now[id] for id in order], [was[id] for id in order]))
    corrected = None
    # Two experiments have samples of their own, which cannot be paired.
    if before.is_corrected(score) and before.results.experiment.id == after.results.experiment.id:
        corrected = before.results.reviewed.difference(after.cell, before.cell)
    return Pairing({id: (fmean(old[id]), fmean(new[id])) for id in shared}, difference, corrected, (was, now))


def differing_settings(before: Side, after: Side) -> dict[str, tuple[Any, Any]]:
    """Each setting in which two cells differ, with both values."""
    old = before.settings()
    new = after.settings()
    differing = [name for name in old | new if old.get(name) != new.get(name)]
    if not ("commit" in old and "commit" in new):
        # One side's files were not recorded, which is not to say that they differ.
        differing = [name for name in differing if name.partition(".")[0] not in ("commit", "files")]
    if old["architecture"] != new["architecture"]:
        # Of course another architecture has other code. Naming it would suggest an edit.
        differing = [name for name in differing if name != "code version"]
    old = before.bundled_prompts() | old
    new = after.bundled_prompts() | new
    return {name: (old.get(name, "–"), new.get(name, "–")) for name in differing}


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return flat
