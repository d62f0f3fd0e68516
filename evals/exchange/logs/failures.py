"""A log's failures, as questions to try the next version on."""

from collections.abc import Mapping

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.sampling import Sample
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.trial import PERSON
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites.saved import add_cases, add_new_cases, saved_names


def failed_cases(store: Store, experiment: Experiment, score: str | None, under: float) -> list[Case]:
    """The cases on which some answer failed. A human label outranks the score."""
    if not experiment.logged:
        raise InputError(f"'{experiment.name}' was not made from a log. Its questions are in its suite.")
    results = Results(store, experiment)
    if score and score not in results.score_names:
        raise InputError(
            f"'{experiment.name}' has no score called '{score}'. It has: {', '.join(results.score_names) or 'none'}."
        )
    if not 0 < under <= 1:
        raise InputError(f"Scores run from 0 to 1, so a failure cannot be one under {under:g}.")
    values = results.scores.get(score or results.lead_score)
    given = {} if values is None else dict(zip(results.trials["id"], values, strict=True))
    # A label says whether the answer is right, which is not what a score asked for by name may measure.
    labels: Mapping[str, float] = results.reviewed.labels if score in (None, "answer") else {}
    items = {
        each.trial_id: each.item for tried in Sample(store, experiment).questions.values() for each in tried
    }
    failed = set()
    columns = ["id", "case_id", "status", "answer_scorer"]
    for id, case_id, status, scorer in store.trials.rows(experiment.id, columns):
        value = given.get(id, 1.0)
        if scorer != PERSON:
            value = labels.get(items.get(id, ""), value)
        if status != "provider_error" and (status != "ok" or value < under):
            failed.add(case_id)
    return [case for case in results.suite.cases if case.id in failed]


def save_failures(store: Store, experiment: Experiment, suite: str, score: str | None, under: float) -> str:
    """Add the failed cases to a saved suite, which is made if need be, and say what was saved."""
    cases = failed_cases(store, experiment, score, under)
    if not cases:
        raise InputError(
            f"No answer in '{experiment.name}' is known to have failed. Score or review it first."
        )
    # The log's further columns may hold its output, or who asked.
    cases = [case.model_copy(update={"metadata": {}}) for case in cases]
    if suite in saved_names():
        said = add_new_cases(suite, cases)
    else:
        said = f"Saved {counted(len(add_cases(suite, cases)), 'question')} as the suite {suite}."
    if bare := sum(not case.answers and not case.rubric for case in cases):
        said += (
            f" The log gives no reference for {counted(bare, 'question')}, and its answers are not taken for one. "
            "Write references on Suites, or run with a rubric."
        )
    return said
