"""Pool the room's comparable runs. Another person's trials of a question count as further replicates."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.analysis.doubts import (
    count_cut_off,
    held_back,
    many_missing,
    missing_shares,
    of_agents,
    of_scorers,
)
from bakeoff.evals.analysis.ranking import Watched, rank
from bakeoff.evals.analysis.results import ByCase, Results
from bakeoff.evals.analysis.stats import mean_interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import PERSON
from bakeoff.evals.reporting.names import Names
from bakeoff.evals.reporting.page_words import label_of
from bakeoff.evals.reporting.wording import title_of
from bakeoff.evals.scoring.scorer import describe_scorer
from bakeoff.evals.storage.store import Store
from bakeoff.evals.workshop.room import MAX_CAP

# Runs are comparable when these agree, along with the suite, temperature, simulated user and answers' scorer.
_SETTINGS = ("max_tokens", "max_calls", "deadline_s", "web", "web_rule", "options", "prompts", "trajectory")


@dataclass
class Pool:
    """Runs with the same suite, scorers and settings, as one table."""

    # The suite and who scored it, and then what sets it apart from other such pools.
    title: str
    settings: dict[str, Any]
    scores: dict[str, dict[CellKey, ByCase]]
    people: dict[CellKey, set[str]] = field(default_factory=dict)
    # The rows that an automatic output cap sets apart, each with its model and that cap.
    capped: dict[str, tuple[str, int]] = field(default_factory=dict)
    # The rows that have trials from a run in which their score is in doubt.
    doubted: set[CellKey] = field(default_factory=set)
    # How many of each row's trials the output cap cut off.
    cut_off: Counter[CellKey] = field(default_factory=Counter)

    def rows(self, owner: str) -> list[dict[str, object]]:
        """The table's rows, best first, with those that this person has a part in marked."""
        return [
            {"Architecture": f"{cell[1]} (yours)" if owner in self.people[cell] else cell[1], **row}
            for cell, row in self._ranked.items()
        ]

    @cached_property
    def _ranked(self) -> dict[CellKey, dict[str, object]]:
        """The rows, ranked by the low end of the answer's interval, so that one lucky trial cannot lead."""
        answers = self.scores["answer"]
        intervals = {
            name: {cell: mean_interval(list(cases.values())) for cell, cases in cells.items()}
            for name, cells in self.scores.items()
        }
        shown = intervals["answer"]
        trials = {cell: sum(map(len, answers[cell].values())) for cell in shown}
        doubted = self.doubted | held_back(shown, {cell: self.cut_off[cell] / trials[cell] for cell in shown})
        order = sorted(shown, key=lambda cell: (cell in doubted, -shown[cell].low, -shown[cell].mean, cell))
        if not order or not (ranking := rank(Watched(answers), first=order[0])):
            return {}
        standing = {
            each.rival: "behind" if each.beaten else "too close to call" for each in ranking.comparisons
        }
        level = [
            cell
            for cell in order
            if cell not in doubted and math.isclose(shown[cell].mean, shown[order[0]].mean)
        ]
        if len(level) > 1:
            standing |= {cell: "tied" for cell in level if standing.get(cell) != "behind"}
        standing |= dict.fromkeys(doubted, "in doubt")
        top = "wins" if ranking.clear and not doubted else "leads" if len(order) > 1 else "no rival yet"
        rows = {row: self.capped.get(row, (row, 0)) for row, _ in order}
        short = Names([(rows[row][0], label) for row, label in order]).models
        return {
            cell: {
                "Model": short[rows[cell[0]][0]],
                "Cap": rows[cell[0]][1],
                "Standing": standing.get(cell, top),
                **{title_of(name): found.get(cell) for name, found in intervals.items()},
                "Questions": len(answers[cell]),
                "Trials": trials[cell],
                "People": len(self.people[cell]),
            }
            for cell in order
        }


