"""Trials, their traces and their scores.

`scores` keeps every score ever given. A trial's row repeats the ones in force and its step times, so
that a summary reads one table and no trace.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import encodable
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.trial import PERSON, SEPARATOR, Score, StoredTrial, Trial, TrialKey
from bakeoff.evals.storage.database import Database, Rows, pack, unpack
from bakeoff.evals.storage.encoding import NAMES, encode
from bakeoff.evals.storage.traces import TRACE, decode_trial, encode_trace

_KEY = "model, architecture, case_id, replicate"
_TOKENS = NAMES[Usage]
_PLAIN = [name for name in NAMES[Trial] if name not in ("trajectory", "scores", "usage", *TRACE)]
_WRITTEN = ["experiment_id", *_PLAIN, *_TOKENS, "trajectory", "scores", "answer_scorer", "timings"]
_INSERT = f"INSERT INTO trials ({', '.join(_WRITTEN)}) VALUES ({', '.join('?' * len(_WRITTEN))})"


# The newest score of each name on each of an experiment's trials.
_NEWEST = (
    "SELECT max(scores.id) FROM trials JOIN scores ON trial_id = trials.id"
    " WHERE experiment_id = ? GROUP BY trial_id, name"
)


@dataclass(frozen=True)
class Gap:
    """A cell's trials that lack a score in one way, with the first one's reason."""

    cell: CellKey
    status: str
    scorer: str
    trials: int
    reason: str


@dataclass(frozen=True)
class Trials:
    database: Database

    def add(self, experiment_id: str, trials: Iterable[Trial]) -> None:
        """Store trials in one transaction. A trial may replace a provider error, and nothing else."""
        with self.database.write() as db:
            added = 0
            for trial in trials:
                replaced = db.execute(
                    f"DELETE FROM trials WHERE (experiment_id, {_KEY}, status) = (?, ?, ?, ?, ?, 'provider_error')",
                    [experiment_id, *trial.key],
                ).rowcount
                id = db.execute(_INSERT, _row(experiment_id, trial)).lastrowid
                if any(getattr(trial, name) not in ((), None) for name in TRACE):
                    db.execute("INSERT INTO traces VALUES (?, ?)", [id, pack(encode_trace(trial))])
                _insert_scores(db, id, trial.scores)
                added += 1 - replaced
            _touch(db, experiment_id, added)

    def add_scores(self, id: int, scores: Mapping[str, Score], rescored: Trial | None = None) -> None:
        """Add scores to a trial, keeping earlier ones. `rescored` also brings its path, choice and judge's cost."""
        with self.database.write() as db:
            _insert_scores(db, id, scores)
            in_force = _in_force(self._history(id))
            db.execute(
                "UPDATE trials SET scores = ?, answer_scorer = ? WHERE id = ?", [*_summary(in_force), id]
            )
            if rescored:
                path = SEPARATOR.join(rescored.trajectory)
                db.execute(
                    "UPDATE trials SET trajectory = ?, repeats = ?, cause = ?, judge_cost_usd = judge_cost_usd + ?"
                    " WHERE id = ?",
                    [path, rescored.repeats, rescored.cause, rescored.judge_cost_usd, id],
                )
            if rescored and rescored.expected:
                choice = [rescored.expected, rescored.chosen, id]
                db.execute("UPDATE trials SET expected = ?, chosen = ? WHERE id = ?", choice)
            (experiment_id,) = db.execute("SELECT experiment_id FROM trials WHERE id = ?", [id]).fetchone()
            _touch(db, experiment_id, 0)

    def copy_failures(self, experiment_id: str, source: str, name: str) -> None:
        """Give the score `name` to each trial that lacks it, and whose `source` is missing or a failure's 0."""
        sql = (
            f"SELECT trial_id, value, reason, scorer FROM scores WHERE id IN ({_NEWEST})"
            " AND name = ? AND (value IS NULL OR scorer = 'status')"
        )
        for id, *score in self.database.read(sql, [experiment_id, source]).fetchall():
            if name not in dict(self._history(id)):
                self.add_scores(id, {name: Score(*score)})

    def remove_score(self, experiment_id: str, name: str) -> None:
        """Delete a score from every trial, with its earlier values."""
        sql = "DELETE FROM scores WHERE name = ? AND trial_id IN (SELECT id FROM trials WHERE experiment_id = ?)"
        with self.database.write() as db:
            for (id,) in set(db.execute(f"{sql} RETURNING trial_id", [name, experiment_id])):
                self.add_scores(id, {})

    def statuses(self, experiment_id: str) -> dict[TrialKey, str]:
        return {row[:4]: row[4] for row in self.rows(experiment_id, [_KEY, "status"])}

    def rows(self, experiment_id: str, columns: Sequence[str]) -> Rows:
        sql = f"SELECT {', '.join(columns)} FROM trials WHERE experiment_id = ? ORDER BY id"
        return self.database.read(sql, [experiment_id])

    def explained(
        self, experiment_id: str, columns: Sequence[str]
    ) -> Iterator[tuple[Sequence[Any], dict[str, Score]]]:
        """As `rows`, each with its scores in force. They have no parts."""
        history = (
            "(SELECT json_group_array(json_array(scores.id, name, reason, scorer)) FROM scores"
            " WHERE trial_id = trials.id)"
        )
        for *row, scores, given in self.rows(experiment_id, [*columns, "scores", history]):
            # SQLite's JSON would round the values.
            values = json.loads(scores)
            told = _in_force((name, Score(values[name], *why)) for _, name, *why in sorted(json.loads(given)))
            yield row, {name: told[name] for name in values}

    def score_names(self, experiment_id: str) -> list[str]:
        sql = "SELECT DISTINCT key FROM trials, json_each(scores) WHERE experiment_id = ? ORDER BY key"
        return [name for (name,) in self.database.read(sql, [experiment_id])]

    def scorers(self, experiment_id: str) -> dict[str, set[str]]:
        """What gave each score's values. A person, an import and a failed agent's 0 name no scorer."""
        sql = (
            f"SELECT DISTINCT name, scorer FROM scores WHERE id IN ({_NEWEST})"
            " AND value IS NOT NULL AND instr(scorer, '/')"
        )
        found: dict[str, set[str]] = {}
        for name, scorer in self.database.read(sql, [experiment_id]):
            found.setdefault(name, set()).add(scorer)
        return found

    def in_force(self, experiment_id: str, score: str) -> dict[int, Score]:
        """Each trial's current score of this name, with its parts but not its reason."""
        rows = self.database.read(
            "SELECT trial_id, value, scorer, parts FROM trials JOIN scores ON trial_id = trials.id"
            " WHERE experiment_id = ? AND name = ? ORDER BY scorer = ?, scores.id",
            [experiment_id, score, PERSON],
        )
        return {
            id: Score(value, "", scorer, tuple(map(tuple, json.loads(parts))))
            for id, value, scorer, parts in rows
        }

    def unaided(self, experiment_id: str, score: str) -> dict[int, float]:
        """By trial, the latest value that a scorer gave, whether or not a person has overruled it."""
        return {trial: value for trial, _, value, _ in self._latest_by_scorers(experiment_id, score)}

    def last_score(self, experiment_id: str) -> int:
        """The id of the newest score. Any that is given later has a higher one."""
        sql = "SELECT max(scores.id) FROM trials JOIN scores ON trial_id = trials.id WHERE experiment_id = ?"
        return int(self.database.read(sql, [experiment_id]).fetchone()[0] or 0)

    def scored_since(self, experiment_id: str, score: str, after: int) -> dict[int, str]:
        """By trial, what gave its latest score, if that has a value and an id above `after`."""
        rows = self._latest_by_scorers(experiment_id, score)
        return {trial: scorer for trial, scorer, _, id in rows if id > after}

    def _latest_by_scorers(self, experiment_id: str, score: str) -> list[tuple[int, str, float, int]]:
        rows = self.database.read(
            "SELECT trial_id, scorer, value, max(scores.id) FROM trials JOIN scores ON trial_id = trials.id"
            " WHERE experiment_id = ? AND name = ? AND scorer != ? GROUP BY trial_id",
            [experiment_id, score, PERSON],
        )
        return [row for row in rows if row[2] is not None]

    def scored_cases(self, experiment_id: str) -> set[str]:
        """The questions whose answers a scorer was meant to score, whether or not it could."""
        sql = (
            "SELECT DISTINCT case_id FROM trials JOIN scores ON trial_id = trials.id"
            " WHERE experiment_id = ? AND name = 'answer' AND scorer != ?"
        )
        return {case_id for (case_id,) in self.database.read(sql, [experiment_id, PERSON])}

    def gaps(self, experiment_id: str, score: str) -> list[Gap]:
        """The trials that lack a score, grouped by cell and cause, oldest first."""
        rows = self.database.read(
            "SELECT model, architecture, status, scorer, count(*), reason, min(trial_id) AS first"
            f" FROM scores JOIN trials ON trials.id = trial_id WHERE scores.id IN ({_NEWEST})"
            " AND name = ? AND value IS NULL GROUP BY 1, 2, 3, 4 ORDER BY first",
            [experiment_id, score],
        )
        return [Gap(row[:2], *row[2:6]) for row in rows]

    def past_cost(self, suite: str, model: str, architecture: str) -> tuple[int, float]:
        """How many priced trials this cell has had on the suite, and their mean cost."""
        count, mean = self.database.read(
            "SELECT count(cost_usd), avg(cost_usd) FROM trials"
            " WHERE experiment_id IN (SELECT id FROM experiments WHERE suite = ?)"
            " AND model = ? AND architecture = ? AND status != 'provider_error'",
            [suite, model, architecture],
        ).fetchone()
        return count, mean or 0.0

    def get(self, id: int) -> StoredTrial:
        columns = ["experiment_id", "trajectory", "trace", *_TOKENS, *_PLAIN]
        sql = f"SELECT {', '.join(columns)} FROM trials LEFT JOIN traces ON trial_id = id WHERE id = ?"
        if (row := self.database.read(sql, [id]).fetchone()) is None:
            raise InputError("There is no such trial. It may have been deleted or retried.")
        values = dict(zip(columns, row, strict=True))
        values["metadata"] = json.loads(values["metadata"] or "null")
        history = self._history(id)
        trace = unpack(values["trace"]) if values["trace"] else {}
        path = filter(None, values["trajectory"].split(SEPARATOR))
        trial = decode_trial(values | trace | {"trajectory": path, "usage": values})
        return StoredTrial(id, values["experiment_id"], replace(trial, scores=_in_force(history)), history)

    def each(self, experiment_id: str) -> Iterator[StoredTrial]:
        """Read the trials one at a time, so that a large experiment's traces are never all in memory."""
        for (id,) in self.rows(experiment_id, ["id"]).fetchall():
            yield self.get(id)

    def overruled(self, experiment_id: str) -> list[StoredTrial]:
        sql = "SELECT id FROM trials WHERE experiment_id = ? AND answer_scorer = ?"
        return [self.get(id) for (id,) in self.database.read(sql, [experiment_id, PERSON]).fetchall()]

    def _history(self, id: int) -> list[tuple[str, Score]]:
        rows = self.database.read(
            "SELECT name, value, reason, scorer, parts FROM scores WHERE trial_id = ? ORDER BY id", [id]
        )
        return [
            (name, Score(value, reason, scorer, tuple(map(tuple, json.loads(parts)))))
            for name, value, reason, scorer, parts in rows
        ]


