"""HTML as Markdown: what a reader of the page sees, with headings and tables in shape."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

# A longer cell that spans rows is a page's layout, not a value of each row.
_REPEATED_CHARACTERS = 300
_HIDING = re.compile(r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_SHOWING = re.compile(r"(?<![\w-])(display|visibility)\s*:", re.IGNORECASE)

# MathML whose parts would otherwise run together, so that a half read as 12.
_FORMULAS = {"mfrac": "{}/{}", "msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "mroot": "{}^(1/{})"}


def html_text(markup: str) -> str:
    # It warns of text that looks like XML or a file name.
    with warnings.catch_warnings(action="ignore"):
        page = BeautifulSoup(markup, "lxml")
    for unseen in [*_hidden(page), *page.find_all(["script", "style", "template", "noscript", "svg"])]:
        unseen.extract()
    _write_formulas(page)
    # Blocks that markdownify does not know, whose words would run together.
    for block in page.find_all(["title", "header", "footer", "nav", "main", "aside", "address", "summary"]):
        block.name = "div"
    for group in page.find_all(["table", "thead", "tbody", "tfoot"]):
        _repeat_spanning_cells(page, group.find_all("tr", recursive=False))
    # The libraries inside MarkItDown, used directly: with its settings 10<sup>3</sup> reads as 103.
    converter = MarkdownConverter(
        strip=["a", "img", "b", "strong", "i", "em"],
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        sup_symbol="<sup>",
    )
    # A soft hyphen is not seen, and would keep a search from finding its word.
    return str(converter.convert_soup(page)).replace("\xad", "")


def _hidden(page: BeautifulSoup) -> list[Tag]:
    """The tags that a reader does not see. A style sheet hides one only if no other rule shows it, as for a tab."""
    sheet = re.sub(r"(?s)/\*.*?\*/", "", "".join(style.get_text() for style in page.find_all("style")))
    hidden = list[Tag]()
    shown = {id(tag) for tag in page.find_all(style=_SHOWING)}
    *blocks, _ = sheet.split("}")
    depth = 0
    for block in blocks:
        depth += block.count("{") - 1
        opening, _, rules = block.rpartition("{")
        if not _SHOWING.search(rules):
            continue
        with suppress(SelectorSyntaxError, NotImplementedError):
            selected = page.select(re.split("[{;]", opening)[-1])
            if not _HIDING.search(rules):
                shown.update(map(id, selected))
            elif depth == 0:  # Deeper, it is for print or for some screens only.
                hidden += selected
    hidden = [tag for tag in hidden if id(tag) not in shown]
    hidden += [*page.find_all(style=_HIDING), *page.select("[hidden]:not([hidden=until-found])")]
    # A page that hides all of itself is waiting for a script.
    return [tag for tag in hidden if tag.name not in ("html", "body")]


def _write_formulas(page: BeautifulSoup) -> None:
    for source in page.select("math annotation, math annotation-xml"):
        source.extract()
    for formula in reversed(page.find_all([*_FORMULAS, "msqrt"])):
        parts = [part.get_text(strip=True) for part in formula.find_all(recursive=False)]
        if formula.name == "msqrt":
            formula.string = f"√({''.join(parts)})"
        elif len(parts) == _FORMULAS[formula.name].count("{}"):
            formula.string = _FORMULAS[formula.name].format(*(p if p.isalnum() else f"({p})" for p in parts))


def _repeat_spanning_cells(page: BeautifulSoup, rows: Sequence[Tag]) -> None:
    """Copy a cell into each row that it spans, since Markdown has no rowspan."""
    # By column: the spanning cell, and the first row that it does not reach.
    spanning: dict[int, tuple[Tag, int]] = {}
    for number, row in enumerate(rows):
        spanning = {column: span for column, span in spanning.items() if span[1] > number}
        own = list(row.find_all(["td", "th"], recursive=False))
        column = 0
        while own or any(place >= column for place in spanning):
            if column in spanning:
                above = spanning[column][0]
                text = above.get_text(" ", strip=True)
                cell = page.new_tag("td", colspan=str(_span(above, "colspan")))
                cell.string = text if len(text) <= _REPEATED_CHARACTERS else ""
            else:
                cell = own.pop(0) if own else page.new_tag("td")
                # A rowspan of 0 reaches the last row.
                spanning[column] = cell, number + (_span(cell, "rowspan") or len(rows))
            row.append(cell)
            column += _span(cell, "colspan") or 1


def _span(cell: Tag, way: str) -> int:
    size = str(cell.get(way, "")).strip()
    return min(int(size), 1000) if size.isdecimal() else 1


def markdown_table(rows: Iterable[Sequence[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    if cells:
        cells.insert(1, ["---"] * max(map(len, cells)))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
