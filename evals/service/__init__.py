"""Everything that a person can ask for from a page, with a room's rules applied when there is one."""

from bakeoff.evals.service.judging import Judging
from bakeoff.evals.service.preparations import Preparations
from bakeoff.evals.service.runs import Runs
from bakeoff.evals.service.worker.chat import Chat
from bakeoff.evals.service.worker.client import Worker
from bakeoff.evals.service.worker.improver import Improver
from bakeoff.evals.storage.sample import add_sample
from bakeoff.evals.storage.store import Store

__all__ = ["Chat", "Improver", "Workspace", "start_services"]


def start_services() -> tuple[Store, Worker]:
    """What all of an app's workspaces share."""
    store = Store()
    add_sample(store)
    return store, Worker()


class Workspace(Runs, Judging, Preparations):
    """One visitor's way to the store and the worker. Each base class has one job."""
