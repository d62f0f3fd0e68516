"""Messages whose next step depends on where they are shown: a flag in a terminal, or a widget on a page."""

from typing import Self, SupportsIndex


class Message(str):
    """As a string it is the terminal's wording. Formatting or storing it keeps that wording alone."""

    on_page: str

    def __new__(cls, text: str, on_page: str = "") -> Self:
        message = super().__new__(cls, text)
        message.on_page = on_page
        return message

    def __str__(self) -> str:
        # So that `str(error)` keeps both wordings.
        return self

    def __radd__(self, before: str) -> "Message":
        return Message(f"{before}{self}", f"{before}{self.on_page}")

    def replace(self, old: str, new: str, count: SupportsIndex = -1, /) -> "Message":
        return Message(super().replace(old, new, count), self.on_page.replace(old, new, count))


def worded(cause: str, *, terminal: str = "", page: str = "") -> Message:
    """What happened, followed by the next step in each place."""
    return Message(f"{cause} {terminal}".rstrip(), f"{cause} {page}".rstrip())
