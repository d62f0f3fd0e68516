"""An experiment's trials, summed up cell by cell."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product

import numpy as np
import pandas as pd
from pydantic_core import from_json

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.race import Race, RaceTrial, Standing, record_all
from bakeoff.evals.analysis.reviewed import Reviewed
from bakeoff.evals.analysis.stats import Interval, disagreement, mean_interval, pass_k
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import find_copies, merge_copies
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.slices import LoggedAnswer, Slice, Sliceable, slices_of
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import MAIN_SCORES, Score, StoredTrial
from bakeoff.evals.scoring.answer import Answer, MatchedAnswer
from bakeoff.evals.scoring.objects import Fields
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.scoring.rubric import QuestionRubric, describe_rubric
from bakeoff.evals.scoring.scorer import Scorer, describe_scorer
from bakeoff.evals.scoring.trajectory import Trajectory
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import TASK_TYPES

# Question to replicate scores.
ByCase = dict[str, list[float]]

# The bundled scores that look at an answer and need no reference.
OF_ANSWERS = ("answer_relevance", "groundedness")
# Each is reported as a mean over the trials.
PER_TRIAL = (
    "model_calls", "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens",
    "cost_usd", "judge_cost_usd", "repeats", "failed_calls", "unreadable",
)  # fmt: skip
_KEY = ("model", "architecture", "case_id", "replicate")
_LABELS = ("id", *_KEY, "status", "trajectory", "cause", "answer_scorer", "expected", "chosen")


def _meanings() -> dict[str, str]:
    """What each bundled score means, in the order in which scores are displayed."""
    of_kinds = [scorer for kind in TASK_TYPES.values() for scorer in kind.scorers]
    scorers: list[type[Scorer]] = [
        MatchedAnswer,
        Fields,
        Trajectory,
        QuestionRubric,
        *OPTIONAL_SCORERS.values(),
        *of_kinds,
    ]
    usual = {Answer.name: Answer.meaning, Trajectory.name: Trajectory.meaning}
    return {scorer.name: scorer.meaning for scorer in scorers} | usual


def lead_score(names: Collection[str], rubrics: Iterable[str]) -> str:
    """Which of the scores that a run has is the one to decide by."""
    order = [
        "answer",
        QuestionRubric.name,
        # In the order given, so that adding one does not take over the verdict.
        *rubrics,
        *OF_ANSWERS,
        *sorted(set(names) - set(_meanings())),
        *OPTIONAL_SCORERS,
        *_meanings(),
    ]
    # Even if all of it is missing: falling back then would pass off another score as the answer's.
    return next((name for name in order if name in names), "answer")


@dataclass(frozen=True)
class Spread:
    median: float
    p95: float

    @classmethod
    def of(cls, values: Sequence[float | None] | np.ndarray) -> "Spread | None":
        seconds = np.asarray(values, dtype=float)
        known = seconds[~np.isnan(seconds)]
        return cls(*np.quantile(known, [0.5, 0.95]).tolist()) if len(known) else None


@dataclass(frozen=True)
class CellSummary:
    model: str
    architecture: str
    # Questions with a lead score, trials stored, and trials that should have a lead score and lack it.
    cases: int
    trials: int
    missing: int
    statuses: dict[str, int]
    scores: dict[str, Interval]
    pass_k: dict[int, float]
    disagreement: float | None
    latency_s: Spread | None
    per_trial: dict[str, float | None]
    total_cost_usd: float | None

    @property
    def cost_usd(self) -> float | None:
        """A trial's mean cost. None if any trial's is unknown."""
        return self.per_trial["cost_usd"]

    @property
    def median_s(self) -> float | None:
        return self.latency_s.median if self.latency_s else None

    @property
    def cell(self) -> CellKey:
        return self.model, self.architecture


class Results:
    """A snapshot of an experiment, safe to share between sessions. Each part is worked out when first asked for."""

    def __init__(self, store: Store, experiment: Experiment, only: Slice | None = None) -> None:
        self.experiment = experiment
        self._store = store
        self.slice = only
        # How many slices this one was chosen from. Each is another chance of a fluke.
        self.slices_among = 1
        self.suite: Suite = store.suite(experiment)
        # Each case that repeats an earlier one, with the id of the first.
        self.copies = find_copies(self.suite.cases, imported=not experiment.plan)
        self.cases: dict[str, Case] = {case.id: case for case in self.suite.cases}
        numbers = ["latency_s", *PER_TRIAL]
        of_logs = ["metadata", "log_file", "started_at"] if experiment.logged else []
        columns = [*_LABELS, *numbers, *of_logs, "scores", "timings"]
        rows = pd.DataFrame(
            store.trials.rows(experiment.id, columns).fetchall(), columns=columns, dtype=object
        )
        # Most scores are 0 or 1, so many trials share one set of them, which is read once.
        which, distinct = pd.factorize(rows["scores"])
        if only:
            # A score that the slice lacks keeps its column, so that no other takes its place as the lead.
            if experiment.logged:
                inside = np.array(list(map(only.holds, self._logged(rows))), dtype=bool)
                ids = set(rows["case_id"][inside])
            else:
                ids = {case.id for case in self.suite.cases if only.holds(case)}
                inside = rows["case_id"].isin(ids).to_numpy()
            self.cases = {id: case for id, case in self.cases.items() if id in ids}
            self.suite = self.suite.model_copy(update={"cases": tuple(self.cases.values())})
            rows = rows[inside].reset_index(drop=True)
            which = which[inside]
        # One row a trial, in each of these three.
        parts = [rows[list(_LABELS)], rows[numbers].astype(float), rows[of_logs]]
        self.trials = pd.concat(parts, axis="columns")
        given = _parse(distinct)
        self._given = [given[place] for place in which.tolist()]
        self._with_gaps = {name for scores in given for name, value in scores.items() if value is None}
        self.scores = pd.DataFrame(given, dtype=float).take(which).set_axis(rows.index)
        self._timings = rows["timings"]
        self._rows: dict[CellKey, list[int]] = defaultdict(list)
        for row, cell in enumerate(zip(rows["model"].tolist(), rows["architecture"].tolist(), strict=True)):
            self._rows[cell].append(row)
        plan = experiment.plan
        self.models: list[str] = list(
            dict.fromkeys([cell.model for cell in plan.cells()] if plan else rows["model"])
        )
        self.architectures: list[str] = list(
            plan.architectures if plan else dict.fromkeys(rows["architecture"])
        )
        self._by_case: dict[str, dict[CellKey, ByCase]] = {}
        self._by_question: dict[str, dict[CellKey, ByCase]] = {}
        self.reviewed = Reviewed(store, experiment, self.lead_score, set(rows["id"]))

    @cached_property
    def asked(self) -> Sequence[Case]:
        """The run's questions, less those that a race has not come to."""
        if self.experiment.race_margin is None:
            return self.suite.cases
        ids = set(self.trials["case_id"])
        return [case for case in self.suite.cases if case.id in ids]

    @cached_property
    def sliceable(self) -> Sequence[Sliceable]:
        """What slices are made of: the questions, or a log's answers, one for each row of `trials`."""
        return self._logged(self.trials) if self.experiment.logged else self.asked

    def _logged(self, rows: pd.DataFrame) -> list[LoggedAnswer]:
        cases = map(self.cases.__getitem__, rows["case_id"])
        tags = {id: frozenset(case.tags) for id, case in self.cases.items()}
        return [
            # An earlier release kept the columns with the question.
            LoggedAnswer(
                case.id, tags[case.id], case.route, case.inputs, from_json(own) if own else case.metadata
            )
            for case, own in zip(cases, rows["metadata"], strict=True)
        ]

    @cached_property
    def slices(self) -> dict[Slice, list[str]]:
        return slices_of(self.sliceable)

    @cached_property
    def question_slices(self) -> dict[Slice, list[str]]:
        """The slices that take all of a question's answers or none."""
        answers = Counter(each.id for each in self.sliceable)
        return {
            part: ids
            for part, ids in self.slices.items()
            if not self.experiment.logged
            or sum(map(part.holds, self.sliceable)) == sum(answers[id] for id in ids)
        }

    def among(self, score: str, rows: Iterable[int]) -> ByCase:
        """As `by_question`, for some rows of one cell of a log."""
        cases = defaultdict(list)
        for row in rows:
            if (value := self._given[row].get(score)) is not None:
                cases[self.sliceable[row].id].append(value)
        return merge_copies(cases, self.copies)

    def missing_among(self, score: str, rows: Iterable[int]) -> list[int]:
        return [row for row in rows if self._given[row].get(score, 0) is None]

    def sliced(self, only: Slice) -> "Results":
        """The trials of those questions alone. Every view of them carries a warning that says so."""
        asked = len({each.id for each in self.sliceable if only.holds(each)})
        warning = (
            f"This is only {only}: {asked:,} of the {len(self.asked):,} questions. "
            "A pick needs more evidence here, since among many slices one may show a winner by chance."
        )
        if self.race:
            warning += " The race stopped on its results, so a slice of it confirms no pick."
        recorded = self.experiment.provenance
        provenance = recorded.changed(warnings={"slice": warning} | recorded.warnings)
        found = Results(self._store, replace(self.experiment, provenance=provenance), only)
        found.slices_among = len({*self.slices, only})
        return found

    @cached_property
    def scorers(self) -> dict[str, set[str]]:
        """What gave each score's values, where that is known."""
        return self._store.trials.scorers(self.experiment.id)

    @cached_property
    def score_names(self) -> list[str]:
        known = [name for name in _meanings() if name in self.scores]
        return known + sorted(set(self.scores.columns) - set(known))

    @property
    def main_scores(self) -> tuple[str, str]:
        """The two scores that are displayed side by side."""
        kind = TASK_TYPES.get(self.suite.kind)
        if Fields.name in self.scores:
            return "answer", Fields.name
        return ("answer", kind.second_score) if kind else MAIN_SCORES

    @cached_property
    def lead_score(self) -> str:
        """What the verdict is about: the answer, or with no references the nearest thing to it."""
        return lead_score(list(self.scores.columns), self.experiment.rubrics)

    @cached_property
    def race(self) -> Standing[CellKey] | None:
        """Where a race stands on the lead score, or None if the run is not one."""
        margin = self.experiment.race_margin
        # No cell was dropped for what it did on a slice.
        if margin is None or self.slice:
            return None
        return self.as_race(self.lead_score, margin).standing()

    def as_race(
        self,
        score: str,
        margin: float,
        cells: Sequence[CellKey] | None = None,
        case_ids: Sequence[str] | None = None,
        looks: int | None = None,
    ) -> Race[CellKey]:
        """The trials as a race would read them, among all the cells and questions unless others are given."""
        plan = self.experiment.plan
        race = Race(
            cells or [summary.cell for summary in self.cells],
            case_ids or self.cases,
            plan.replicates if plan else self.trials["replicate"].max(),
            # A race's bets need a margin below 1, and what is confirmed for a smaller margin holds for a larger.
            min(margin, 0.99),
            looks or self.experiment.looks,
            self.copies,
        )
        keys = zip(*(self.trials[name].tolist() for name in _KEY), strict=True)
        costs = [None if math.isnan(cost) else cost for cost in self.trials["cost_usd"].tolist()]
        outcomes = map(RaceTrial, self.trials["status"].tolist(), self._given, costs)
        kept = {key: each for key, each in zip(keys, outcomes, strict=True) if not cells or key[:2] in cells}
        record_all(race, score, kept)
        return race

    @cached_property
    def answer_scorers(self) -> list[str]:
        used = sorted(set(self.trials["answer_scorer"]) - {"", "status"})
        plan = self.experiment.plan
        if (
            plan
            and not used
            and not any(issubclass(scorer, Answer) for scorer in TASK_TYPES[self.suite.kind].scorers)
        ):
            used = [f"judge/{plan.judge}/" if plan.judge else "match"]
        return list(dict.fromkeys(map(describe_scorer, used)))

    def meaning(self, score: str) -> str:
        # Kinds share some names, and each means its own thing by them.
        scorers = TASK_TYPES[self.suite.kind].scorers if self.suite.kind in TASK_TYPES else ()
        meaning = next((each.meaning for each in scorers if each.name == score), _meanings().get(score, ""))
        if score == "answer" and self.answer_scorers:
            return f"{meaning} Scored by: {', '.join(self.answer_scorers)}."
        if rubric := self.experiment.rubrics.get(score):
            return describe_rubric(rubric)
        plan = self.experiment.plan
        is_own = plan and any(each.is_custom and each.name == score for each in plan.scores)
        return "" if is_own else meaning

    def files(self) -> dict[str, str]:
        """The images and PDFs of its suite, in base64 by their SHA-256. It reads all the documents."""
        suite = self._store.suite(self.experiment, documents=True, whole=True)
        return {file.sha256: file.base64 for case in suite.cases for file in case.files}

    def rows(self, cell: CellKey) -> list[int]:
        return self._rows.get(cell, [])

    def stored(self, ids: Iterable[int]) -> list[StoredTrial]:
        """Load these trials with their traces. One that has been retried or deleted since is left out."""
        found = []
        for id in ids:
            with suppress(InputError):
                found.append(self._store.trials.get(id))
        return [each for each in found if each.experiment_id == self.experiment.id]

    def scores_with_parts(self, score: str) -> dict[int, Score]:
        """One score of each trial, with its reason and parts, by trial id. No trace is read."""
        return self._store.trials.in_force(self.experiment.id, score)

    def by_case(self, score: str) -> dict[CellKey, ByCase]:
        """Each cell's scores by case, without the missing ones. Replicates are in order, whichever finished first."""
        if score not in self._by_case:
            cells: dict[CellKey, ByCase] = {}
            if score in self.scores:
                values = self.scores[score].tolist()
                for cell, rows in self._ordered.items():
                    cases = cells[cell] = {}
                    for case_id, row in rows:
                        if (value := values[row]) == value:
                            cases.setdefault(case_id, []).append(value)
            self._by_case[score] = cells
        return self._by_case[score]

    def by_question(self, score: str) -> dict[CellKey, ByCase]:
        """The scores that statistics rest on: as `by_case`, with the copies of a question as its replicates."""
        if score not in self._by_question:
            cells = self.by_case(score).items()
            self._by_question[score] = {cell: merge_copies(cases, self.copies) for cell, cases in cells}
        return self._by_question[score]

    @cached_property
    def _ordered(self) -> dict[CellKey, list[tuple[str, int]]]:
        ids = self.trials["case_id"].tolist()
        replicates = self.trials["replicate"].tolist()
        return {
            cell: [(ids[row], row) for row in sorted(rows, key=lambda row: (ids[row], replicates[row]))]
            for cell, rows in self._rows.items()
        }

    def interval(self, score: str, cell: CellKey) -> Interval | None:
        cases = self.by_question(score).get(cell)
        return mean_interval(list(cases.values())) if cases else None

    def pass_k(self, score: str, cell: CellKey) -> dict[int, float]:
        """For each k up to the run's replicates, the chance that k tries at a question all score 1."""
        if not (questions := self.by_question(score).get(cell)):
            return {}
        # A k that only the copied questions reach would say nothing of the suite.
        most = max(map(len, self.by_case(score)[cell].values()))
        return {k: chance for k, chance in pass_k(list(questions.values())).items() if k <= most}

    def missing(self, score: str, cell: CellKey) -> int:
        """How many trials should have this score and do not. One that it does not apply to is not missing."""
        return len(self.missing_from(score, cell))

    def missing_from(self, score: str, cell: CellKey) -> list[str]:
        """The question of each trial whose score is missing."""
        if score not in self._with_gaps:
            return []
        rows = self.missing_among(score, self.rows(cell))
        return [self.copies.get(id, id) for id in self.trials["case_id"].iloc[rows]] if rows else []

    @cached_property
    def cells(self) -> list[CellSummary]:
        if plan := self.experiment.plan:
            return [self._summarise(cell.key) for cell in plan.cells()]
        return [self._summarise(cell) for cell in product(self.models, self.architectures) if self.rows(cell)]

    def _summarise(self, cell: CellKey) -> CellSummary:
        rows, served, columns = self.rows(cell), self.served(cell), self._columns
        lead = list(self.by_question(self.lead_score).get(cell, {}).values())
        intervals = {name: self.interval(name, cell) for name in self.score_names}
        return CellSummary(
            *cell,
            cases=len(lead),
            trials=len(rows),
            missing=self.missing(self.lead_score, cell),
            statuses=dict(sorted(Counter(columns["status"][rows]).items())),
            scores={name: interval for name, interval in intervals.items() if interval},
            pass_k=self.pass_k(self.lead_score, cell),
            disagreement=disagreement(lead) if lead else None,
            latency_s=Spread.of(columns["latency_s"][served]),
            # One unknown makes the whole unknown: leaving it out could hide the dearest trial.
            per_trial={name: _known(columns[name][served].mean()) if served else None for name in PER_TRIAL},
            total_cost_usd=_known(columns["cost_usd"][rows].sum()) if rows else None,
        )

    def served(self, cell: CellKey) -> list[int]:
        """A cell's rows without its outages, which say nothing of the agent's speed, cost or path."""
        statuses = self._columns["status"]
        return [row for row in self.rows(cell) if statuses[row] != "provider_error"]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        # A room's runs are summed up many times a second, and slicing a DataFrame would be most of that work.
        return {name: self.trials[name].to_numpy() for name in ("status", "latency_s", *PER_TRIAL)}

    @cached_property
    def unknown_costs(self) -> int:
        """How many trials have an agent's or a judge's cost that is not known."""
        return int(np.isnan(self._columns["cost_usd"] + self._columns["judge_cost_usd"]).sum())

    @cached_property
    def model_use(self) -> dict[CellKey, tuple[set[str], set[str]]]:
        """For each cell of a user's agent: the questions for which it called a model, and those it answered without."""
        found = {}
        for cell in self.experiment.plan.cells() if self.experiment.plan else ():
            if cell.variant.architecture.is_custom:
                trials = self.trials.iloc[self.rows(cell.key)]
                spans = ["model" in each for each in _parse(self._timings[trials.index].tolist())]
                called = (trials["model_calls"] > 0) | np.array(spans, dtype=bool)
                asked = set(trials["case_id"][called])
                found[cell.key] = asked, set(trials["case_id"][trials["status"] == "ok"]) - asked
        return found

    @cached_property
    def step_times(self) -> dict[CellKey, dict[str, Spread]]:
        """Seconds that a trial spent in each step, over the trials that took it."""
        timings = _parse(self._timings.tolist())
        found = {}
        for summary in self.cells:
            # The trial with the most steps goes first, and so sets their order.
            served = sorted((timings[row] for row in self.served(summary.cell)), key=len, reverse=True)
            steps = dict.fromkeys(chain.from_iterable(served))
            spreads = {step: Spread.of([each.get(step) for each in served]) for step in steps}
            found[summary.cell] = {step: spread for step, spread in spreads.items() if spread}
        return found


def _parse(column: Iterable[str]) -> list[dict[str, float | None]]:
    # One call for all the rows is several times faster than one each.
    return list(from_json(f"[{','.join(column)}]"))


def _known(value: float) -> float | None:
    return None if pd.isna(value) else round(float(value), 10)
