"""An imported run in which `big` leads, and loses to `small` on the French questions."""

import csv
from pathlib import Path

import pytest

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.exchange.importing import import_trials


def ticket_rows():
    for number in range(60):
        french = number < 14
        for architecture in ("big", "small"):
            right = french == (architecture == "small") or number >= 55
            yield {
                "suite": "tickets",
                "model": "m",
                "architecture": architecture,
                "case_id": f"t{number}",
                "replicate": 0,
                "question": f"Where is parcel <b>{number}</b>?",
                "reference": "Leeds",
                "answer": "Leeds" if right else f"Hull, says {architecture}",
                "answer_score": int(right),
                "answer_reason": "It names Leeds." if right else "It names another town.",
                "cause": "" if right else "wrong route",
                "tags": "urgent" if number % 3 == 0 else "",
                "meta.language": "French" if french else "English",
                "meta.note": f"Note {number}",
            }


def imported(store, name, rows):
    rows = list(rows)
    with Path(f"{name}.csv").open("w", newline="") as out:
        writer = csv.DictWriter(out, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return Results(store, import_trials(store, Path(f"{name}.csv"), name))


@pytest.fixture
def tickets(store):
    return imported(store, "tickets", ticket_rows())