def _in_force(history: Iterable[tuple[str, Score]]) -> dict[str, Score]:
    """The latest of each score, except that no scorer overrides a person."""
    scores: dict[str, Score] = {}
    for name, score in history:
        if name not in scores or score.scorer == PERSON or scores[name].scorer != PERSON:
            scores[name] = score
    return scores


def _summary(scores: Mapping[str, Score]) -> tuple[str, str]:
    values = {name: score.value for name, score in scores.items()}
    return json.dumps(values), scores["answer"].scorer if "answer" in scores else ""


def _row(experiment_id: str, trial: Trial) -> list[Any]:
    # A node that only wraps other steps, like ReAct's `tools`, would count their time twice.
    wrappers = {span.parent_id for span in trial.spans if span.kind != "model"}
    timings: dict[str, float] = {}
    for span in trial.spans:
        if span.kind == "model" and span.parent_id is None:
            # An agent that is no graph has no node to hold this time.
            timings["model"] = round(timings.get("model", 0.0) + span.duration_s, 6)
        elif span.kind != "model" and span.id not in wrappers and not (span.kind == "tool" and span.error):
            timings[span.name] = round(timings.get(span.name, 0.0) + span.duration_s, 6)
    metadata = None if trial.metadata is None else json.dumps(trial.metadata)
    return [
        experiment_id,
        *itemgetter(*_PLAIN)(encode(trial) | {"metadata": metadata}),
        *encode(trial.usage).values(),
        SEPARATOR.join(trial.trajectory),
        *_summary(trial.scores),
        json.dumps(timings),
    ]


def _insert_scores(db: sqlite3.Connection, id: int | None, scores: Mapping[str, Score]) -> None:
    db.executemany(
        "INSERT INTO scores (trial_id, name, value, reason, scorer, parts) VALUES (?, ?, ?, ?, ?, ?)",
        [
            # A reason can quote a model, and a lone surrogate would fail the insert.
            (id, name, score.value, encodable(score.reason), score.scorer, json.dumps(score.parts))
            for name, score in scores.items()
        ],
    )


def _touch(db: sqlite3.Connection, experiment_id: str, added: int) -> None:
    sql = "UPDATE experiments SET done = done + ?, revision = revision + 1 WHERE id = ?"
    db.execute(sql, [added, experiment_id])
