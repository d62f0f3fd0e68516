"""The recorded experiment that ships with Bakeoff, so that the first screen has something on it."""

import json
import lzma
from pathlib import Path

from bakeoff.evals.records.experiment import SAMPLE_ID, Experiment
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.provenance import Provenance
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.storage.store import Store
from bakeoff.evals.storage.traces import decode_trial, encode_trial

SAMPLE = DATA / "sample.json.xz"


def write_sample(store: Store, experiment: Experiment, label: str, path: Path) -> None:
    assert experiment.plan
    labelled = experiment.provenance.changed(conditions=(label, *experiment.provenance.conditions))
    recording = {
        "suite": store.suite(experiment, documents=True, whole=True).model_dump(mode="json"),
        "case_ids": [case.id for case in store.suite(experiment).cases],
        "plan": experiment.plan.model_dump(mode="json"),
        "created": experiment.created,
        "provenance": labelled.recorded(),
        "trials": [encode_trial(stored.trial) for stored in store.trials.each(experiment.id)],
    }
    path.write_bytes(lzma.compress(json.dumps(recording).encode()))


def add_sample(store: Store) -> None:
    """Add the recorded sample to a store, only once, so that it stays deleted if the user deletes it."""
    marker = store.home / "sample-added"
    if marker.exists() or not SAMPLE.exists():
        return
    recording = json.loads(lzma.decompress(SAMPLE.read_bytes()))
    trials = list(map(decode_trial, recording["trials"]))
    with store.database.write():
        if SAMPLE_ID not in store.listing():
            store.create(
                store.unused_name("recorded sample"),
                Suite.model_validate(recording["suite"]),
                recording["case_ids"],
                plan=Plan.model_validate(recording["plan"]),
                provenance=Provenance.model_validate(recording["provenance"]),
                total=len(trials),
                id=SAMPLE_ID,
            )
            store.trials.add(SAMPLE_ID, trials)
            store.update(SAMPLE_ID, state="done", created=recording["created"])
    marker.touch()
