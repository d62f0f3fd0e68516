"""Which of a file's answers are stored already, and which stored ones it has since completed."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bakeoff.evals.exchange.logs.entries import NO_ANSWER, NO_MODEL, Entry
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.trial import Trial


@dataclass
class Known:
    """By their places among the entries, with the ids of stored trials."""

    same: dict[int, int] = field(default_factory=dict)
    completed: dict[int, int] = field(default_factory=dict)
    # Stored from a part of a trace, and no answer now that more of it has come.
    withdrawn: set[int] = field(default_factory=set)


def find_known(
    entries: Sequence[Entry],
    stored: Mapping[int, Trial],
    cases: Mapping[str, Case],
    traces: Collection[str],
    same_name: Collection[int],
) -> Known:
    """`traces` were read afresh. `same_name` are the numbers of the earlier files that had this one's name."""
    known = Known()
    traced = {trial.log_key: id for id, trial in stored.items() if trial.log_key.partition(" ")[2] in traces}
    known.completed = {
        at: traced[it.trial.log_key] for at, it in enumerate(entries) if it.trial.log_key in traced
    }
    known.withdrawn = {*traced.values()} - {*known.completed.values()}
    free = defaultdict[object, list[int]](list)
    for at in reversed([at for at in range(len(entries)) if at not in known.completed]):
        free[_words(entries[at].trial)].append(at)
    # Two exports may overlap. Where they give times, that shows answer by answer.
    timed = defaultdict[object, list[int]](list)
    files = defaultdict[int | None, list[int]](list)
    for id, trial in stored.items():
        if not trial.log_key:
            (timed[_words(trial), _when(trial)] if _when(trial) else files[trial.log_file]).append(id)
    for words, places in free.items():
        known.same |= {
            at: ids.pop() for at in places[::-1] if (ids := timed.get((words, _when(entries[at].trial))))
        }
        places[:] = [at for at in places if at not in known.same]
    by_case = defaultdict[str, list[int]](list)
    for at in sorted(at for places in free.values() for at in places):
        by_case[entries[at].trial.case_id].append(at)

    def completion(id: int, among: Iterable[int], taken: Collection[int]) -> int | None:
        old = stored[id]
        for at in among if old.status == "ok" or old.error == NO_ANSWER else ():
            new = entries[at].trial
            grew = new.answer.startswith(old.answer) and entries[at].question.startswith(
                cases[old.case_id].question
            )
            alike = _when(old) in (None, _when(new)) and (
                old.status != "ok" or old.model in (new.model, NO_MODEL)
            )
            if (
                new.answer
                and grew
                and alike
                and at not in taken
                and at not in known.same
                and at not in known.completed
            ):
                return at
        return None

    for id in [
        id
        for ids in timed.values()
        for id in ids
        if stored[id].started_at and stored[id].log_file in same_name
    ]:
        if (later := completion(id, by_case[stored[id].case_id], ())) is not None:
            known.completed[later] = id
    # With no time, the same words may as well have been said again. They were not if a whole file comes again.
    everything = [id for ids in files.values() for id in ids]
    for file, ids in [(-1, everything), *files.items()]:
        left = {
            words: [at for at in free.get(words, ()) if at not in known.same]
            for words in {_words(stored[id]) for id in ids}
        }
        same = {left[words].pop(): id for id in ids if left[words := _words(stored[id])]}
        missing = [] if file == -1 else sorted({*ids} - {*same.values()})
        grown: dict[int, int] = {}
        for id in missing:
            # The last row may have been cut anywhere. In a file of the same name, any reply may have gone on.
            among = by_case[stored[id].case_id] if file in same_name else []
            among = [*among, *range(len(entries))] if id == ids[-1] and (same or file in same_name) else among
            if (later := completion(id, among, ChainMap(same, grown))) is None:
                break
            grown[later] = id
        nothing_new = len(same) + len(known.same) + len(known.completed) == len(entries)
        if file == -1 and nothing_new and not any(_when(entries[at].trial) for at in same):
            known.same |= same
            break
        if file != -1 and len(grown) == len(missing):
            known.same |= same
            known.completed |= grown
    return known


def _words(trial: Trial) -> object:
    return trial.model, trial.architecture, trial.case_id, trial.answer


def _when(trial: Trial) -> object:
    return trial.started_at or (trial.metadata or {}).get("day")
