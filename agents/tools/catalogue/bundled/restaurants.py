"""A restaurant guide that takes bookings."""

from typing import Any, NamedTuple

from bakeoff.agents.tools.catalogue.bundled.records import TOWNS, code, entry, named, own


class _Place(NamedTuple):
    town: str
    cuisine: str
    rating: float
    phone: str
    address: str
    hours: str
    menu: dict[str, float]
    free: tuple[str, ...]


_PLACES = {
    "Gannet's Larder": _Place(
        *("Brindlemouth", "seafood", 4.7, "555-0141", "8 Capstan Row", "12:00-22:15"),
        menu={"smoked eel pie": 17.5, "crab broth": 9.25},
        free=("18:15", "20:45"),
    ),
    "Wrack and Ladle": _Place(
        *("Brindlemouth", "seafood", 3.9, "555-0168", "31 Netloft Lane", "11:30-21:00"),
        menu={"mussel stew": 13.4, "fried dabs": 11.0},
        free=("17:30", "19:00"),
    ),
    "Osteria Velmora": _Place(
        *("Kestrow", "Italian", 4.4, "555-0127", "5 Tallow Yard", "17:00-23:30"),
        menu={"nettle gnocchi": 14.6, "plum tart": 6.8},
        free=("19:15", "21:30"),
    ),
    "Saffron Dray": _Place(
        *("Kestrow", "Indian", 4.1, "555-0183", "62 Pinfold Street", "16:00-22:45"),
        menu={"samphire dal": 10.9, "lamb korma": 15.3},
        free=("18:45",),
    ),
    "Bramble Quern": _Place(
        *("Ulverhithe", "vegetarian", 4.8, "555-0112", "19 Orchard Stair", "09:00-16:30"),
        menu={"barley risotto": 12.7, "beet fritters": 8.35},
        free=("12:15", "14:00"),
    ),
    "Lantern Noodle Loft": _Place(
        *("Marlpen", "Thai", 4.3, "555-0159", "44 Kiln Parade", "12:30-21:45"),
        menu={"green curry": 13.85, "mango rice": 5.9},
        free=("19:45", "20:30"),
    ),
}
_BOOKINGS = {"B2041": {"restaurant": "Saffron Dray", "time": "20:00", "people": 6}}


def _place(name: str) -> _Place:
    return entry(_PLACES, name, "restaurant")


def find_restaurants(town: str, cuisine: str = "") -> list[dict[str, Any]]:
    """List a town's restaurants with ratings."""
    return [
        {"restaurant": name, "cuisine": place.cuisine, "rating": place.rating}
        for name, place in _PLACES.items()
        if place.town == named(TOWNS, town, "town") and cuisine.casefold() in place.cuisine.casefold()
    ]


def restaurant_contact(restaurant: str) -> dict[str, str]:
    """A restaurant's phone and address."""
    place = _place(restaurant)
    return {"phone": place.phone, "address": place.address, "town": place.town}


def restaurant_hours(restaurant: str) -> str:
    """A restaurant's opening hours."""
    return _place(restaurant).hours


def restaurant_menu(restaurant: str) -> dict[str, float]:
    """A restaurant's dishes and prices."""
    return _place(restaurant).menu


def free_tables(restaurant: str) -> list[str]:
    """Times with a free table today."""
    name = named(_PLACES, restaurant, "restaurant")
    bookings = own("bookings", _BOOKINGS).values()
    taken = {booking["time"] for booking in bookings if booking["restaurant"] == name}
    return [time for time in _PLACES[name].free if time not in taken]


def book_table(restaurant: str, time: str, people: int) -> str:
    """Book a table today, at HH:MM."""
    name = named(_PLACES, restaurant, "restaurant")
    if time not in free_tables(name) or not 1 <= people <= 12:
        raise ValueError(f"{name} has no table for {people} at {time}.")
    reference = code("B", name, time, people)
    own("bookings", _BOOKINGS)[reference] = {"restaurant": name, "time": time, "people": people}
    return f"Booked. The reference is {reference}."


def get_booking(reference: str) -> dict[str, Any]:
    """Look up a table booking."""
    return entry(own("bookings", _BOOKINGS), reference, "booking")


def cancel_booking(reference: str) -> str:
    """Cancel a table booking."""
    bookings = own("bookings", _BOOKINGS)
    del bookings[named(bookings, reference, "booking")]
    return "Cancelled."
