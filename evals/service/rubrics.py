"""What scoring by a rubric would take, and removing one."""

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Shared
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.judging import answers_for
from bakeoff.evals.jobs.scoring_pass import setup_of
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.storage.store import Store


def count_to_score(
    store: Store, experiment: Experiment, name: str, rubric: Rubric, judge: str, credentials: Credentials
) -> int:
    """The answers that the judge would be asked about. It is not asked again for a score that it has given."""
    by_case = answers_for(store, experiment.id, store.suite(experiment), rubric)
    wanted = {id for trials in by_case.values() for id in trials}
    earlier = experiment.provenance.passes.get(name)
    if earlier and experiment.rubrics.get(name) == rubric:
        judge = ModelRef.parse(judge)
        address = Job(Shared(store.home), credentials).resources.address_of(judge)
        given = store.trials.scored_since(experiment.id, name, earlier.since)
        same = {
            scorer
            for scorer in set(given.values())
            if scorer.rpartition("/")[0] == f"judge/{judge}"
            and setup_of(store, experiment, scorer, address) == earlier.setup
        }
        wanted -= {id for id, scorer in given.items() if scorer in same}
    return len(wanted)


def remove_rubric(store: Store, id: str, name: str) -> None:
    """Delete a rubric and its scores. What they cost stays in the experiment's spending."""

    def without(plan: Plan | None) -> Plan | None:
        return plan and plan.model_copy(
            update={"rubrics": {n: r for n, r in plan.rubrics.items() if n != name}}
        )

    with store.lease(id):
        experiment = store.get(id)
        if name not in experiment.rubrics:
            raise InputError(f"'{experiment.name}' has no rubric called {name}.")
        results = Results(store, experiment)
        if results.race and results.lead_score == name:
            raise InputError(f"The race dropped cells by {name}, so that rubric has to stay.")
        topics = f"rescoring {name}", f"endpoint that judged {name}"
        with store.database.write():
            old = store.get(id).provenance
            provenance = old.changed(
                rubrics={each: it for each, it in old.rubrics.items() if each != name},
                passes={each: it for each, it in old.passes.items() if each != name},
                warnings={topic: it for topic, it in old.warnings.items() if topic not in topics},
                scoring=without(old.scoring),
                terms=old.terms.model_copy(update={"score": None}) if old.terms.score == name else old.terms,
            )
            store.trials.remove_score(id, name)
            message = "" if experiment.state == "done" else experiment.message
            store.update(id, provenance=provenance, plan=without(experiment.plan), message=message)
