"""Why the store could not do what was asked."""


class StoreError(Exception):
    """A write failed, most likely on a full disk. What was stored before it is whole."""


class Busy(Exception):
    """Another process is running the experiment."""
