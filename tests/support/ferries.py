"""Twelve questions that `good` gets right and `poor` gets wrong, run from the command line."""

import pytest

from support.island import competent
from support.server import Raw


@pytest.fixture
def ferries(bakeoff, island):
    rows = "".join(f"How many ride ferry {number}?,140\n" for number in range(12))
    (island / "questions.csv").write_text(f"question,answer\n{rows}")

    def run(*flags, model="good", arch="chain"):
        common = ["--suite", island, "--replicates", 1, "--retries", 0]
        return bakeoff("run", *common, "--model", f"openai:{model}", "--arch", arch, *flags)

    return run


def no_judge(request):
    return Raw(503) if request.model == "judge" else competent(request)


def stop_after(store, name, trials):
    """Leave a finished experiment as a stop after so many trials would have."""
    id = store.named(name).id
    with store.database.write() as db:
        later = "SELECT id FROM trials WHERE experiment_id = ? ORDER BY id LIMIT -1 OFFSET ?"
        db.execute(f"DELETE FROM trials WHERE id IN ({later})", [id, trials])
        store.update(id, done=trials, state="stopped")
