"""Whether two queries filter alike. Two queries that find nothing can be told apart only by this."""

from collections import Counter
from collections.abc import Collection

from sqlglot import exp, parse
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.optimizer.simplify import simplify

# Simplifying a condition takes time that grows faster than its length.
MAX_CHARACTERS = 4000


def filter_alike(ours: str, theirs: str, reads: Collection[tuple[str, str]]) -> bool:
    """True only if the conditions are surely the same. `reads` has each table and column that either reads."""
    if ours.strip("; \r\n") == theirs.strip("; \r\n"):
        return True
    if max(len(ours), len(theirs)) > MAX_CHARACTERS:
        return False
    try:
        return _conditions(ours, reads) == _conditions(theirs, reads)
    except (SqlglotError, RecursionError):
        return False


def _conditions(sql: str, reads: Collection[tuple[str, str]]) -> list[set[str]]:
    """What decides which rows are kept, in a standard form, for each SELECT or compound of them."""
    query = _resolved(sql, reads)
    # An outer join's unmatched rows matter only to a test for NULL or to an aggregate.
    finds_gaps = query.find(exp.Is, exp.AggFunc)
    found: dict[int, set[str]] = {}
    for node in list(query.dfs(prune=_is_condition)):
        if _is_condition(node):
            parts = _standard(node)
        elif isinstance(node, exp.SetOperation):
            parts = {node.key}
        elif isinstance(node, exp.Group) and node.parent and node.parent.args.get("having"):
            parts = {node.sql()}
        elif isinstance(node, exp.Join) and node.side and finds_gaps:
            parts = {f"{node.side} JOIN {node.this.name}"}
        elif isinstance(node, exp.Limit) and node.parent and not _only_shortens(node, query):
            cut = (node.parent.args.get(name) for name in ("order", "limit", "offset"))
            parts = {each.sql() for each in cut if each}
        else:
            continue
        found.setdefault(id(node.parent_select), set()).update(parts)
    return list(found.values())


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


def _is_condition(node: exp.Expr) -> bool:
    in_clause = isinstance(node.parent, exp.Where | exp.Having)
    return in_clause or isinstance(node, exp.Predicate | exp.Connector | exp.Not)


def _only_shortens(limit: exp.Limit, query: exp.Expr) -> bool:
    """Whether this is the last step and keeps the first row, so that it cannot be why nothing was found."""
    rows = limit.expression
    return limit.parent is query and not query.args.get("offset") and rows.is_int and rows.to_py() != 0


def _standard(condition: exp.Expr) -> set[str]:
    """The parts that must all hold, each written one way."""
    condition = condition.copy().transform(_plainer)
    simple = simplify(condition, dialect="sqlite").unnest()
    return {part.sql() for part in (simple.flatten() if isinstance(simple, exp.And) else [simple])}


def _plainer(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.In) and node.expressions:
        return exp.paren(exp.or_(*(node.this.eq(each) for each in node.expressions)))
    # Only beside a comparison: 7 / 2.0 is not 7 / 2.
    if isinstance(node, exp.Literal) and node.is_number and isinstance(node.parent, exp.Predicate):
        return exp.Literal.number(node.name.removesuffix(".0"))
    return node
