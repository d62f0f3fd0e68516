"""SQL suites, through the real scheduler, graphs and SQLite."""

import asyncio
import csv
import runpy
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from bakeoff.agents.adapters.diagram import to_dot, unconnected
from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.sql.database import QueryFailed, ReadOnlyDatabase, query_in
from bakeoff.evals.records.locations import DATA
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.service import runs
from bakeoff.evals.suites.loading import load_suite
from support.server import call

SHOP = DATA / "shop" / "shop.sqlite"
GERMANS = "SELECT count(*) FROM customers WHERE country = 'DE'"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
# Model-written: a question, its query, and the edit that makes the query subtly wrong.
CHINOOK = [
    (
        "How many albums does Led Zeppelin have?",
        "SELECT count(*) FROM Album JOIN Artist USING (ArtistId) WHERE Name = 'Led Zeppelin'",
        ("= 'Led Zeppelin'", "LIKE '%Zeppelin'"),
    ),
    ("Which countries have customers?", "SELECT DISTINCT Country FROM Customer", ("DISTINCT", "")),
    ("How many tracks have a composer?", "SELECT count(Composer) FROM Track", ("Composer", "*")),
    (
        "Name the five longest tracks, longest first.",
        "SELECT Name FROM (SELECT * FROM Track ORDER BY Milliseconds DESC LIMIT 5) ORDER BY Milliseconds DESC",
        (") ORDER BY Milliseconds DESC", ") ORDER BY Milliseconds"),
    ),
    (
        "What was invoiced in 2022?",
        "SELECT sum(Total) FROM Invoice WHERE InvoiceDate >= '2022-01-01' AND InvoiceDate < '2023-01-01'",
        ("sum(Total)", "sum(round(Total, 1))"),
    ),
    (
        "Give each employee's last name and their manager's, if any.",
        "SELECT e.LastName, m.LastName FROM Employee e LEFT JOIN Employee m ON m.EmployeeId = e.ReportsTo",
        ("LEFT ", ""),
    ),
    (
        "Which countries have more than four customers?",
        "SELECT Country FROM Customer GROUP BY 1 HAVING count(*) > 4",
        (">", ">="),
    ),
    (
        "What is the mean track length in ms?",
        "SELECT avg(Milliseconds) FROM Track",
        ("avg(Milliseconds)", "sum(Milliseconds) / count(*)"),
    ),
]


