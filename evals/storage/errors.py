"""Why the store could not do what was asked."""

from bakeoff.agents.runtime.errors import KnownError


class StoreError(KnownError):
    """A write failed, most likely on a full disk. What was stored before it is whole."""


class Busy(KnownError):
    """Another process is running the experiment."""
