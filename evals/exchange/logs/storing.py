"""Store a log as an experiment, or add it to one. All of it is stored, or none."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any
from unicodedata import normalize

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import OwnAgent, Passage, Retrieved
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.values import map_texts
from bakeoff.evals.exchange.logs.entries import Entry, Log
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import MAX_TRIALS
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.provenance import ImportedLog, Provenance
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.records.validation import validated
from bakeoff.evals.storage.store import Store

NO_MODEL = "unknown"
NO_ARCHITECTURE = "logged"


@dataclass(frozen=True)
class Imported:
    experiment: Experiment
    # What was stored, and then how the file was read.
    notes: list[str]
    warnings: list[str]


def store_log(store: Store, log: Log, file: str, name: str, *, append: bool) -> Imported:
    left_out = [f"{count:,} {why}" for why, count in log.left_out.items() if count]
    if not log.entries:
        raise InputError(
            f"{file} has no answers." + (f" Left out of it: {', '.join(left_out)}." if left_out else "")
        )
    warnings = [f"Left out of {file}, and so of every score: {', '.join(left_out)}."] if left_out else []
    with store.database.write():
        if not append:
            suite = Suite(name=store.check_name(name), cases=())
            store.create(name, suite, [], plan=None, provenance=Provenance(logs=()), total=0)
        experiment = store.named(name)
        if not experiment.logged:
            raise InputError(f"'{experiment.name}' was not made from a log, so none can be added to it.")
        # A job that is scoring it has read its questions already.
        lease = store.lease(experiment.id)
        try:
            added, notes = _add(store, experiment, log.entries, file, warnings)
        finally:
            lease.release()
    said = (
        f"{'Added' if append else 'Imported'} {counted(added, 'answer')} {'to' if append else 'as'} {name}."
    )
    if known := len(log.entries) - added:
        said += f" It had the other {known:,} already."
    return Imported(store.get(experiment.id), [said, *log.notes, *notes], warnings)


def _add(
    store: Store, experiment: Experiment, entries: Sequence[Entry], file: str, warnings: list[str]
) -> tuple[int, list[str]]:
    columns = ["model", "architecture", "case_id", "started_at", "answer"]
    stored = store.trials.rows(experiment.id, columns).fetchall()
    suite = store.suite(experiment)
    prints = _prints(entries)
    earlier = experiment.provenance.logs or ()
    # A log that has grown begins with what was read from it before.
    start = max((each.answers for each in earlier if prints.get(each.answers) == each.print), default=0)
    questions = _Questions(suite.cases)
    entries = _with_names(entries, {row[:2] for row in stored})
    shared = _shared_columns(entries)
    # Two exports may overlap. With no time, the same words may as well have been said again.
    timed = Counter(row for row in stored if row[3] is not None)
    replicates = Counter(row[:3] for row in stored)
    trials = []
    for entry in entries[start:]:
        key = entry.model, entry.architecture, questions.add(entry, shared)
        if timed[same := (*key, entry.started_at, entry.answer)]:
            timed[same] -= 1
            continue
        replicates[key] += 1
        trials.append(_trial(entry, key[2], replicates[key]))
    if not trials:
        return 0, []
    total = len(stored) + len(trials)
    if total > MAX_TRIALS:
        raise InputError(
            f"An experiment holds at most {MAX_TRIALS:,} answers. Import {file} under a new name."
        )
    lasting = experiment.provenance.warnings | {f"log {len(earlier)}": " ".join(warnings)}
    for score in store.trials.score_names(experiment.id):
        # Under the topic that scoring it again clears.
        lasting[f"rescoring {score}"] = (
            f"Answers added later have no {score} score. Score it again to cover them."
        )
    logs = [*earlier, ImportedLog(file=file, answers=len(entries), print=prints[len(entries)])]
    files = f"{earlier[0].file} and {counted(len(earlier), 'later file')}" if earlier else file
    facts = {"logs": logs, "warnings": lasting, "conditions": [f"Logged answers, from {files}."]}
    grown = Suite(name=suite.name, cases=tuple(questions.cases.values()))
    store.use_questions(experiment.id, grown, [case.id for case in grown.cases])
    store.trials.add(experiment.id, trials)
    store.spending.add_imported(experiment.id, trials)
    store.update(experiment.id, total=total, provenance=experiment.provenance.changed(**facts))
    failed = sum(trial.status not in ("ok", "provider_error") for trial in trials)
    notes = [f"Errors and empty answers will score 0: there are {failed:,}."] if failed else []
    if varying := sorted({name for entry in entries for name in entry.metadata} - shared):
        notes.append(f"Not kept, since answers to one question differ in them: {', '.join(varying[:12])}.")
    return len(trials), notes


def _prints(entries: Sequence[Entry]) -> dict[int, str]:
    """Of the first so many entries."""
    running = sha256()
    found = {}
    for count, each in enumerate(entries, 1):
        said = each.model, each.architecture, each.case_id, each.history, each.question, each.answer
        running.update(ascii((*said, each.started_at)).encode())
        found[count] = running.hexdigest()[:16]
    return found


def _with_names(entries: Sequence[Entry], cells: set[tuple[str, str]]) -> list[Entry]:
    """A failure often names no model. In a cell of its own it would flatter the model that it was meant for."""
    entries = [replace(entry, architecture=entry.architecture or NO_ARCHITECTURE) for entry in entries]
    models = defaultdict(set)
    named = {
        (entry.model or NO_MODEL, entry.architecture) for entry in entries if entry.answer or entry.model
    }
    for model, architecture in named or cells:
        models[architecture].add(model)
    only = {architecture: min(names) for architecture, names in models.items() if len(names) == 1}
    return [
        entry if entry.model else replace(entry, model=only.get(entry.architecture, NO_MODEL))
        for entry in entries
    ]


def _shared_columns(entries: Sequence[Entry]) -> set[str]:
    """The further columns that belong to the question: one that differs between its answers does not."""
    names = {name for entry in entries for name in entry.metadata}
    first: dict[object, dict[str, str]] = {}
    for entry in entries:
        other = first.setdefault(entry.case_id or (entry.history, entry.question), entry.metadata)
        names -= {name for name, _ in other.items() ^ entry.metadata.items()}
    return names


class _Questions:
    """The same words are the same question, so that cells and days are paired on it."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = {case.id: case for case in cases}
        self._ids = {_words(case): case.id for case in reversed(cases)}

    def add(self, entry: Entry, columns: set[str]) -> str:
        words = _words(entry)
        id = entry.case_id or self._ids.get(words) or f"q{words[:12]}"
        self._ids.setdefault(words, id)
        given: dict[str, Any] = {"answers": entry.references, "rubric": entry.rubric}
        if known := self.cases.get(id):
            if _words(known) != words:
                raise InputError(
                    f"{entry.place}: case_id {id} has a different question in an earlier row or file. "
                    "To pair answers by their questions' words, pass `--column case_id=`."
                )
            for name, what in (("answers", "reference"), ("rubric", "rubric")):
                had = getattr(known, name)
                if had and given[name] and {*had} != {*given[name]}:
                    raise InputError(
                        f"{entry.place}: this question has a different {what} in an earlier row or file. "
                        "Make them agree, or give each its own case_id."
                    )
                given[name] = had or given[name]
            given |= {"tags": tuple(dict.fromkeys([*known.tags, *entry.tags]))}
            if all(getattr(known, name) == value for name, value in given.items()):
                return id
        metadata = {name: text for name, text in entry.metadata.items() if name in columns}
        asked = {"id": id, "question": entry.question, "history": entry.history, "tags": entry.tags}
        fields = known.model_dump() if known else asked | {"metadata": metadata}
        self.cases[id] = validated(Case, fields | given, entry.place)
        return id


