from pathlib import Path

import pytest

from bakeoff.evals.exchange.logs.reading import Importing, import_file


@pytest.fixture
def read(store):
    """Imports a file as `log`, and gives each of that experiment's answers with its case."""

    def read(file, name="log", **asked):
        experiment = import_file(store, Path(file), Importing(name, **asked)).experiment
        cases = {case.id: case for case in store.suite(experiment).cases}
        return [(cases[each.trial.case_id], each.trial) for each in store.trials.each(experiment.id)]

    return read
