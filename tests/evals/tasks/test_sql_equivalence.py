"""Two queries that find nothing are alike only if they ask the same thing."""

import pytest

from bakeoff.agents.tools.sql.database import ReadOnlyDatabase
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks.sql.equivalence import same_query

SHOP = ReadOnlyDatabase(DATA / "shop" / "shop.sqlite")
PRODUCTS = "SELECT name FROM products WHERE "
JOINED = "SELECT c.name FROM customers c JOIN orders o ON o.customer_id = c.id WHERE "
OUTER = JOINED.replace("JOIN", "LEFT JOIN")
TWICE = "SELECT a.name FROM products a JOIN products b ON "
FIRST = "SELECT name FROM (SELECT name, stock FROM products ORDER BY {}) WHERE stock < 0"
CASES = "SELECT sum(CASE status WHEN '{}' THEN 1 ELSE 0 END) FROM orders"
TOTALS = (
    "WITH t AS (SELECT order_id, {}(quantity) n FROM order_items GROUP BY 1) SELECT n FROM t WHERE n > 500"
)
RANKED = "SELECT name FROM (SELECT name, rank() OVER (ORDER BY {}) r FROM products) WHERE r = 999"
ORDERS = "SELECT id FROM orders"
ITEMS = "SELECT order_id FROM order_items"
UNSET = "SELECT {} FROM orders WHERE status IS NULL"
PAIR = (
    "WITH few AS (SELECT id, stock FROM products), many AS (SELECT id, stock * 2 stock FROM products) "
    "SELECT {0}.id FROM {2} {0} JOIN {3} {1} ON {0}.id = {1}.id WHERE {0}.stock > {1}.stock"
)
BOAT = 'WITH boat AS (SELECT name FROM products WHERE name = "{}") SELECT name FROM boat'
GROUPS = "SELECT order_id FROM order_items GROUP BY "


def alike(*queries, extra_columns=9):
    ours, theirs = (sql if sql.startswith(("SELECT", "WITH")) else PRODUCTS + sql for sql in queries)
    # Both must be queries that SQLite accepts.
    SHOP.run(ours), SHOP.run(theirs)
    return same_query(ours, theirs, SHOP, extra_columns)


@pytest.mark.parametrize(
    "queries",
    [
        ("price BETWEEN 1000 AND 2000", "price <= 2000 AND price >= 1000"),
        ("name IN ('a', 'b')", "(name = 'b' OR name = 'a')"),
        ("id < 0 ORDER BY price", "id < 0 LIMIT 5"),
        ('name = "Boat"', "name = 'Boat'"),
        (
            OUTER + "o.id IS NULL",
            OUTER.replace("LEFT", "LEFT OUTER").replace("o.customer_id = c.id", "c.id = o.customer_id")
            + "o.id IS NULL",
        ),
        (GROUPS + "1 HAVING count(*) > 99", GROUPS + "order_id HAVING count(1) > 99"),
        (FIRST.format("price LIMIT 1"), FIRST.format("products.price ASC limit 1")),
        ("name != 'a'", "'a' <> name"),
        (PAIR.format("a", "b", "few", "many"), PAIR.format("x", "y", "few", "many")),
        ("CAST(id AS TEXT) = 'a'", "cast( id as text )='a'"),
        ("stock > price * 1000", "price * 1000 < stock"),
        ("name = 'a'", "SELECT P.Name FROM Products AS P WHERE P.NAME == 'a' ORDER BY 1; -- none"),
        (
            JOINED + "country = 'JP'",
            "SELECT name FROM orders, customers c WHERE country = 'JP' AND c.id = customer_id",
        ),
        ("SELECT DISTINCT id, name AS product FROM products WHERE id < 0", "id < 0"),
        ("SELECT * FROM products WHERE id < 0", "id < 0"),
        (TOTALS.format("sum"), TOTALS.format("SUM").replace("n > 500", "500 < t.n")),
    ],
)
def test_the_same_query_written_another_way_is_alike(queries):
    assert alike(*queries)


