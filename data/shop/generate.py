"""Writes the shop database from a seed: `python generate.py [FILE]`."""

import random
import sqlite3
import sys
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

SEED = 7
SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, country TEXT, email TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category TEXT, price REAL, stock INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers(id), order_date DATE, status TEXT);
CREATE TABLE order_items (order_id INTEGER REFERENCES orders(id), product_id INTEGER REFERENCES products(id), quantity INTEGER);
"""  # noqa: E501
GIVEN = ("Ada", "Bruno", "Chloe", "Dev", "Elin", "Farid", "Greta", "Hugo", "Ines", "Jonas")
FAMILY = ("Alder", "Brook", "Castel", "Dorn", "Evers", "Falk")
# Countries are codes, and one status is spelt unexpectedly, so that some questions need a look-up.
PLACES = (
    ("Paris", "FR"),
    ("Lyon", "FR"),
    ("Berlin", "DE"),
    ("Hamburg", "DE"),
    ("Leeds", "GB"),
    ("Oslo", "NO"),
)
STATUSES = {"delivered": 11, "shipped": 4, "pending": 3, "CANCELED": 2}
PRODUCTS = {
    "kitchen": ("Kettle", "Teapot", "Whisk", "Colander", "Toaster", "Ladle", "Grater", "Skillet"),
    "garden": ("Trowel", "Rake", "Hose", "Planter", "Shears", "Wheelbarrow"),
    "office": ("Stapler", "Notebook", "Lamp", "Binder", "Easel"),
    "toys": ("Kite", "Puzzle", "Marbles", "Drum"),
}


def generate(path: Path) -> None:
    pick = random.Random(SEED)
    names = pick.sample([f"{given} {family}" for given in GIVEN for family in FAMILY], 48)
    customers = []
    for number, name in enumerate(names, 1):
        email = f"{name.lower().replace(' ', '.')}@example.com" if pick.random() < 0.8 else None
        customers.append((number, name, *pick.choice(PLACES), email))
    goods = [(name, category) for category, group in PRODUCTS.items() for name in group]
    # Drawn without repeats, so that "the cheapest" and "the most stock" each have one answer.
    cents, stocks = pick.sample(range(250, 9000, 25), len(goods)), pick.sample(range(1, 120), len(goods))
    products = [
        (n + 1, *good, cents[n] / 100, stocks[n] if n % 7 != 3 else 0) for n, good in enumerate(goods)
    ]
    orders, items = [], []
    for number, day in enumerate(sorted(pick.sample(range(730), 160)), 1):
        (status,) = pick.choices(list(STATUSES), list(STATUSES.values()))
        # The last customers never order, and the last products never sell.
        orders.append((number, pick.randint(1, 43), str(date(2024, 1, 1) + timedelta(day)), status))
        chosen = pick.sample(range(1, len(goods) - 1), pick.randint(1, 4))
        items += [(number, product, pick.randint(1, 5)) for product in chosen]
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        tables = {"customers": customers, "products": products, "orders": orders, "order_items": items}
        for table, rows in tables.items():
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("shop.sqlite"))
