"""Money, measures and dates."""

from datetime import date, timedelta

from bakeoff.agents.tools.catalogue.bundled.records import entry

# What one crown buys.
_RATES = {"crown": 1.0, "mark": 2.6, "florin": 0.35}
_METRES = {"m": 1.0, "km": 1000.0, "mi": 1609.344, "ft": 0.3048}


def convert_currency(amount: float, source: str, target: str) -> float:
    """Convert among crown, mark and florin."""
    old, new = (entry(_RATES, name.lower().removesuffix("s"), "currency") for name in (source, target))
    return round(amount / old * new, 2)


def convert_length(value: float, source: str, target: str) -> float:
    """Convert among m, km, mi and ft."""
    return round(value * entry(_METRES, source, "unit") / entry(_METRES, target, "unit"), 3)


def kg_to_pounds(kg: float) -> float:
    """Convert a weight."""
    return round(kg / 0.45359237, 1)


def celsius_to_fahrenheit(celsius: float) -> float:
    """Convert a temperature."""
    return round(celsius * 1.8 + 32, 1)


def add_tip(amount: float, percent: float) -> float:
    """A bill with a tip added."""
    return round(amount * (1 + percent / 100), 2)


def split_bill(amount: float, people: int) -> float:
    """Each person's share of a bill."""
    if people < 1:
        raise ValueError("A bill needs at least one person.")
    return round(amount / people, 2)


def days_between(start: date, end: date) -> int:
    """Days between two dates."""
    return (end - start).days


def add_days(start: date, days: int) -> str:
    """The date some days later."""
    return str(start + timedelta(days=days))
