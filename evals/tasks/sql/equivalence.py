"""Whether two queries ask the same thing. Two queries that find nothing can be told apart only by this.

Every part of a query counts, but for the differences that are known here to be harmless. The parser's own
simplifier is not used: it drops `+ 0`, which converts text in SQLite, and takes minutes on a long list.
"""

import re
from collections import Counter
from collections.abc import Hashable

from sqlglot import exp, parse
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from bakeoff.agents.tools.sql.database import ReadOnlyDatabase, masked, quoted

# Nothing can stop the comparison once it has begun.
MAX_CHARACTERS = 4000


def same_query(ours: str, reference: str, database: ReadOnlyDatabase, extra_columns: int) -> bool:
    """True only if it is sure."""
    if ours.strip("; \r\n") == reference.strip("; \r\n"):
        return True
    if max(len(ours), len(reference)) > MAX_CHARACTERS or _cast_types(ours) != _cast_types(reference):
        return False
    try:
        (given, rest), (wanted, expected) = _standard(ours, database), _standard(reference, database)
    except Exception:
        # SQLite runs queries that this parser fails on, and one of them must not stop a run.
        return False
    ours_count, wanted_count = (Counter(map(_form, columns)) for columns in (given, wanted))
    return (
        rest == expected
        and ours_count >= wanted_count
        and len(given) <= len(wanted) + extra_columns
        # A stored column may be added, but another computed one is a second guess.
        and all(isinstance(each, exp.Column) or _form(each) in wanted_count for each in given)
    )


def _cast_types(sql: str) -> list[str]:
    """As spelled, since the parser takes STRING for TEXT, and SQLite takes it for a number."""
    return sorted(re.findall(r"\bAS\s+(\w+)\s*[()]", masked(sql).upper()))


def _standard(sql: str, database: ReadOnlyDatabase) -> tuple[list[exp.Expr], Hashable]:
    """The columns that the query selects, and the form of the rest."""
    query = _resolved(sql, database)
    _drop_aliases(query)
    for select in list(query.find_all(exp.Select)):
        _sort_joins(select)
    columns = []
    if not _picks_rows(query):
        query.set("order", None)
        query.set("limit", None)
        if isinstance(query, exp.Select):
            columns = [_untidied(each) for each in query.expressions]
            query.set("expressions", [])
            query.set("distinct", None)
    return columns, _form(query)


def _resolved(sql: str, database: ReadOnlyDatabase) -> exp.Expr:
    """The query with each column's table named, and with *, USING and NATURAL spelled out."""
    # A comment after the semicolon counts as a second statement.
    statement = next(filter(None, parse(sql, "sqlite")))
    named = {table.name.lower() for table in statement.find_all(exp.Table)}
    columns = {
        table: database.run(f"SELECT * FROM {quoted(table)} LIMIT 0").columns
        for table in database.definitions()
        if table.lower() in named
    }
    # To SQLite, a word in double quotes that names no column is text.
    names = [name for each in columns.values() for name in each]
    names += [each.alias for each in statement.find_all(exp.Alias)]
    names += [name.name for each in statement.find_all(exp.TableAlias) for name in each.columns]
    known = set(map(str.lower, names))
    for column in list(statement.find_all(exp.Column)):
        if not column.table and column.this.args.get("quoted") and column.name.lower() not in known:
            column.replace(exp.Literal.string(column.name))
    schema: dict[str, object] = {table: dict.fromkeys(each, "unknown") for table, each in columns.items()}
    query = qualify(statement, "sqlite", schema=schema, validate_qualify_columns=False)
    for join in query.find_all(exp.Join):
        if join.kind in ("INNER", "OUTER"):
            join.set("kind", None)
    return query


def _drop_aliases(query: exp.Expr) -> None:
    """Name each column by the table or CTE that it is from, whatever alias was used."""
    # A table that is joined to itself needs two names.
    uses = Counter[str]()
    names = {}
    for table in query.find_all(exp.Table, bfs=False):
        uses[table.name] += 1
        names[id(table)] = f"{table.name} {uses[table.name]}"
    for scope in traverse_scope(query):
        sources = {alias: names.get(id(node)) for alias, node in scope.references}
        for column in scope.columns:
            if name := sources.get(column.table):
                column.set("table", exp.to_identifier(name))
    for table in query.find_all(exp.Table):
        table.set("alias", None)


def _sort_joins(select: exp.Select) -> None:
    """Inner joins are tables in any order, with conditions that could as well be in WHERE."""
    joins = select.args.get("joins")
    if not joins or any(join.side or join.method or join.args.get("using") for join in joins):
        return
    select.where(*filter(None, (join.args.get("on") for join in joins)), copy=False)
    first, *others = sorted((each.this for each in (select.args["from_"], *joins)), key=str)
    select.set("from_", exp.From(this=first))
    select.set("joins", [exp.Join(this=table) for table in others])


def _picks_rows(query: exp.Expr) -> bool:
    """Whether its last LIMIT chooses among the rows, and does more than shorten the result."""
    if not (limit := query.args.get("limit")):
        return False
    some = limit.expression.is_int and limit.expression.to_py() != 0
    return not some or bool(query.args.get("order") or query.args.get("offset"))


def _untidied(column: exp.Expr) -> exp.Expr:
    """What is selected, without its name, its rounding or a number in place of NULL."""
    filled = isinstance(column, exp.Coalesce) and all(each.is_number for each in column.expressions)
    return (
        _untidied(column.this) if filled or isinstance(column, exp.Alias | exp.Paren | exp.Round) else column
    )


def _form(node: object) -> Hashable:
    """Equal for two parse trees that differ only in brackets, or in an order that does not matter."""
    match node:
        case list():
            return tuple(map(_form, node))
        case exp.Paren():
            return _form(node.this)
        case exp.And() | exp.Between():
            return _joined("and", _parts(node, exp.And))
        case exp.Or() | exp.In(args={"expressions": [_, *_]}):
            return _joined("or", _parts(node, exp.Or))
        case exp.EQ() | exp.NEQ() | exp.Add() | exp.Mul():
            return node.key, frozenset(map(_form, (node.left, node.right)))
        case exp.LT() | exp.LTE():
            return node.key, _form(node.left), _form(node.right)
        case exp.GT() | exp.GTE():
            return node.key.replace("g", "l"), _form(node.right), _form(node.left)
        case exp.Count(this=exp.Star() | exp.Literal()):
            return ("count",)
        case exp.Identifier():
            return node.name
        case exp.Expr():
            return node.key, frozenset((name, _form(value)) for name, value in node.args.items() if value)
    return repr(node)


def _parts(node: exp.Expr, joiner: type[exp.Connector]) -> list[exp.Expr]:
    """The conditions that AND or OR joins here, counting those that BETWEEN and IN stand for."""
    node = node.unnest()
    if isinstance(node, joiner):
        return _parts(node.left, joiner) + _parts(node.right, joiner)
    if joiner is exp.And and isinstance(node, exp.Between):
        return [node.this >= node.args["low"], node.this <= node.args["high"]]
    if joiner is exp.Or and isinstance(node, exp.In) and node.expressions:
        return [node.this.eq(each) for each in node.expressions]
    return [node]


def _joined(word: str, parts: list[exp.Expr]) -> Hashable:
    forms = frozenset(map(_form, parts))
    return (word, forms) if len(forms) > 1 else next(iter(forms))
