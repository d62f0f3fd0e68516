"""Turns documents into text. One that cannot be read is reported by name, and the rest go on."""

import json
import os
import re
import threading
import unicodedata
from contextlib import closing
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.delimited import delimited_cells
from bakeoff.evals.datasets.formats.files import MB, clean, decode, read_bytes
from bakeoff.evals.datasets.formats.workbooks import workbook_cells

TEXT_SUFFIXES = (".txt", ".md", ".markdown", ".mdx", ".rst")
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
DOCUMENT_SUFFIXES = (*TEXT_SUFFIXES, *SHEET_SUFFIXES, ".html", ".htm", ".ipynb", ".pdf", ".docx", ".pptx")
MAX_SHEET_ROWS = 100_000
MAX_DOCUMENT_BYTES = 50 * MB

# Hidden files, Office's locks and leftovers, and what Windows and macOS leave in folders.
_LITTER = re.compile(r"\..*|~\$.*|~.*\.tmp|.*~|thumbs\.db|desktop\.ini|__macosx|icon\r", re.IGNORECASE)
# PDFium is not thread-safe, and each browser session has a thread of its own.
PDFIUM = threading.Lock()
# PDFium puts one of two marks for most hyphens at the end of a line.
_BROKEN = re.compile(r"\b(\w+)(?:[\x02\ufffe]\n*|[-\xad\u2010]\n+)(?=(\w+))")


def read_documents(folder: Path) -> tuple[dict[str, str], list[str]]:
    """The text of each document by its name within the folder, and a warning for each left out or cut short."""
    documents: dict[str, str] = {}
    problems: list[str] = []
    paths = _walk(folder, problems) if folder.is_dir() else []
    for name, path in sorted((_composed(path.relative_to(folder).as_posix()), path) for path in paths):
        try:
            if name in documents:
                raise InputError(f"{path} has the same name as another file, but for its accents. Rename it.")
            documents[name], lacking = _read(path)
        except InputError as error:
            problems.append(_composed(str(error).replace(str(path), name, 1)))
            continue
        if lacking:
            problems.append(f"{name} was read without {lacking}")
    return documents, problems


def _walk(folder: Path, problems: list[str]) -> list[Path]:
    def report(error: OSError) -> None:
        problems.append(clean(f"{error.filename} cannot be read: {error.strerror}. Check its permissions."))

    paths = []
    for parent, folders, files in os.walk(folder, onerror=report):
        folders[:] = [name for name in folders if not _LITTER.fullmatch(name)]
        # A link to a folder is not followed. Listed as a file, it gets its warning.
        links = [name for name in folders if Path(parent, name).is_symlink()]
        paths += [Path(parent, name) for name in files + links if not _LITTER.fullmatch(name)]
    return paths


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", clean(text))


def _read(path: Path) -> tuple[str, str]:
    """A document's text, and a description of any part that could not be read."""
    suffix = path.suffix.lower()
    if suffix not in DOCUMENT_SUFFIXES:
        if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            raise InputError(f"{path} is a folder or a link to one. Copy in the documents themselves.")
        raise InputError(f"{path} is not a supported document. Save it as text, HTML, PDF, docx or xlsx.")
    data = read_bytes(path, MAX_DOCUMENT_BYTES)
    if not data:
        raise InputError(f"{path} is empty. Save it again, or delete it.")
    try:
        text, lacking = _convert(path, suffix, data)
    except InputError:
        raise
    except Exception as error:  # A damaged file can make its parser raise nearly anything.
        raise InputError(f"{path} cannot be read ({error}). Save it again, with no password.") from None
    if not (text := _composed(text).strip()):
        raise InputError(f"{path} has no text: it is empty or image-only. If it is a scan, run OCR on it.")
    return text, lacking


def _convert(path: Path, suffix: str, data: bytes) -> tuple[str, str]:
    if suffix == ".pdf":
        return _pdf(data)
    if suffix in TEXT_SUFFIXES:
        return _text(path, data), ""
    if suffix == ".ipynb":
        return _notebook(json.loads(_text(path, data))), ""
    # Their libraries are slow to import, and most suites need none of them.
    from bakeoff.evals.datasets.formats.html import html_text, markdown_table
    from bakeoff.evals.datasets.formats.office import slides_text, word_text

    if suffix == ".xlsx":
        sheets, uncalculated = workbook_cells(path, data, MAX_SHEET_ROWS)
        text = "\n\n".join(f"# {title}\n\n{markdown_table(rows)}" for title, rows in sheets.items() if rows)
        lacking = "the results of its formulas. Open it in a spreadsheet program and save it."
        return text, lacking if uncalculated else ""
    if suffix in SHEET_SUFFIXES:
        return markdown_table(delimited_cells(path, _text(path, data))), ""
    if suffix == ".docx":
        return word_text(path, data), ""
    return slides_text(path, data) if suffix == ".pptx" else html_text(_text(path, data)), ""


def _text(path: Path, data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"%PDF-", b"{\\rtf")):
        raise InputError(
            f"{path} is not really {path.suffix}. Give it its true suffix, or save it as plain text."
        )
    return decode(path, data)


def _notebook(notebook: dict[str, Any]) -> str:
    """A notebook's cells and what they printed. In the file, each text is a string or a list of lines."""
    blocks = []
    for cell in notebook["cells"]:
        source = "".join(cell["source"]).strip()
        blocks.append(f"```\n{source}\n```" if source and cell["cell_type"] == "code" else source)
        for output in cell.get("outputs", ()):
            blocks.append("".join(output.get("text") or output.get("data", {}).get("text/plain", "")).strip())
    return "\n\n".join(filter(None, blocks))


def _pdf(data: bytes) -> tuple[str, str]:
    import pypdfium2

    pages = []
    scanned = []
    with PDFIUM, closing(pypdfium2.PdfDocument(data)) as document:
        for number, page in enumerate(document, 1):
            with closing(page):
                if text := page.get_textpage().get_text_range().strip():
                    pages.append(text)
                elif any(page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(str(number))
    listed = ", ".join(scanned if len(scanned) <= 10 else [*scanned[:10], "..."])
    lacking = f"its image-only pages ({listed}). Run OCR to include them." if scanned else ""
    return _unbroken(clean("\n\n".join(pages))), lacking


def _unbroken(text: str) -> str:
    """Joins words broken at a line's end. The hyphen stays in a range, a name, or a word that has it elsewhere."""
    compounds = set(re.findall(r"\b(?=(\w+-\w+))", text.lower()))

    def join(found: re.Match[str]) -> str:
        start, end = found.groups()
        is_one_word = (start + end).isalpha() and (end.islower() or (start + end).isupper())
        return start if is_one_word and f"{start}-{end}".lower() not in compounds else f"{start}-"

    return re.sub("[\x02\ufffe]", "-", _BROKEN.sub(join, text)).replace("\xad", "")
