"""Which of a file's answers are stored already, and which stored ones it has since completed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from bakeoff.evals.exchange.logs.entries import NO_ANSWER, NO_MODEL
from bakeoff.evals.records.trial import Trial


@dataclass
class Known:
    """`same` and `completed` map a new answer's index to the id of the stored trial that it repeats or finishes."""

    same: dict[int, int] = field(default_factory=dict)
    completed: dict[int, int] = field(default_factory=dict)
    # Stored from a part of a trace, and no answer now that more of it has come.
    withdrawn: set[int] = field(default_factory=set)


def find_known(
    new: Sequence[Trial], stored: Mapping[int, Trial], traces: Collection[str], same_name: Collection[int]
) -> Known:
    """Match new answers to stored ones: by trace, then by time and words, then by the files' overlap.

    `traces` are the ids of those just read. `same_name` are the numbers of earlier files with this one's name.
    """
    known = Known()
    traced = {trial.log_key: id for id, trial in stored.items() if trial.log_key.partition(" ")[2] in traces}
    known.completed = {at: traced[trial.log_key] for at, trial in enumerate(new) if trial.log_key in traced}
    known.withdrawn = {*traced.values()} - {*known.completed.values()}
    # The places of the answers that are still unmatched, by their case and then their words.
    free = defaultdict[str, defaultdict[object, dict[int, None]]](lambda: defaultdict(dict))
    timed = defaultdict[object, list[int]](list)
    files = defaultdict[int | None, list[int]](list)
    for id, trial in stored.items():
        if not trial.log_key:
            (timed[_words(trial), _when(trial)] if _when(trial) else files[trial.log_file]).append(id)
    for at, trial in enumerate(new):
        # Two exports may overlap. Where they give times, that shows answer by answer.
        if at not in known.completed and (ids := timed.get((_words(trial), _when(trial)))):
            known.same[at] = ids.pop()
        elif at not in known.completed:
            free[trial.case_id][_words(trial)][at] = None

    def match(ids: Sequence[int]) -> tuple[dict[int, int], list[int]]:
        """Pair these stored answers with new ones that have the same words. Also return the ids left over."""
        places = {_words(stored[id]): iter(free[stored[id].case_id][_words(stored[id])]) for id in ids}
        found = [(next(places[_words(stored[id])], None), id) for id in ids]
        return {at: id for at, id in found if at is not None}, [id for at, id in found if at is None]

    def complete(ids: Sequence[int], taken: Collection[int]) -> dict[int, int]:
        found: dict[int, int] = {}
        for id in ids:
            places = (at for each in free[stored[id].case_id].values() for at in each)
            later = (
                at for at in places if not (at in taken or at in found) and _extends(stored[id], new[at])
            )
            found |= dict.fromkeys(islice(later, 1), id)
        return found

    def take(same: Mapping[int, int], completed: Mapping[int, int]) -> None:
        known.same |= same
        known.completed |= completed
        for at in (*same, *completed):
            del free[new[at].case_id][_words(new[at])][at]

    unmatched = [id for ids in timed.values() for id in ids if stored[id].log_file in same_name]
    take({}, complete([id for id in unmatched if stored[id].started_at], ()))
    # With no time, the same words may as well have been said again. They were not if the log's end opens this file,
    untimed = [at for at, trial in enumerate(new) if not (trial.log_key or _when(trial))]
    for way in (1, -1):  # An export may put the newest first.
        ids, places = [id for each in files.values() for id in each[::way]], untimed[::way]
        if size := _overlap([_words(stored[id]) for id in ids], [_words(new[at]) for at in places]):
            take(dict(zip(places[:size], ids[-size:], strict=True)), {})
            seen = {*ids[-size:]}
            files.update({file: [id for id in each if id not in seen] for file, each in files.items()})
            break
    # if a whole file comes again,
    same, _ = match([id for ids in files.values() for id in ids])
    timed_ones = any(_when(new[at]) for at in same)
    if len(same) + len(known.same) + len(known.completed) == len(new) and not timed_ones:
        take(same, {})
    # or if this one holds all of an earlier file, whose last row or unanswered turns may have been finished since.
    for file, ids in files.items():
        same, missing = match(ids)
        may_grow = file in same_name or (same and missing == ids[-1:])
        if len(completed := complete(missing if may_grow else [], same)) == len(missing):
            take(same, completed)
    return known


def _overlap(old: Sequence[object], new: Sequence[object]) -> int:
    """How many items both end `old` and open `new`. One, however often repeated, may be chance."""
    for size in range(min(len(old), len(new)), 1, -1):
        if old[-1] == new[size - 1] and all(old[at - size] == new[at] for at in range(size)):
            return size if len({*new[:size]}) > 1 else 0
    return 0


def _extends(old: Trial, new: Trial) -> bool:
    """Whether the new answer is the old one, written further."""
    unfinished = old.error == NO_ANSWER or (old.status == "ok" and old.model in (new.model, NO_MODEL))
    grew = len(new.answer) > len(old.answer) and new.answer.startswith(old.answer)
    return unfinished and grew and old.architecture == new.architecture and _when(old) in (None, _when(new))


def _words(trial: Trial) -> object:
    return trial.model, trial.architecture, trial.case_id, trial.answer


def _when(trial: Trial) -> object:
    return trial.started_at or (trial.metadata or {}).get("day")
