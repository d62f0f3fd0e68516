"""Record what each start or resume of an experiment ran with, and warn where two of them differ."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from os.path import dirname
from pathlib import Path

from bakeoff.agents.processes.code_version import small_file_version
from bakeoff.evals.analysis.doubts import family_of, mixed_scorers
from bakeoff.evals.jobs.code_changes import code_versions, served
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.experiments import prompt_versions
from bakeoff.evals.jobs.project import MAX_FILES
from bakeoff.evals.records.provenance import Version
from bakeoff.evals.scoring.custom import function_of
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.storage.database import StoreError
from bakeoff.evals.trial.runner import Runner
from bakeoff.evals.trial.scorecard import Scorecard


def record_setup(job: ExperimentJob, runners: Iterable[Runner], scorecard: Scorecard) -> None:
    """Record the code, endpoints and scorers in use. Call it once the runners are prepared, before any trial."""
    code = code_versions(job.plan)
    had = served(job.store, job.id)
    # A column that has all its trials runs no more, so its code may have changed since.
    wanted = len(job.store.suite(job.experiment).cases) * job.plan.replicates
    running = {cell.variant.code_name for cell in job.plan.cells() if had[cell.key] < wanted}
    facts = {f"code of {name}": version for name, version in code.items() if name in running}
    facts |= {f"endpoint of {model}": job.resources.address_of(model) for model in job.plan.row_models}
    facts |= judge_facts(job, scorecard.scorers)
    record_versions(job, facts, had.total())
    warn_of_mixed_scorers(job, scorecard.scorers)
    coming = {
        name for each in scorecard.scorers for name in (each.name, *scorecard.names.given.get(each.name, ()))
    }
    for score in job.store.trials.scorers(job.id).keys() - coming:
        # Under the topic that scoring it again clears.
        job.warn(f"rescoring {score}", f"Later trials have no {score} score. Score it again to cover them.")
    began_with = job.experiment.provenance.prompts
    prompts = prompt_versions(job.plan, scorecard.kind)
    changed = ", ".join(name for name, now in prompts.items() if began_with.get(name, now) != now)
    if had and changed:
        job.warn("prompts", f"A built-in prompt changed part-way through ({changed}), so trials mix two.")
    for runner in runners:
        job.record_sent(runner.model)
    if not had:
        job.record(code=code)


def record_files(job: ExperimentJob, runner: Runner, written: set[str]) -> None:
    """Record the files that an agent has read. Those in `written` are the agents' own notes, and may change."""
    opened, name = runner.host.opened, runner.cell.variant.code_name
    known = job.store.get(job.id).provenance.files_read
    files = dict(known.get(name, {}))
    for path, version in opened:
        files[path] = list(dict.fromkeys([*files.get(path, ()), version]))[-2:]
    written.update(path for path, version in opened if not version)
    opened.clear()
    # A crowded folder holds documents, which must not push a prompt out.
    crowd = Counter(map(dirname, files))
    rank = {path: (len(files[path]) < 2, crowd[dirname(path)]) for path in files if path not in written}  # noqa: PTH120
    kept = sorted(rank, key=rank.__getitem__)
    _keep_files(job, known | {name: {path: files[path] for path in kept[:MAX_FILES]}}, written)


def forget_last_writes(job: ExperimentJob, runners: Iterable[Runner]) -> None:
    """Forget the files that agents wrote in trials that were not stored, or go on to write as they exit."""
    known = job.store.get(job.id).provenance.files_read
    before = {path: small_file_version(Path(path)) for files in known.values() for path in files}

    async def forget() -> None:
        written = {path for runner in runners for path, version in runner.host.opened if not version}
        written |= {path for path, version in before.items() if small_file_version(Path(path)) != version}
        with suppress(StoreError):
            _keep_files(job, known, written)

    job.resources.closers.append(forget)


def _keep_files(job: ExperimentJob, read: dict[str, dict[str, list[str]]], written: set[str]) -> None:
    read = {
        name: {path: files[path] for path in files if path not in written} for name, files in read.items()
    }
    if read != job.store.get(job.id).provenance.files_read:
        job.record(files_read=read)


def judge_facts(job: ExperimentJob, scorers: Iterable[Scorer]) -> dict[str, str | None]:
    return {
        f"endpoint that judged {scorer.name}": job.resources.address_of(scorer.judge.label)
        for scorer in scorers
        if isinstance(scorer, JudgedScorer)
    }


def record_versions(job: ExperimentJob, facts: Mapping[str, str | None], after: int | None) -> None:
    """Record versions, and warn of any that changed part-way through.

    `after` is how many trials came before them, or None if they scored old trials again. 0 stands for all trials.
    """
    versions = dict(job.store.get(job.id).provenance.versions)
    for fact, version in facts.items():
        # A version under which nothing was stored is forgotten.
        kept = [each for each in versions.get(fact, []) if after is None or (each.after or 0) < after]
        versions[fact] = kept if kept and kept[-1].value == version else [*kept, Version(version, after)]
        used = list(dict.fromkeys(str(each.value) for each in versions[fact]))
        mixed = f"The {fact} changed part-way through, so these results mix {' and '.join(used)}."
        _warn(job, fact, mixed if len(used) > 1 else "")
    job.record(versions=versions)


def warn_of_mixed_scorers(job: ExperimentJob, coming: Collection[Scorer] = ()) -> None:
    """Warn if one score has two scorers, among the stored scores and those that `coming` will give."""
    labels = job.store.trials.scorers(job.id)
    # Of two that do the same job, such as the judge and the match, only the first is ever asked.
    in_charge = {(scorer.name, family_of(scorer.label)): scorer for scorer in reversed(list(coming))}
    for scorer in in_charge.values():
        for name, given in labels.items():
            if scorer.name in (name, *map(function_of, given)):
                given.add(scorer.label)
    # The verdict reads the answers' scorers from the trials themselves.
    labels.pop("answer", None)
    _warn(job, "scorers", "\n".join(mixed_scorers(labels, job.experiment.name)))


def _warn(job: ExperimentJob, topic: str, warning: str) -> None:
    if warning or job.store.get(job.id).provenance.warnings.get(topic):
        job.warn(topic, warning)
