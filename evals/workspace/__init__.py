"""Everything that a person can ask for from a page, with a room's rules applied when there is one."""

from bakeoff.evals.storage.sample import add_sample
from bakeoff.evals.storage.store import Store
from bakeoff.evals.worker.chat import Chat
from bakeoff.evals.worker.client import Worker
from bakeoff.evals.worker.improver import Improver
from bakeoff.evals.workspace.judging import Judging
from bakeoff.evals.workspace.preparations import Preparations
from bakeoff.evals.workspace.runs import Runs

__all__ = ["Chat", "Improver", "Workspace", "start_services"]


def start_services() -> tuple[Store, Worker]:
    """What all of an app's workspaces share."""
    store = Store()
    add_sample(store)
    return store, Worker()


class Workspace(Runs, Judging, Preparations):
    """One visitor's way to the store and the worker. Each base class has one job."""
