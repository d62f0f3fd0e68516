"""Trains, ferries, hotels and the weather."""

from typing import Any

from bakeoff.agents.tools.catalogue.bundled.records import TOWNS, code, entry, named, own

# From, to, departure, fare, platform, minutes late.
_TRAINS = {
    "T14": ("Kestrow", "Marlpen", "07:40", 11.3, "3B", 0),
    "T27": ("Kestrow", "Marlpen", "16:05", 8.45, "1A", 12),
    "T33": ("Brindlemouth", "Kestrow", "09:25", 14.2, "6C", 23),
    "T58": ("Marlpen", "Ulverhithe", "13:50", 6.65, "2D", 4),
}
_FERRIES = {
    ("Brindlemouth", "Ulverhithe"): ["08:10", "15:35"],
    ("Ulverhithe", "Brindlemouth"): ["10:20", "18:55"],
}
# Town, price of a night, check-in.
_HOTELS = {
    "Curlew House": ("Ulverhithe", 84, "14:30"),
    "Old Ropewalk Inn": ("Ulverhithe", 67, "15:45"),
    "Fennick Arms": ("Kestrow", 93, "13:15"),
    "Tidewrack Lodge": ("Brindlemouth", 118, "16:00"),
}
_WEATHER = {
    "Brindlemouth": ("fog", 11),
    "Kestrow": ("drizzle", 15),
    "Ulverhithe": ("sun", 25),
    "Marlpen": ("hail", 5),
}


def _journey(origin: str, destination: str) -> tuple[str, str]:
    return named(TOWNS, origin, "town"), named(TOWNS, destination, "town")


def find_trains(origin: str, destination: str) -> list[dict[str, str]]:
    """List today's trains between towns."""
    journey = _journey(origin, destination)
    return [{"train": name, "departs": train[2]} for name, train in _TRAINS.items() if train[:2] == journey]


def train_fare(train: str) -> float:
    """A train's fare in crowns."""
    return entry(_TRAINS, train, "train")[3]


def train_status(train: str) -> dict[str, Any]:
    """A train's platform and delay."""
    *_, platform, late = entry(_TRAINS, train, "train")
    return {"platform": platform, "minutes_late": late}


def buy_train_ticket(train: str, passengers: int) -> str:
    """Buy a ticket for a train."""
    if passengers < 1:
        raise ValueError("A ticket needs at least one passenger.")
    ticket = code("K", named(_TRAINS, train, "train"), passengers)
    own("tickets", list[str]()).append(ticket)
    return f"Bought. The ticket is {ticket}."


def ferry_times(origin: str, destination: str) -> list[str]:
    """List today's ferries between towns."""
    return _FERRIES.get(_journey(origin, destination), [])


def find_hotels(town: str) -> list[dict[str, Any]]:
    """List a town's hotels with nightly prices."""
    town = named(TOWNS, town, "town")
    return [{"hotel": name, "price": hotel[1]} for name, hotel in _HOTELS.items() if hotel[0] == town]


def hotel_check_in(hotel: str) -> str:
    """A hotel's check-in time."""
    return entry(_HOTELS, hotel, "hotel")[2]


def book_hotel(hotel: str, nights: int) -> str:
    """Book a hotel room from tonight."""
    if nights < 1:
        raise ValueError("A stay is at least one night.")
    reference = code("H", named(_HOTELS, hotel, "hotel"), nights)
    own("stays", list[str]()).append(reference)
    return f"Booked. The reference is {reference}."


def get_weather(town: str) -> dict[str, Any]:
    """A town's weather now."""
    sky, celsius = entry(_WEATHER, town, "town")
    return {"sky": sky, "celsius": celsius}
