import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.tools.sql.database import ReadOnlyDatabase
from bakeoff.evals.tasks.sql.result_sets import Expected, difference, expect


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as db:
        db.executescript(
            "CREATE TABLE t (name, n); INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 2), ('d', 3)"
        )
    return ReadOnlyDatabase(tmp_path / "t.db")


@pytest.mark.parametrize(
    ("reference", "query", "problem"),
    [
        ("SELECT name, n FROM t", "SELECT n AS x, name FROM t ORDER BY 2 DESC", ""),
        ("SELECT name FROM t ORDER BY n", "SELECT name FROM t ORDER BY n DESC", "wrong order"),
        ("SELECT name FROM t ORDER BY n; -- up", "SELECT name FROM t ORDER BY n, name DESC", ""),
        (
            "SELECT name FROM t ORDER BY n, name -- up",
            "SELECT name FROM t ORDER BY n, name DESC",
            "wrong order",
        ),
        ("SELECT * FROM (SELECT name FROM t ORDER BY n)", "SELECT name FROM t ORDER BY n DESC", ""),
        ("SELECT name FROM t WHERE name != 'order by'", "SELECT name FROM t ORDER BY n DESC", ""),
        ("SELECT n FROM t UNION SELECT 0 ORDER BY 1 DESC LIMIT 2", "VALUES (3), (2)", ""),
        ("SELECT n FROM t", "SELECT DISTINCT n FROM t", "3 rows"),
        ("SELECT n FROM t", "VALUES (1), (2), (3), (3)", "values differ"),
        ("VALUES (1, 2), (2, 1), (3, 3)", "VALUES (1, 1), (2, 2), (3, 3)", "values differ"),
        ("SELECT 1, 1", "SELECT 1, 2", "values differ"),
        ("SELECT NULL", "SELECT NULL", ""),
        *(("SELECT NULL", f"SELECT {other}", "values differ") for other in ("0", "''", "'None'")),
        ("SELECT 0.3", "SELECT 0.1 + 0.2", ""),
        ("SELECT 2024", "SELECT 2024.0", ""),
        ("SELECT 2024", "SELECT '2024'", ""),
        ("SELECT 7", "SELECT '007'", "values differ"),
        ("SELECT 12345678.91", "SELECT 12345678.92", "values differ"),
        ("SELECT 9007199254740992", "SELECT 9007199254740993", "values differ"),
        ("SELECT 9e999", "SELECT 9e999", ""),
        ("SELECT name FROM t", "SELECT * FROM t", ""),
        ("SELECT name FROM t", "SELECT *, 1, 2 FROM t", "4 columns"),
        ("SELECT * FROM t", "SELECT name FROM t", "1 column"),
        ("SELECT max(n) FROM t", "SELECT name, max(n) FROM t", ""),
        ("SELECT max(n) FROM t", "SELECT min(n), max(n) FROM t", "among others"),
    ],
)
def test_two_queries_are_compared(database, reference, query, problem):
    found = difference(expect(database, reference), database.run(query).rows, 2)
    assert problem in found if problem else not found


def test_a_question_can_say_that_order_does_not_count(database):
    expected = expect(database, "SELECT name FROM t ORDER BY n", ordered=False)
    assert not difference(expected, [("d",), ("c",), ("b",), ("a",)], 0)


def test_a_limit_through_a_tie_is_noticed(database):
    cuts = [expect(database, f"SELECT name FROM t ORDER BY n LIMIT {n}").arbitrary for n in (1, 2, 3)]
    assert cuts == [False, True, False]


VALUES = st.none() | st.integers(-3, 3) | st.floats(-9, 9) | st.sampled_from(["a", "b", b"a"])


@given(st.lists(st.tuples(VALUES, VALUES, VALUES), min_size=1, max_size=8), st.randoms())
def test_shuffling_rows_and_columns_passes_and_changing_a_value_fails(rows, random):
    expected, order = Expected(rows, [0] * len(rows)), random.sample(range(3), 3)
    shuffled = [tuple(row[place] for place in order) for row in random.sample(rows, len(rows))]
    assert not difference(expected, shuffled, 0)
    assert difference(expected, [("other", *shuffled[0][1:]), *shuffled[1:]], 0)