@pytest.mark.parametrize(
    "queries",
    [
        ("name LIKE '%a%'", "name = 'a'"),
        ("name LIKE '%a'", "name LIKE 'a%'"),
        ("name = 'a'", "name = 'A'"),
        ("name IN ('a', 'b')", "name = 'a' AND name = 'b'"),
        ("price > 1000 AND stock < 5", "stock > 1000 AND price < 5"),
        ("price BETWEEN 1000 AND 2000", "price BETWEEN 2000 AND 1000"),
        ("price BETWEEN 1000 AND 2000", "price IN (1000, 2000)"),
        ("(id = 1 OR id = 2) AND price > 900", "id = 1 OR id = 2 AND price > 900"),
        ("stock / 2.0 > 900", "stock / 2 > 900"),
        ("stock < 0", "stock < 0 AND 0"),
        ("name IS NULL", "name = NULL"),
        (OUTER + "o.id IS NULL", OUTER + "c.id IS NULL"),
        (OUTER + "o.id IS NULL", JOINED + "o.id IS NULL"),
        (TWICE + "a.price > b.stock", TWICE + "b.price > a.stock"),
        (GROUPS + "1 HAVING sum(quantity) > 99", GROUPS + "1 HAVING count(quantity) > 99"),
        (GROUPS + "1 HAVING count(*) > 99", GROUPS + "product_id HAVING count(*) > 99"),
        ("SELECT sum(name = 'a') FROM products", "SELECT sum(name = 'b') FROM products"),
        (f"id < 0 EXCEPT {PRODUCTS} id > 0", f"id < 0 INTERSECT {PRODUCTS} id > 0"),
        (JOINED + "coalesce(o.id, 0) = 0", OUTER + "coalesce(o.id, 0) = 0"),
        (CASES.format("refunded"), CASES.format("banana")),
        (TOTALS.format("sum"), TOTALS.format("count")),
        (RANKED.format("price"), RANKED.format("price DESC")),
        (f"{ORDERS} EXCEPT {ITEMS}", f"{ITEMS} EXCEPT {ORDERS}"),
        ("SELECT max(price) FROM products WHERE id < 0", "SELECT min(price) FROM products WHERE id < 0"),
        (
            "SELECT count(*) FROM orders, products WHERE status = 'lost'",
            "SELECT count(*) FROM orders WHERE status = 'lost'",
        ),
        ("SELECT min(id) - 1 FROM customers", "SELECT count(id) - count(DISTINCT id) FROM customers"),
        ("SELECT price FROM products WHERE id < 0 ORDER BY name", "id < 0"),
        ("price > 1e999999 * 10", "price > 9000"),
        ("id < 0 ORDER BY price LIMIT 1", "id < 0 ORDER BY price DESC LIMIT 1"),
        ('name = "Boat"', 'name = "boat"'),
        ("name + 0 = 2023", "name = 2023"),
        ("name = 'INNER'", "name = 'OUTER'"),
        (PAIR.format("a", "b", "few", "many"), PAIR.format("a", "b", "many", "few")),
        (BOAT.format("Boat"), BOAT.format("boat")),
        ("name = 2023", "name = 2023.0"),
        ("CAST(name AS STRING) = 'a'", "CAST(name AS TEXT) = 'a'"),
        # A natural join also compares the columns that neither query names.
        (
            "SELECT stock FROM products NATURAL JOIN customers WHERE stock < 0",
            "SELECT stock FROM products p JOIN customers c ON p.id = c.id WHERE stock < 0",
        ),
        (UNSET.format("id"), UNSET.format("id, round(id)")),
        ("(id - 1) * 2 < 0", "id - 1 * 2 < 0"),
        ("name NOT IN ('a', 'b')", "name IN ('a', 'b')"),
        ("name NOT LIKE 'a'", "name LIKE 'a'"),
        ("id NOT BETWEEN 0 AND 999", "id BETWEEN 0 AND 999"),
        (f"id NOT IN {tuple(range(600))}", "id < 0"),
        ("id < 0", "SELECT * FROM products WHERE id < 0"),
        (UNSET.format("count(status)"), UNSET.format("count(*)")),
        (UNSET.format("avg(id), min(id)"), UNSET.format("avg(id)")),
        ("id < 0", "id < 0 LIMIT 0"),
        ("id < 0", "id < 0 LIMIT 1 - 1"),
        ("id < 0 LIMIT 1", "id < 0 LIMIT 1 OFFSET 999"),
        ("id < 0 ORDER BY price LIMIT 1 OFFSET 1", "id < 0 ORDER BY stock LIMIT 1 OFFSET 1"),
        (FIRST.format("price DESC LIMIT 1"), FIRST.format("price LIMIT 1")),
        (FIRST.format("price LIMIT 1"), FIRST.format("price LIMIT 2")),
        ("id < 0", "id < 0" + " AND id < 0" * 400),
    ],
)
def test_another_query_is_not(queries):
    assert not alike(*queries)


def test_extra_columns_are_limited_as_they_are_with_rows():
    queries = UNSET.format("id, status"), UNSET.format("id")
    assert [alike(*queries, extra_columns=allowed) for allowed in (0, 1)] == [False, True]


def test_each_of_the_shops_queries_is_like_itself_in_other_spacing():
    queries = [case.details["sql"] for case in load_suite("shop").cases]
    assert [sql for sql in queries if not same_query(sql, f"/**/ {sql}", SHOP, 0)] == []
