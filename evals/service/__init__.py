"""What a person can ask for. `runs` starts work for everyone, and `Workspace` adds a room's rules for the pages."""

from bakeoff.evals.service.chat import Chat
from bakeoff.evals.service.improver import Improver
from bakeoff.evals.service.workspace import Workspace, start_services

__all__ = ["Chat", "Improver", "Workspace", "start_services"]