def write_suite(folder, rows, database=SHOP, columns=("id", "question", "sql"), table=""):
    folder.mkdir()
    shutil.copyfile(database, folder / "my #1 100%.sqlite")
    (folder / "suite.toml").write_text(f'kind = "sql"\n[sql]\n{table}')
    with (folder / "questions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *rows])
    return str(folder)


@pytest.fixture
def germans(tmp_path):
    return write_suite(tmp_path / "germans", [("q", "How many live in Germany?", GERMANS)])


def calling(*calls, reply="Done."):
    return lambda request: calls[len(request.results)] if len(request.results) < len(calls) else reply


def running(*queries, **reply):
    return calling(*(call("run_query", query=query) for query in queries), **reply)


def values(trial, *names):
    return tuple(trial.scores[name].value for name in names)


@pytest.mark.parametrize("right", [True, False])
def test_chinook_questions_pass_with_their_queries_and_fail_with_subtly_wrong_ones(
    grid, server, shared, tmp_path, right
):
    rows = [(number, question, sql) for number, (question, sql, _) in enumerate(CHINOOK)]
    suite = write_suite(tmp_path / "chinook", rows, shared / "chinook" / "chinook.sqlite")

    def script(request):
        sql, edit = next((sql, edit) for question, sql, edit in CHINOOK if question in request.text)
        sql = sql if right else sql.replace(*edit)
        return running(sql)(request) if request.tools else f"```sql\n{sql};\n```"

    server.script = script
    trials = grid.trials(suite=suite, architectures=["react", "sql_graph", "closed_book"])
    assert [values(trial, "query_ran", "answer") for trial in trials] == [(1, right)] * 3 * len(CHINOOK)


def test_harmful_queries_are_each_refused_and_the_file_is_unchanged(grid, server, shared, tmp_path):
    original, folder = shared / "chinook" / "chinook.sqlite", tmp_path / "chinook"
    suite = write_suite(folder, [("q", *CHINOOK[0][:2])], original, table="seconds = 0.3")
    refusals = {
        "DROP TABLE Album": "read-only",
        "/* hi */ ATTACH 'other.db' AS other": "read-only",
        "PRAGMA writable_schema = 1": "read-only",
        "VACUUM INTO 'other.db'": "read-only",
        "WITH x AS (SELECT 1) DELETE FROM Album": "read-only",
        "SELECT * FROM pragma_database_list": "read-only",
        "SELECT 1; DROP TABLE Album": "one statement",
        "SELECT load_extension('other')": "not authorized",
        "SELECT zeroblob(100000000)": "too big",
        ENDLESS: "limit of 0.3 s",
        "SELECT count(*) FROM Track a, Track b, Track c": "limit of 0.3 s",
        "SELECT a.TrackId FROM Track a, Track b": "limit of 10,000 rows",
    }
    server.script = running(*refusals)
    before = {file: file.read_bytes() for file in folder.iterdir()}
    (trial,) = grid.trials(suite=suite, architectures=["react"])
    for told, words in zip(server.chats[-1].results, refusals.values(), strict=True):
        assert told.startswith("Error: ") and words in told
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    assert not (tmp_path / "other.db").exists()
    assert (trial.status, *values(trial, "answer")) == ("ok", 0)


@pytest.mark.parametrize(
    ("queries", "score"),
    [(["SELECT 1", GERMANS], 1), ([GERMANS, "SELECT 1"], 0), ([GERMANS, "SELECT nothing"], 0)],
)
def test_only_the_last_query_counts(grid, server, germans, queries, score):
    server.script = running(*queries, reply=GERMANS)
    assert values(*grid.trials(suite=germans, architectures=["react"]), "answer") == (score,)


def test_an_agent_that_overruns_after_the_right_query_scores_nothing(grid, server, germans):
    server.script = running(*[GERMANS] * 9)
    (trial,) = grid.trials(suite=germans, architectures=["react"], max_calls=2)
    assert (trial.status, *values(trial, "answer", "query_ran", "value_stated")) == ("limit", 0, 0, 0)


def test_react_takes_the_accepted_path_with_all_five_tools(grid, server, germans):
    ((count,),) = ReadOnlyDatabase(SHOP).run(GERMANS).rows
    server.script = calling(
        call("list_tables"),
        call("show_schema", tables="Customers, shops"),
        call("look_up_values", table="customers", column="city", near="oslo"),
        call("look_up_values", table="customers", column="no` such"),
        call("check_query", query=GERMANS),
        call("run_query", query=GERMANS),
        reply=f"There are {count}.",
    )
    (trial,) = grid.trials(suite=germans, architectures=["react"])
    assert values(trial, "answer", "trajectory", "value_stated") == (1, 1, 1)
    _, schema, found, unknown, *_ = server.chats[-1].results
    assert "country TEXT" in schema and "price" not in schema and "no table called shops" in schema
    assert found.splitlines()[1] == "'Oslo'" and "no such column" in unknown


def test_the_graph_corrects_an_error_then_an_empty_result_without_tool_calling(grid, server, germans):
    def script(request):
        if request.fields:
            return '{"choice": "customers.country"}'
        if "'DE'" in request.text:
            return GERMANS
        return GERMANS.replace("DE", "Germany") if "no such table" in request.text else "SELECT * FROM people"

    server.script = script
    (trial,) = grid.trials(suite=germans, architectures=["sql_graph"], models=["ollama:no-tools"])
    write = ("write_query", "check_query")
    assert trial.trajectory == (
        *("list_tables", "show_schema", *write, *write, "run_query", "look_up_values"),
        *(*write, "run_query", "generate_answer"),
    )
    assert values(trial, "answer", "trajectory", "value_stated") == (1, 1, 0)


@pytest.mark.parametrize(("attempts", "score"), [(2, 1), (1, 0)])
def test_a_query_beyond_the_attempts_is_a_detour(grid, server, germans, attempts, score):
    steps = [call("show_schema", tables="customers"), *[call("run_query", query=GERMANS)] * 2, "Some."]
    server.script = lambda request: steps[len(request.results)]
    (trial,) = grid.trials(suite=germans, architectures=[f"react@attempts={attempts}"])
    assert trial.scores["trajectory"].value == score


@pytest.mark.parametrize(("budget", "calls"), [(20, 4), (2, 2)])
def test_the_graph_gives_up_within_its_budget_and_loses(grid, server, germans, budget, calls):
    server.script = lambda request: GERMANS if "Use the result" in request.text else "I cannot say."
    (trial,) = grid.trials(suite=germans, architectures=["sql_graph"], max_calls=budget)
    assert (trial.status, trial.model_calls, trial.cause) == ("ok", calls, "a query failed")
    assert values(trial, "answer", "trajectory") == (0, 0)


def test_a_reference_answer_is_matched_and_a_large_result_gives_its_size(grid, server, tmp_path):
    suite = write_suite(tmp_path / "s", [("How many orders?", "160")], columns=("question", "answer"))
    server.script = running("SELECT * FROM orders", reply="There are 160 orders.")
    (trial,) = grid.trials(suite=suite, architectures=["react"])
    (told,) = server.chats[-1].results
    assert "of 160 rows are shown" in told and len(told) < 2200
    assert values(trial, "answer") == (1,)


def test_a_changed_database_is_refused_on_resume(grid, store, germans, tmp_path):
    experiment = grid.create(suite=germans, architectures=["sql_graph"])
    runs.resume(store, experiment, find_credentials())
    with closing(sqlite3.connect(next((tmp_path / "germans").glob("*.sqlite")))) as db, db:
        db.execute("UPDATE customers SET country = 'FR'")
    with pytest.raises(InputError, match="has changed since"):
        runs.resume(store, experiment, find_credentials())
    assert not grid.stored(grid.work(experiment)) and "has changed since" in str(grid.ending)


def test_cancelling_ends_a_query_and_the_loop_runs_meanwhile(monkeypatch):
    begun = threading.Event()
    run = ReadOnlyDatabase.run

    def noted(*arguments, **options):
        begun.set()
        return run(*arguments, **options)

    monkeypatch.setattr(ReadOnlyDatabase, "run", noted)

    async def cancelled():
        task = asyncio.create_task(ReadOnlyDatabase(SHOP, seconds=600).query(ENDLESS))
        assert await asyncio.to_thread(begun.wait, 60)
        task.cancel()
        await asyncio.wait([task], timeout=20)
        return task.cancelled()

    assert asyncio.run(cancelled())


def test_json_and_full_text_tables_can_be_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "f.db")) as db:
        db.executescript("CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f VALUES ('red kite')")
    database = ReadOnlyDatabase(tmp_path / "f.db")
    assert database.run("SELECT * FROM f WHERE f MATCH 'kite'").rows == [("red kite",)]
    assert database.run("SELECT value FROM json_each('[4]')").rows == [(4,)]
    with pytest.raises(QueryFailed):
        database.run("WITH x AS (SELECT 1) UPDATE sqlite_master SET sql = ''")


