"""An xlsx workbook as a table of what its cells show.

It uses openpyxl, since the faster Calamine gives no number formats, and 007 would be 7.
"""

import datetime
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import lru_cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import clean, located, open_package
from bakeoff.evals.datasets.formats.grids import (
    HEAD_ROWS,
    Line,
    Table,
    check_length,
    check_width,
    find_header,
    split_header,
    to_table,
)

# openpyxl's streaming reader is slow to count rows and reports neither merged cells nor
# formulas that were never calculated, so those three are looked for in the sheet's XML.
_ROW_END = re.compile(rb"</(?:\w+:)?row>")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)
# Excel writes a control character as _x000D_.
_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
# In a number format: quoted text, an escaped character, padding, a [colour] or [$currency], or digits.
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|General|\.?[0#?][0#?,.]*(?:E\+0+)?|.', re.IGNORECASE)
_DIGITS = re.compile(
    r"(?P<whole>[0#?]*(?:,[0#?]+)*)(?:\.(?P<fixed>0*)(?P<optional>[#?]*))?(?P<power>[Ee]\+0+)?"
)


def read_workbook(path: Path, data: bytes, headers: Collection[str], max_rows: int) -> Table:
    with _opened(path, data, max_rows) as (package, sheets):
        sheet = _choose_sheet(path, sheets, headers)
        xml = package.read(sheet._worksheet_path)
        if formula := _UNCALCULATED.search(xml):
            raise InputError(
                f"{path}, row {int(formula[2])}: the formula in column {formula[1].decode()} has no saved "
                "value. Open the workbook in a spreadsheet program and save it."
            )
        lines = _fill_merged(list(_lines(path, sheet, _shown)), xml)
    for _, cells in lines:
        check_width(path, len(cells))
    return to_table(path, *split_header(path, lines, headers, max_rows))


def workbook_cells(path: Path, data: bytes, max_rows: int) -> tuple[dict[str, list[list[str]]], bool]:
    """The filled rows of each visible sheet, and whether any formula has no saved value."""
    found = {}
    uncalculated = False
    with _opened(path, data, max_rows) as (package, sheets):
        for sheet in sheets:
            if sheet.sheet_state == "visible":
                xml = package.read(sheet._worksheet_path)
                uncalculated |= bool(_UNCALCULATED.search(xml))
                lines = _fill_merged(list(_lines(path, sheet, _shown_or_plain)), xml)
                found[sheet.title] = [cells for _, cells in lines]
    return found, uncalculated


@contextmanager
def _opened(path: Path, data: bytes, max_rows: int) -> Iterator[tuple[ZipFile, list[Any]]]:
    import openpyxl

    package = open_package(path, data)
    try:
        for part in package.namelist():
            if part.startswith("xl/worksheets/"):
                check_length(path, _rows_at_least(package.read(part), max_rows), max_rows)
        # It warns of features that it would lose on saving, which is never done here.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True, keep_links=False)
            yield package, book.worksheets
    except InputError:
        raise
    except Exception as error:  # A damaged workbook can raise nearly anything.
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx.") from None


def _rows_at_least(xml: bytes, max_rows: int) -> int:
    """Count a sheet's rows in its XML, so that a huge one is refused quickly. 0 if it is not plainly too long."""

    def widths() -> Iterator[int]:
        start = 0
        for end in _ROW_END.finditer(xml):
            row = xml[start : end.start()].replace(b"<v></v>", b"")
            start = end.end()
            if width := row.count(b"</v>") + row.count(b":v>") // 2 + row.count(b"is>") // 2:
                yield width

    # Small sheets are counted exactly later on. Here the first of the widest rows stands for the header.
    limit = max(max_rows, 5_000)
    filled = list(islice(widths(), limit + HEAD_ROWS + 1))
    rows = len(filled) - filled.index(max(filled[:HEAD_ROWS])) - 1 if filled else 0
    return rows if rows > limit else 0


def _choose_sheet(path: Path, sheets: list[Any], headers: Collection[str]) -> Any:
    known = {}
    for sheet in sheets:
        head = list(islice(_lines(path, sheet, lambda cell: str(cell.value)), HEAD_ROWS))
        if head and sheet.sheet_state == "visible":
            known[sheet] = find_header(head, headers).known
    # One known word may be a note about the columns; two make a table.
    enough = min(max(known.values(), default=0), 2)
    tables = [sheet for sheet in known if known[sheet] >= enough]
    if len(tables) > 1:
        names = " and ".join(repr(sheet.title) for sheet in tables)
        raise InputError(f"{path}: the table could be on the sheets {names}. Hide or delete all but one.")
    return (tables or sheets)[0]


def _lines(path: Path, sheet: Any, show: Callable[[Any], str]) -> Iterator[Line]:
    # Some programs record a size that is too small, and the rest would be lost.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        with located(f"{path}, row {number}"):
            cells = ["" if cell.value is None else show(cell) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _fill_merged(lines: list[Line], xml: bytes) -> list[Line]:
    """Copy a cell that is merged down several rows into each of them."""
    from openpyxl.utils import column_index_from_string

    rows = dict(lines)
    for letters, top, bottom in _MERGED.findall(xml):
        place = column_index_from_string(letters.decode()) - 1
        if place < len(first := rows.get(int(top), [])):
            for number in range(int(top) + 1, min(int(bottom), lines[-1][0]) + 1):
                if cells := rows.get(number):
                    cells += [""] * (place + 1 - len(cells))
                    cells[place] = first[place]
    return lines


def _shown_or_plain(cell: Any) -> str:
    try:
        return _shown(cell)
    except InputError:
        return str(cell.value)


def _shown(cell: Any) -> str:
    """A cell's value as a spreadsheet program displays it."""
    value = cell.value
    if isinstance(value, str):
        return clean(_CONTROL.sub(lambda code: chr(int(code[1], 16)), value)).strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    return _moment(value, re.sub(r'"[^"]*"|\[\$[^]]*]', "", cell.number_format).lower())


def _moment(value: datetime.date | datetime.time | datetime.timedelta, style: str) -> str:
    """The parts of a date or time that a cell shows. They are in ISO order, since Excel's depends on the country."""
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        hours = f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}"
        return f"{hours}:{seconds:02}" if "s" in style else hours
    clock = "%H:%M:%S" if "s" in style else "%H:%M"
    if isinstance(value, datetime.time) or not ("y" in style or "d" in style or "mmm" in style):
        return value.strftime(clock)
    if "y" not in style:
        day = f"{value.day} {value:%B}" if "d" in style else f"{value:%B}"
    else:
        day = value.strftime("%Y-%m-%d" if "d" in style else "%Y-%m" if "m" in style else "%Y")
    return f"{day} {value.strftime(clock)}" if "h" in style else day


@lru_cache(maxsize=256)
def _sections(style: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(style):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _number(value: float, style: str) -> str:
    # Excel shows fifteen digits, which hides the error in 0.1 + 0.2.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    sections = _sections(style)
    # The sections are for positive numbers, negative ones and zero.
    tokens = sections[1] if number < 0 and len(sections) > 1 else sections[0]
    if "%" in tokens:
        number *= 100
    shown = []
    numerals = 0
    for token in tokens:
        if token.lower() in ("general", "@"):
            shown.append(f"{abs(number):f}")
            numerals += 1
        elif token.lstrip(".")[:1] in ("0", "#", "?"):
            digits = _DIGITS.fullmatch(token)
            shown.append(_digits(abs(number), digits) if digits else "")
            numerals += 1 if digits else 2
        elif token.startswith("[$"):
            shown.append(token[2:-1].partition("-")[0])
        elif token[0] not in "[_*":
            shown.append(token.removeprefix("\\").strip('"'))
    # Fractions, masks, scaling and conditions: a guess could differ from what the person sees.
    if numerals != 1 or re.search(r"\[[<>=]", style):
        raise InputError(f"{value} has the number format {style}, which cannot be read. Type it as text.")
    return "-" * (number < 0 and len(sections) == 1) + "".join(shown).strip()


def _digits(number: Decimal, style: re.Match[str]) -> str:
    fixed = len(style["fixed"] or "")
    places = fixed + len(style["optional"] or "")
    with localcontext(rounding=ROUND_HALF_UP):
        if style["power"]:
            mantissa, _, power = f"{number:.{places}E}".partition("E")
            return f"{mantissa}E{int(power) if number else 0:+0{len(style['power']) - 1}}"
        whole, _, fraction = f"{number:{',' * (',' in style['whole'])}.{places}f}".partition(".")
    fraction = fraction.rstrip("0").ljust(fixed, "0")
    return whole.zfill(style["whole"].count("0")) + (f".{fraction}" if fraction else "")