def pool(store: Store, runs: Iterable[Results]) -> list[Pool]:
    """Group runs into pools, largest first."""
    pools: dict[str, Pool] = {}
    for results in runs:
        experiment = results.experiment
        plan = experiment.plan
        # A replayed call would count twice.
        if not plan or not experiment.done or experiment.provenance.replayed_calls:
            continue
        answers, scorers = _as_scored(store, results)
        title = f"{experiment.suite}: {', '.join(dict.fromkeys(map(describe_scorer, scorers)))}"
        settings = {
            "suite version": experiment.suite_hash[:6],
            "scorer version": fingerprint(scorers)[:6],
            "temperature": plan.call_settings.temperature,
            "simulated user": f"{plan.user}, for up to {plan.max_turns} turns" if plan.user else "none",
        } | {name: getattr(plan, name) for name in _SETTINGS}
        empty = Pool(title, settings, {name: {} for name in results.main_scores})
        group = pools.setdefault(fingerprint(experiment.suite_hash, title, settings), empty)
        # Not those that come from people's labels, which the board sets aside.
        doubts = [*of_agents(results), *of_scorers(results, "answer")]
        doubts += many_missing(missing_shares(results, "answer"))
        for name, pooled in group.scores.items():
            for (model, label), cases in (answers if name == "answer" else results.by_case(name)).items():
                # Two people can give one name to different prompts.
                named = plan.variants.get(label)
                # The host's automatic cap can be above the room's, and that is another row.
                cap = plan.default_caps.get(model, 0)
                row = ModelRef.stored(model).with_settings(max_tokens=cap) if cap > MAX_CAP else model
                if row != model:
                    group.capped[row] = model, cap
                cell = row, f"{label} ({fingerprint(named.model_dump())[:4]})" if named else label
                if name == "answer" and any(doubt.concerns((model, label)) for doubt in doubts):
                    group.doubted.add(cell)
                if name == "answer":
                    group.cut_off[cell] += count_cut_off(results, (model, label))
                for case_id in filter(cases.__contains__, results.cases):
                    question = results.copies.get(case_id, case_id)
                    pooled.setdefault(cell, {}).setdefault(question, []).extend(cases[case_id])
                    group.people.setdefault(cell, set()).add(experiment.owner)
    groups = [group for group in pools.values() if group.scores["answer"]]
    titled = [replace(group, title=_full_title(group, groups)) for group in groups]
    return sorted(titled, key=lambda group: -sum(map(len, group.people.values())))


def _as_scored(store: Store, results: Results) -> tuple[dict[CellKey, ByCase], list[str]]:
    """The answer scores and their scorers, with human labels set aside, so that nobody can label their own."""
    trials = results.trials
    if not (trials["answer_scorer"] == PERSON).any():
        return results.by_case("answer"), sorted(set(trials["answer_scorer"]) - {"", "status"})
    given = dict(
        zip(trials["id"], zip(results.scores["answer"], trials["answer_scorer"], strict=True), strict=True)
    )
    for labelled in store.trials.overruled(results.experiment.id):
        earlier = [score for name, score in labelled.history if name == "answer" and score.scorer != PERSON]
        given[labelled.id] = (earlier[-1].value, earlier[-1].scorer) if earlier else (None, "")
    answers: dict[CellKey, ByCase] = {}
    for id, model, label, case_id in trials[["id", "model", "architecture", "case_id"]].to_numpy():
        if (value := given[id][0]) is not None and not math.isnan(value):
            answers.setdefault((model, label), {}).setdefault(case_id, []).append(value)
    return answers, sorted({scorer for _, scorer in given.values()} - {"", "status", PERSON})


def _full_title(group: Pool, groups: list[Pool]) -> str:
    alike = [other.settings for other in groups if other.title == group.title]
    differing = [name for name, value in group.settings.items() if any(it[name] != value for it in alike)]
    return " · ".join([group.title, *(_setting(name, group.settings[name]) for name in differing)])


def _setting(name: str, value: Any) -> str:
    if name == "prompts" and value:
        value = fingerprint(value)[:4]
    elif isinstance(value, dict):
        value = ", ".join(f"{label_of(key).lower()} {each}" for key, each in value.items()) or "as usual"
    elif value is None:
        value = "automatic"
    elif isinstance(value, float):
        value = f"{value:g}"
    return f"{label_of(name).lower()}: {str(value).replace('_', ' ')}"
