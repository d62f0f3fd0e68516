"""A lending library. Its archive gives a result too long for a small context."""

import random
from datetime import date, timedelta
from itertools import product
from typing import Any

from bakeoff.agents.tools.catalogue.bundled.records import TOWNS, entry, named, own

# Title, author, pages, branch.
_BOOKS = {
    "L101": ("The Salt Almanac", "Odile Farrowby", 312, "Kestrow"),
    "L214": ("Nine Drowned Bells", "Tamsin Orlock", 487, "Marlpen"),
    "L356": ("A Grammar of Gulls", "Peregrin Voskell", 169, "Ulverhithe"),
}
_MEMBERS = {"Ansa Threlk": "M48", "Corwin Maddle": "M73"}
_LOANS = {"M48": {"L214": "2031-03-09"}, "M73": {"L356": "2031-04-21"}}
_HOURS = {
    "Brindlemouth": "10:00-16:00",
    "Kestrow": "08:45-19:15",
    "Ulverhithe": "11:00-15:00",
    "Marlpen": "09:20-17:40",
}
_TODAY = date(2031, 3, 1)
_LOAN = timedelta(days=21)


def search_books(query: str) -> list[dict[str, str]]:
    """Find a book's id by title or author."""
    return [
        {"book_id": id, "title": title}
        for id, (title, author, *_) in _BOOKS.items()
        if query.strip().casefold() in f"{title} by {author}".casefold()
    ]


def book_details(book_id: str) -> dict[str, Any]:
    """A book's author, pages and branch town."""
    fields = ("title", "author", "pages", "branch")
    return dict(zip(fields, entry(_BOOKS, book_id, "book id"), strict=True))


def find_member(name: str) -> str:
    """A library member's id."""
    return entry(_MEMBERS, name, "member")


def list_loans(member_id: str) -> dict[str, str]:
    """A member's borrowed books and due dates."""
    return entry(own("loans", _LOANS), member_id, "member id")


def borrow_book(member_id: str, book_id: str) -> str:
    """Lend a book to a member."""
    book = named(_BOOKS, book_id, "book id")
    if any(book in loans for loans in own("loans", _LOANS).values()):
        raise ValueError(f"{book} is out on loan.")
    list_loans(member_id)[book] = due = str(_TODAY + _LOAN)
    return f"Lent until {due}."


def renew_loan(member_id: str, book_id: str) -> str:
    """Extend a member's loan."""
    loans = list_loans(member_id)
    book = named(loans, book_id, "loan of")
    loans[book] = str(date.fromisoformat(loans[book]) + _LOAN)
    return f"Renewed until {loans[book]}."


def library_hours(town: str) -> str:
    """A library branch's opening hours."""
    return entry(_HOURS, town, "town")


def read_ship_register() -> str:
    """The archive's list of ships and home ports."""
    first = ("Amber", "Bold", "Cinder", "Dusky", "Errant", "Frosty", "Gilded", "Hasty", "Idle", "Jolly")
    second = ("Auk", "Bream", "Coot", "Dunlin", "Eider", "Fulmar", "Grebe", "Heron", "Ibis", "Jackdaw")
    third = ("Pride", "Venture", "Folly")
    # Only random() is promised to give the same numbers in every Python.
    draw = random.Random(5).random
    towns = list(TOWNS)
    return "\n".join(
        f"{a} {b} {c}: built {1820 + int(draw() * 110)}, home port {towns[int(draw() * 4)]}."
        for a, b, c in product(first, second, third)
    )
