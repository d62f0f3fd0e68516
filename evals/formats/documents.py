"""Turns documents into text. One that cannot be read is reported by name, and the rest go on."""

import os
import re
import threading
import unicodedata
import warnings
from contextlib import closing
from io import BytesIO
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.formats.files import MB, clean, decode, open_package, read_bytes

DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".pdf", ".docx")
MAX_DOCUMENT_BYTES = 50 * MB

# Hidden files, Office's locks and leftovers, and what Windows and macOS leave in folders.
_LITTER = re.compile(r"\..*|~\$.*|~.*\.tmp|.*~|thumbs\.db|desktop\.ini|__macosx|icon\r", re.IGNORECASE)
# PDFium is not thread-safe, and each browser session has a thread of its own.
_PDFIUM = threading.Lock()


def read_documents(folder: Path) -> tuple[dict[str, str], list[str]]:
    """The text of each document by its name within the folder, and a warning for each left out or cut short."""
    documents: dict[str, str] = {}
    problems: list[str] = []
    paths = _walk(folder, problems) if folder.is_dir() else []
    for name, path in sorted((_composed(path.relative_to(folder).as_posix()), path) for path in paths):
        try:
            if name in documents:
                raise InputError(f"{path} has the same name as another file, but for its accents. Rename it.")
            documents[name], scanned = _read(path)
        except InputError as error:
            problems.append(_composed(str(error).replace(str(path), name, 1)))
            continue
        if scanned:
            pages = ", ".join(map(str, scanned[:10])) + ", ..." * (len(scanned) > 10)
            problems.append(
                f"{name} was read without its image-only pages ({pages}). Run OCR to include them."
            )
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


def _read(path: Path) -> tuple[str, list[int]]:
    """The text, and the numbers of the pages that hold only images."""
    suffix = path.suffix.lower()
    scanned = list[int]()
    if suffix not in DOCUMENT_SUFFIXES:
        if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            raise InputError(f"{path} is a folder or a link to one. Copy in the documents themselves.")
        raise InputError(f"{path} is not a supported document. Save it as text, Markdown, HTML, PDF or docx.")
    data = read_bytes(path, MAX_DOCUMENT_BYTES)
    if not data:
        raise InputError(f"{path} is empty. Save it again, or delete it.")
    try:
        if suffix == ".pdf":
            text, scanned = _pdf(data)
        elif suffix == ".docx":
            text = _docx(path, data)
        elif data.startswith((b"PK\x03\x04", b"%PDF-", b"{\\rtf")):
            raise InputError(
                f"{path} is not really {suffix}. Give it its true suffix, or save it as plain text."
            )
        else:
            text = _html(decode(path, data)) if suffix in (".html", ".htm") else decode(path, data)
    except InputError:
        raise
    except Exception as error:  # A damaged file can make its parser raise nearly anything.
        raise InputError(f"{path} cannot be read ({error}). Save it again, with no password.") from None
    if not (text := _composed(text).strip()):
        raise InputError(f"{path} has no text: it is empty or image-only. If it is a scan, run OCR on it.")
    return text, scanned


def _pdf(data: bytes) -> tuple[str, list[int]]:
    import pypdfium2

    pages = []
    scanned = []
    with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as document:
        for number, page in enumerate(document, 1):
            with closing(page):
                # PDFium puts one of these marks for a hyphen at the end of a line.
                text = re.sub("[\x02\ufffe]", "-", page.get_textpage().get_text_range()).strip()
                if text:
                    pages.append(text)
                elif any(page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(number)
    return "\n\n".join(pages), scanned


def _docx(path: Path, data: bytes) -> str:
    import mammoth

    open_package(path, data).close()
    # By way of HTML, which keeps tables, lists, footnotes and tracked insertions. Pictures are never opened.
    converted = mammoth.convert_to_html(BytesIO(data), convert_image=lambda image: [])
    return _html(converted.value)


def _html(markup: str) -> str:
    """Markdown, so that headings and tables keep their shape, without the marks that only decorate."""
    # The libraries inside MarkItDown, used directly: with its settings 10<sup>3</sup> reads as 103.
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    # It warns of text that looks like XML or a file name.
    with warnings.catch_warnings(action="ignore"):
        page = BeautifulSoup(markup, "lxml")
    for unseen in page.find_all(["script", "style", "template", "noscript", "svg"]):
        unseen.extract()
    # Blocks that markdownify does not know, whose words would run together.
    for block in page.find_all(["title", "header", "footer", "nav", "main", "aside", "address", "summary"]):
        block.name = "div"
    converter = MarkdownConverter(
        strip=["a", "img", "b", "strong", "i", "em"],
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        sup_symbol="<sup>",
    )
    return str(converter.convert_soup(page))
