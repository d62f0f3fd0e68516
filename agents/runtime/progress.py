"""How slow set-up, such as a download or an index, says where it has got to."""

from collections.abc import Callable

# What is happening, and the share done if that is known. It may be called from any thread.
Progress = Callable[[str, float | None], None]


def silent(doing: str, share: float | None) -> None:
    """Report nothing."""