def _words(asked: Entry | Case) -> str:
    return fingerprint([asked.history, normalize("NFC", asked.question).split()])


def _trial(entry: Entry, case_id: str, replicate: int) -> Trial:
    status = entry.status
    if status in ("", "ok"):
        status = "ok" if entry.answer else "agent_error"
    return Trial(
        entry.model,
        entry.architecture,
        case_id,
        replicate,
        status,
        entry.answer,
        entry.error or ("" if status == "ok" else "The log has no answer, or says that it failed."),
        entry.steps,
        started_at=entry.started_at,
        latency_s=entry.latency_s,
        model_calls=sum(span.kind == "model" for span in entry.spans) or None,
        usage=entry.usage,
        cost_usd=entry.cost_usd,
        judge_cost_usd=0.0,
        spans=entry.spans,
        # So that documents which the log lacks count as unseen, and not as none.
        evidence=(*entry.retrieved, OwnAgent(())),
    )


def without_keys(entry: Entry, clean: Callable[[str], str]) -> Entry:
    """A log may hold the user's own key, in an error above all."""
    return replace(
        entry,
        question=clean(entry.question),
        answer=clean(entry.answer),
        error=clean(entry.error),
        history=tuple((role, clean(text)) for role, text in entry.history),
        metadata={name: clean(text) for name, text in entry.metadata.items()},
        retrieved=tuple(
            Retrieved(
                clean(each.query), tuple(Passage(clean(it.source), clean(it.text)) for it in each.passages)
            )
            for each in entry.retrieved
        ),
        spans=tuple(
            replace(
                span,
                given=map_texts(span.given, clean),
                returned=clean(span.returned),
                error=clean(span.error),
            )
            for span in entry.spans
        ),
    )
