"""Store a log as an experiment, or add it to one. All of it is stored, or none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.exchange.logs.entries import NO_MODEL, Entry, Log
from bakeoff.evals.exchange.logs.known import find_known
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import MAX_TRIALS
from bakeoff.evals.records.provenance import ImportedLog, Provenance
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import AGENT_FAILURES, PERSON, Trial
from bakeoff.evals.records.validation import validated
from bakeoff.evals.scoring.labels import find_labels
from bakeoff.evals.storage import logs
from bakeoff.evals.storage.store import Store


@dataclass(frozen=True)
class Imported:
    # None after a dry run.
    experiment: Experiment | None
    # What was stored, and then how the file was read.
    notes: list[str]
    warnings: list[str]


def store_log(store: Store, log: Log, file: str, name: str, *, append: bool, dry_run: bool) -> Imported:
    causes = {cause: list(places) for cause, places in log.left_out.items()}
    for trace in [trace for trace in log.kept if trace.left_out]:
        causes.setdefault(trace.left_out, []).append(trace.calls[0]["place"])
    if not log.entries and not (append and log.kept):
        raise InputError(f"{file} has no answers. {_left_out('it', causes)}".strip())
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(store.database.write())
        if not (append or dry_run):
            suite = Suite(name=store.check_name(name), cases=())
            store.create(name, suite, [], plan=None, provenance=Provenance(logs=()), total=0)
        experiment = store.named(name) if append or not dry_run else None
        if experiment and not experiment.logged:
            raise InputError(f"'{experiment.name}' was not made from a log, so none can be added to it.")
        if experiment and not dry_run:
            # This refuses while a job is scoring it, since that job has read its questions already.
            stack.enter_context(store.lease(experiment.id))
        change = _Change(store, experiment, log, file)
        if experiment and not dry_run:
            change.write(experiment)
    verb = ("Would add" if append else "Would import") if dry_run else "Added" if append else "Imported"
    new = counted(len(change.added) - change.completed, "answer")
    said = f"{verb} {new} {'to' if append else 'as'} {name}."
    failed = sum(trial.status in AGENT_FAILURES for trial in change.added)
    lost = sum(trial.status == "provider_error" for trial in change.added)
    counts = {
        "It had the other {:,} already.": len(log.entries) - len(change.added),
        "Stored answers that this file completes: {:,}.": change.completed,
        "Questions that gain a reference or a rubric: {:,}.": change.referenced,
        "Errors and empty answers, which will score 0: {:,}.": failed,
        "Answers lost to a service's failure, which count as missing: {:,}.": lost,
    }
    notes = [said, *(note.format(count) for note, count in counts.items() if count), *log.notes]
    warnings = [_left_out(f"{file}, and so of every score", causes)] if causes else []
    return Imported(store.get(experiment.id) if experiment and not dry_run else None, notes, warnings)


def _left_out(of: str, causes: Mapping[str, Sequence[str]]) -> str:
    listed = [f"{len(places):,} {cause} (such as {places[0]})" for cause, places in causes.items()]
    return f"Left out of {of}: {', '.join(listed[:10])}." if listed else ""


class _Change:
    """What a file does to an experiment. Nothing is stored until `write`."""

    def __init__(self, store: Store, experiment: Experiment | None, log: Log, file: str) -> None:
        self._store, self._log, self._file = store, log, file
        stored = logs.answers(store.database, experiment.id) if experiment else {}
        cases = {case.id: case for case in store.suite(experiment).cases} if experiment else {}
        earlier = (experiment and experiment.provenance.logs) or ()
        log.entries = entries = _named(log.entries, stored.values(), cases.values())
        same_name = {number for number, each in enumerate(earlier) if each.file == file}
        known = find_known([it.trial for it in entries], stored, {it.id for it in log.kept}, same_name)
        self.added: list[Trial] = []
        self.completed = 0
        self._removed = set(known.withdrawn)
        replicates = Counter[tuple[str, str, str]]()
        for trial in stored.values():
            replicates[trial.key[:3]] = max(replicates[trial.key[:3]], trial.replicate)
        for at, entry in enumerate(entries):
            if at in known.same:
                continue
            trial = replace(entry.trial, log_file=len(earlier), replicate=replicates[entry.trial.key[:3]] + 1)
            if id := known.completed.get(at):
                old = store.trials.get(id).trial
                if _substance(old) == _substance(trial):
                    continue
                self._removed.add(id)
                self.completed += 1
                # Human labels on the same words stay. A scorer may have read what has changed.
                scores = old.scores if old.answer == trial.answer else {}
                kept = {name: score for name, score in scores.items() if score.scorer == PERSON}
                replicate = old.replicate if old.key[:3] == trial.key[:3] else trial.replicate
                trial = replace(trial, log_file=old.log_file, replicate=replicate, scores=kept)
            replicates[trial.key[:3]] = max(replicates[trial.key[:3]], trial.replicate)
            self.added.append(trial)
        staying = [trial for id, trial in stored.items() if id not in self._removed]
        self._total = len(staying) + len(self.added)
        if self._total > MAX_TRIALS:
            raise InputError(
                f"An experiment holds at most {MAX_TRIALS:,} answers. Import {file} under a new name."
            )
        # A failure that names no model may have been stored before any answer said which one it was.
        answered = _models([*staying, *self.added])
        self._moved = {}
        for id, trial in stored.items():
            models = answered[trial.architecture]
            lone = trial.model == NO_MODEL and not trial.answer and id not in self._removed
            if lone and len(models) == 1 and NO_MODEL not in models:
                key = min(models), trial.architecture, trial.case_id
                replicates[key] += 1
                self._moved[id] = min(models), replicates[key]
        asked = {trial.case_id for trial in (*staying, *self.added)}
        self._cases = _questions({id: case for id, case in cases.items() if id in asked}, entries, file)
        self.referenced = sum(
            (it.answers, it.rubric) != (cases[it.id].answers, cases[it.id].rubric)
            for it in self._cases
            if it.id in cases
        )

    def write(self, experiment: Experiment) -> None:
        store, id = self._store, experiment.id
        logs.keep_traces(store.database, id, self._log.kept)
        logs.remove_answers(store.database, id, self._removed)
        logs.move_answers(store.database, self._moved)
        # A few new references must not change how the earlier answers are scored.
        labels = find_labels(self._cases) or store.suite(experiment).labels
        suite = Suite(name=experiment.suite, cases=self._cases, labels=labels)
        store.use_questions(id, suite, [case.id for case in self._cases])
        store.trials.add(id, self.added)
        store.spending.add_imported(id, self.added)
        files = list(experiment.provenance.logs or ())
        lasting = dict(experiment.provenance.warnings)
        lasting["traces"] = _left_out("every score", logs.left_out(store.database, id))
        if self.added:
            # A file that has grown has all that its earlier self left out.
            lasting |= {
                f"log {number}": ""
                for number, each in enumerate(files)
                if each.file == self._file and len(self.added) < len(self._log.entries)
            }
            lasting[f"log {len(files)}"] = _left_out(
                f"{self._file}, and so of every score", self._log.left_out
            )
            files.append(ImportedLog(file=self._file, answers=len(self._log.entries)))
        for score in store.trials.score_names(id) if self.added or self.referenced else ():
            # Under the topic that scoring it again clears.
            lasting[f"rescoring {score}"] = (
                f"Answers added later have no {score} score. Score it again to cover them."
            )
        named = f"{files[0].file} and {counted(len(files) - 1, 'later file')}" if files[1:] else files[0].file
        facts = {"logs": files, "warnings": lasting, "conditions": [f"Logged answers, from {named}."]}
        store.update(id, total=self._total, provenance=experiment.provenance.changed(**facts))


def _substance(trial: Trial) -> object:
    """What must differ for a trace that is read again to replace its stored answer."""
    measured = trial.usage, trial.latency_s, trial.trajectory, len(trial.spans)
    return trial.key[:3], trial.status, trial.answer, measured


def _models(trials: Collection[Trial]) -> defaultdict[str, set[str]]:
    """The models that gave an answer, by architecture."""
    found = defaultdict[str, set[str]](set)
    for trial in trials:
        if trial.answer:
            found[trial.architecture].add(trial.model or NO_MODEL)
    return found


def _named(entries: Sequence[Entry], stored: Collection[Trial], cases: Collection[Case]) -> list[Entry]:
    """Give each entry its cell and case id. The same words are one question, so cells and days are paired."""
    trials = [replace(entry.trial, architecture=entry.trial.architecture or "logged") for entry in entries]
    answered = _models(trials) or _models(stored)
    spans = ((trial.architecture, span) for trial in trials if trial.answer for span in trial.spans)
    helping = {(architecture, span.name) for architecture, span in spans if span.kind == "model"}
    ids = {_words(case): case.id for case in reversed(list(cases))}
    named = []
    for entry, trial in zip(entries, trials, strict=True):
        model, models = trial.model, answered[trial.architecture]
        # A failure may name no model, or a router's. In a cell of its own it would flatter the one that answers.
        if not trial.answer and model not in models and (not model or (trial.architecture, model) in helping):
            model = min(models) if len(models) == 1 else ""
        words = _words(entry)
        id = ids.setdefault(words, trial.case_id or f"q{words[:12]}")
        placed = replace(trial, model=model or NO_MODEL, case_id=trial.case_id or id)
        named.append(replace(entry, trial=placed))
    return named


def _questions(cases: Mapping[str, Case], entries: Sequence[Entry], file: str) -> tuple[Case, ...]:
    """Add the entries' questions, references, rubrics and tags to the cases."""
    grown: dict[str, dict[str, Any]] = {}
    for entry in entries:
        id = entry.trial.case_id
        if id not in grown:
            new = Case.model_construct(id=id, question=entry.question, history=entry.history)
            case = cases.get(id, new)
            place = f"{file}, {entry.place}"
            grown[id] = vars(case) | {"tags": dict.fromkeys(case.tags), "words": _words(case), "place": place}
        found = grown[id]
        if found["words"] != _words(entry):
            raise InputError(
                f"{file}, {entry.place}: case_id {id} has a different question in an earlier row or file. "
                "To pair answers by their questions' words, ignore the case_id column."
            )
        expected = ("answers", "reference", entry.references), ("rubric", "rubric", entry.rubric)
        for name, what, given in expected:
            if found[name] and given and {*found[name]} != {*given}:
                raise InputError(
                    f"{file}, {entry.place}: this question has a different {what} in an earlier row or file. "
                    "Make them agree, or give each its own case_id."
                )
            found[name] = found[name] or given
        found["tags"] |= dict.fromkeys(entry.tags)
    made = dict(cases)
    for id, found in grown.items():
        fields = {name: found[name] for name in Case.model_fields} | {"tags": tuple(found["tags"])}
        made[id] = validated(Case, fields, found["place"])
    return tuple(made.values())


def _words(asked: Entry | Case) -> str:
    return fingerprint([asked.history, normalize("NFC", asked.question).split()])