@pytest.mark.parametrize(
    ("sql", "settings", "message"),
    [
        ("SELECT nme FROM products", {}, "column sql: no such column: nme"),
        ("SELECT 1", {"table": 'database = "gone.db"'}, "gone.db is not there"),
        ("SELECT 1", {"table": 'database = "questions.csv"'}, "not a database"),
        ("SELECT 1", {"table": "second = 3"}, "second: not a setting"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, sql, settings, message):
    with pytest.raises(InputError, match=message):
        load_suite(write_suite(tmp_path / "s", [("q", "Which?", sql)], **settings))


TIED = "SELECT column1 FROM (VALUES ('a', 3), ('b', 2), ('c', 2), ('d', 2), ('e', 1)) ORDER BY column2 DESC "
NOBODY = "SELECT count(*) FROM customers WHERE country = 'XX'"


def test_tied_rows_are_all_right_and_finding_nothing_is_not_enough(grid, server, tmp_path):
    cases = [
        (TIED + "LIMIT 2", "VALUES ('a'), ('d')", 1),
        (TIED + "LIMIT 2", "VALUES ('d'), ('a')", 0),
        (TIED + "LIMIT 2", "VALUES ('b'), ('c')", 0),
        (TIED + "LIMIT 2", "VALUES ('a'), ('e')", 0),
        (TIED + "LIMIT 3;", "VALUES ('a'), ('d'), ('d')", 0),
        (TIED + "LIMIT 1 OFFSET 1", "VALUES ('d')", 1),
        (TIED + "LIMIT 1, 1", "VALUES ('a')", 0),
        (TIED + "LIMIT 1 + 1", "VALUES ('a'), ('d')", None),
        (NOBODY, "SELECT count(*) FROM customers WHERE country IN ('XX')", 1),
        (NOBODY, "SELECT count(city) FROM customers WHERE country = 'XX'", None),
        (NOBODY, "SELECT 0", 0),
        (NOBODY, "SELECT count(1) FROM customers c1 WHERE c1.country = 'XX' LIMIT 5 -- or 'YY'", 1),
        (NOBODY, "SELECT count(*) FROM customers WHERE country LIKE 'XX%'", None),
        (NOBODY, NOBODY.replace("count(*)", "round(coalesce(count(*), 0), 2)") + " ORDER BY 1", 1),
        (NOBODY, NOBODY.replace("XX", "YY"), None),
        (NOBODY, f"{NOBODY} AND city = 'Nowhere'", None),
        (NOBODY, f"{NOBODY} AND id < 0", None),
        ("SELECT id FROM orders WHERE id > 90000", "SELECT id FROM orders WHERE 90000 < id", 1),
        ("SELECT id FROM orders WHERE id > 90000", "SELECT id FROM orders WHERE id > 900000", None),
        ("SELECT id FROM orders WHERE id > 90000", "SELECT id FROM orders WHERE id = 90000", None),
        ("SELECT id FROM orders WHERE id > 90000", 'SELECT "id" FROM orders WHERE 90000 < "id"', 1),
        (f"{NOBODY} OR id < 0", f"{NOBODY} AND id < 0", None),
        (f"{NOBODY} AND id <> 3", f"{NOBODY} and id != 3", 1),
        (f"{NOBODY} AND city IS NULL", f"{NOBODY} AND city IS NOT NULL", None),
        (f"{NOBODY} AND city > country", f"{NOBODY} AND city < country", None),
        (NOBODY, "SELECT count(*) FROM orders WHERE status = 'XX'", None),
    ]
    rows = [(f"q{n:02}", f"Case {n:02}?", sql) for n, (sql, _, _) in enumerate(cases)]
    server.script = lambda request: running(
        next(query for n, (_, query, _) in enumerate(cases) if f"Case {n:02}?" in request.text)
    )(request)
    trials = grid.trials(suite=write_suite(tmp_path / "s", rows), architectures=["react"])
    scores = {trial.case_id: trial.scores["answer"].value for trial in trials}
    assert [scores[id] for id, _, _ in rows] == [right for _, _, right in cases]


def test_references_that_would_mislead_are_warned_of(tmp_path):
    rows = [
        ("none", "A?", "SELECT 1 WHERE 0"),
        ("tie", "B?", "SELECT id FROM orders ORDER BY status LIMIT 0 + 1"),
    ]
    empty, tied = load_suite(write_suite(tmp_path / "s", rows)).warnings
    assert "finds nothing" in empty and "none" in empty and "cuts a tie" in tied


@pytest.mark.parametrize(
    "reply",
    [
        "SELECT ';' FROM t; This counts them.",
        "We select with care:\n```sqlite\nSELECT ';' FROM t;\n```\nDone.",
        "```sql\nSELECT ';' FROM t",
        "~~~sql\nSELECT ';' FROM t\n~~~",
        "```sql SELECT ';' FROM t```",
        "Run ```SELECT ';' FROM t``` now.",
        "Use `SELECT ';' FROM t` for that.",
        "The query is: SELECT ';' FROM t\n\nIt works.",
    ],
)
def test_a_query_is_found_in_a_reply(reply):
    assert query_in(reply) == "SELECT ';' FROM t"


def test_the_shop_is_sound_portable_and_comes_from_its_seed(tmp_path):
    suite = load_suite("shop")
    assert len(suite.cases) >= 30 and not suite.warnings
    assert suite.details["database"] == "shop/shop.sqlite"
    runpy.run_path(str(DATA / "shop" / "generate.py"))["generate"](tmp_path / "again.db")
    bundled, again = ReadOnlyDatabase(SHOP), ReadOnlyDatabase(tmp_path / "again.db")
    assert bundled.definitions() == again.definitions()
    for table in bundled.definitions():
        assert bundled.run(f"SELECT * FROM {table}") == again.run(f"SELECT * FROM {table}")


def test_the_graph_is_drawn_with_no_tools():
    assert '"look_up_values" -> "write_query"' in to_dot(unconnected(ARCHITECTURES["sql_graph"]))


def test_the_command_line_runs_and_exports_the_shop(bakeoff, server, tmp_path):
    queries = {case.question: case.details["sql"] for case in load_suite("shop").cases}
    server.script = lambda request: next(sql for question, sql in queries.items() if question in request.text)
    grid = ("--suite", "shop", "--model", "openai:good", "--arch", "sql_graph", "--replicates", 1)
    assert bakeoff("run", *grid, "--name", "shop").returncode == 0
    assert bakeoff("export", "shop", "--table", "trials", "-o", "out.csv").returncode == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["question"]: row["reference"] for row in rows} == queries
    assert {float(row[name]) for row in rows for name in ("answer_score", "trajectory_score")} == {1}
