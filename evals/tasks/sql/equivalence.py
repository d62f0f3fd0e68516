"""Whether two queries ask the same thing. Two queries that find nothing can be told apart only by this.

Every part of a query counts, but for the differences that are known here to be harmless.
"""

from collections import Counter
from collections.abc import Collection

from sqlglot import exp, parse
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.optimizer.simplify import simplify

# Simplifying a condition takes time that grows faster than its length.
MAX_CHARACTERS = 4000


def same_query(ours: str, reference: str, reads: Collection[tuple[str, str]]) -> bool:
    """True only if it is sure. Ours may select more columns. `reads` has each table and column that is read."""
    if ours.strip("; \r\n") == reference.strip("; \r\n"):
        return True
    if max(len(ours), len(reference)) > MAX_CHARACTERS:
        return False
    try:
        (columns, rest), (wanted, expected) = _standard(ours, reads), _standard(reference, reads)
    except Exception:
        # The simplifier computes with the query's constants, and its errors are not all its own kind.
        return False
    return rest == expected and columns >= wanted


def _standard(sql: str, reads: Collection[tuple[str, str]]) -> tuple[set[str], str]:
    """The columns that the query selects, and the rest of it, each written one way."""
    query = _resolved(sql, reads)
    # From the inside out, since a condition is sorted by its text.
    for select in reversed(list(query.find_all(exp.Select))):
        _sort_joins(select)
        for clause in filter(None, map(select.args.get, ("where", "having"))):
            clause.set("this", _sorted(clause.this))
    columns = set()
    if _keeps_first_row(query):
        for name in ("order", "limit"):
            query.set(name, None)
        if isinstance(query, exp.Select):
            columns = {_value(each).sql(comments=False) for each in query.expressions}
            query.set("expressions", [])
            query.set("distinct", None)
    return columns, query.sql(comments=False)


def _resolved(sql: str, reads: Collection[tuple[str, str]]) -> exp.Expr:
    """The query with each column named by its table, whatever alias was used."""
    schema: dict[str, object] = {
        table: {column: "unknown" for of, column in reads if of == table} for table, _ in reads
    }
    # A comment after the semicolon counts as a second statement.
    statement = next(filter(None, parse(sql, "sqlite")))
    query = qualify(statement, "sqlite", schema=schema, validate_qualify_columns=False)
    # A table that is joined to itself needs two names.
    uses = Counter[str]()
    names = {}
    for table in query.find_all(exp.Table, bfs=False):
        uses[table.name] += 1
        names[id(table)] = f"{table.name} {uses[table.name]}"
    for scope in traverse_scope(query):
        for column in scope.columns:
            if name := names.get(id(scope.sources.get(column.table))):
                column.set("table", exp.to_identifier(name))
    for table in query.find_all(exp.Table):
        table.set("alias", None)
    # ASC means the same as no word.
    for key in query.find_all(exp.Ordered):
        key.set("desc", key.args.get("desc") or None)
    return query


def _sort_joins(select: exp.Select) -> None:
    """Inner joins are tables in any order, with conditions that could as well be in WHERE."""
    joins = select.args.get("joins")
    if not joins or any(join.side or join.method or join.args.get("using") for join in joins):
        return
    select.where(*filter(None, (join.args.get("on") for join in joins)), copy=False)
    first, *others = sorted((each.this for each in (select.args["from_"], *joins)), key=str)
    select.set("from_", exp.From(this=first))
    select.set("joins", [exp.Join(this=table) for table in others])


def _sorted(condition: exp.Expr) -> exp.Expr:
    simple = simplify(condition.copy().transform(_plainer), dialect="sqlite").unnest()
    return exp.and_(*sorted(simple.flatten(), key=str)) if isinstance(simple, exp.And) else simple


def _keeps_first_row(query: exp.Expr) -> bool:
    """If so, its last ORDER BY and LIMIT cannot be why it found nothing."""
    limit = query.args.get("limit")
    if not limit:
        return True
    return not query.args.get("offset") and limit.expression.is_int and limit.expression.to_py() != 0


def _value(column: exp.Expr) -> exp.Expr:
    """What is selected, without its name, its rounding or a constant in place of NULL."""
    tidied = isinstance(column, exp.Coalesce) and all(each.is_number for each in column.expressions)
    if tidied or isinstance(column, exp.Alias | exp.Paren | exp.Round):
        return _value(column.this)
    if isinstance(column, exp.Count) and isinstance(column.this, exp.Star | exp.Literal | exp.Column):
        return exp.Count(this=exp.Star())
    return column


def _plainer(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.In) and node.expressions:
        return exp.paren(exp.or_(*(node.this.eq(each) for each in node.expressions)))
    # Only beside a comparison: 7 / 2.0 is not 7 / 2.
    if isinstance(node, exp.Literal) and node.is_number and isinstance(node.parent, exp.Predicate):
        return exp.Literal.number(node.name.removesuffix(".0"))
    return node
