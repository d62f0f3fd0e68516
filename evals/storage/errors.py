"""Why the store could not do what was asked."""

from bakeoff.agents.runtime.errors import KnownError


class StoreError(KnownError):
    """The store is full, locked or damaged."""


class Busy(KnownError):
    """Another process is running the experiment."""
