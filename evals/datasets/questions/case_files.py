"""The images and PDFs that come with a question: found in its row, checked, and written out again."""

import binascii
import hashlib
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import write_whole
from bakeoff.agents.runtime.values import MAX_PAGES, PDF
from bakeoff.evals.datasets.formats.documents import PDFIUM
from bakeoff.evals.datasets.formats.files import MB
from bakeoff.evals.datasets.formats.grids import Row, Table
from bakeoff.evals.datasets.questions import fields, messages
from bakeoff.evals.records.suite import Case, CaseFile

MAX_FILE_BYTES = 10 * MB
MAX_QUESTION_BYTES = 20 * MB
MAX_SUITE_BYTES = 200 * MB
MAX_FILES = 20
MAX_SIDE = 8000

_NAMES = ("files", "image", "images", "image.path", "image_path", "image_file", "image_url")
COLUMNS = frozenset(group + name for group in ("", "input.", "inputs.", "vars.") for name in _NAMES)
_IMAGES = {"PNG": "png", "JPEG": "jpeg", "MPO": "jpeg", "WEBP": "webp", "GIF": "gif"}
_LOOKS_LIKE_ONE = re.compile(
    r"\.(png|jpe?g|webp|gif|pdf|bmp|tiff?|heic|avif|svg)\b|\bdata:\w+/|://", re.IGNORECASE
)
_SEPARATOR = re.compile(r"\s*[|\n]\s*")


def file_columns(table: Table, free: Iterable[str]) -> list[str]:
    """The columns that have a usual name and do name files. In some data sets, `image` is a container's."""
    usual = [column for column in free if column in COLUMNS]
    return [
        column for column in usual if any(_LOOKS_LIKE_ONE.search(row.cells[column]) for row in table.rows)
    ]


def references_in(row: Row, chats: Iterable[str], columns: Iterable[str]) -> list[str]:
    """The path or URL of each file in a row: first those inside its messages, then those that `columns` list."""
    attached = [each for column in chats for each in messages.files_in(row.cells[column])]
    return attached + [
        each for column in columns for each in fields.alternatives(row.cells[column], _SEPARATOR)
    ]


@dataclass
class FileReader:
    """Reads the files of one questions file, each once."""

    folder: Path
    _read: dict[str, CaseFile] = field(default_factory=dict)
    _sizes: dict[str, int] = field(default_factory=dict)

    def read(self, references: Sequence[str]) -> tuple[CaseFile, ...]:
        """Read and check one question's files. Each reference is a path inside the folder, or a data: URL."""
        if len(references) > MAX_FILES:
            raise InputError(
                f"it has {len(references):,} files, and the limit is {MAX_FILES}. Split the question."
            )
        for reference in references:
            if reference not in self._read:
                self._read[reference] = self._one(reference)
        files = tuple(self._read[reference] for reference in references)
        if sum(self._sizes[file.sha256] for file in files) > MAX_QUESTION_BYTES:
            raise InputError(
                f"its files are over the limit of {MAX_QUESTION_BYTES // MB} MB. Make them smaller."
            )
        return files

    def _one(self, reference: str) -> CaseFile:
        path = None if reference.startswith("data:") else self._locate(reference)
        shown = reference if path else "the file written in the row"
        try:
            if path:
                with path.open("rb") as file:
                    data = file.read(MAX_FILE_BYTES + 1)
            else:
                data = b64decode(reference.partition(",")[2])
        except (OSError, binascii.Error, ValueError) as error:
            raise InputError(f"{shown} cannot be read: {getattr(error, 'strerror', error)}.") from None
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"{shown} is over the limit of {MAX_FILE_BYTES // MB} MB. Make it smaller.")
        media_type = _pdf_type(shown, data) if b"%PDF-" in data[:1024] else _image_type(shown, data)
        digest = hashlib.sha256(data).hexdigest()
        self._sizes[digest] = len(data)
        if sum(self._sizes.values()) > MAX_SUITE_BYTES:
            raise InputError(f"the suite's files are over the limit of {MAX_SUITE_BYTES // MB} MB. Split it.")
        return CaseFile(
            name=Path(reference.replace("\\", "/")).name if path else f"file.{media_type.partition('/')[2]}",
            media_type=media_type,
            sha256=digest,
            base64=b64encode(data).decode(),
            origin=(str(path), path.stat().st_mtime_ns) if path else None,
        )

    def _locate(self, reference: str) -> Path:
        # promptfoo writes a path as file://name.
        name = reference.removeprefix("file://").replace("\\", "/")
        if "://" in name:
            raise InputError(
                f"{reference[:100]} is a URL, and none is fetched. Save it beside the questions, and give its name."
            )
        try:
            path = (self.folder / name).resolve()
            inside, found = path.is_relative_to(self.folder.resolve()), path.is_file()
        except (OSError, RuntimeError):
            inside, found = True, False
        if not inside:
            raise InputError(f"{reference[:100]} is outside the folder of the questions file. Copy it there.")
        if not found:
            raise InputError(
                f"there is no file {reference[:100]} beside the questions file. Put it there, or correct its name. "
                "Separate several with ` | `."
            )
        return path


def _image_type(name: str, data: bytes) -> str:
    from PIL import Image

    try:
        with Image.open(BytesIO(data), formats=("PNG", "JPEG", "WEBP", "GIF")) as image:
            if max(image.size) > MAX_SIDE:
                raise Image.DecompressionBombError
            # Decoding shows whether it was cut short. A JPEG can be decoded small, which is far quicker.
            image.draft(None, (1, 1))
            image.load()
            return f"image/{_IMAGES[str(image.format)]}"
    except Image.DecompressionBombError:
        raise InputError(
            f"{name} is over the limit of {MAX_SIDE:,} pixels a side. Make it smaller."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(
            f"{name} is damaged, or is not a PNG, JPEG, WebP, GIF or PDF. Save it again as one."
        ) from None


def _pdf_type(name: str, data: bytes) -> str:
    import pypdfium2

    try:
        with PDFIUM, closing(pypdfium2.PdfDocument(data)) as document:
            pages = len(document)
    except pypdfium2.PdfiumError:
        raise InputError(f"{name} is damaged or has a password. Save it again, with none.") from None
    if pages > MAX_PAGES:
        raise InputError(f"{name} has {pages:,} pages, and the limit is {MAX_PAGES}. Split it.")
    return PDF


def first_page(pdf: bytes) -> bytes:
    """Draw a PDF's first page as a PNG, 1,000 pixels on its longer side."""
    import pypdfium2

    with (
        PDFIUM,
        closing(pypdfium2.PdfDocument(pdf)) as document,
        closing(document[0]) as page,
        closing(page.render(scale=1000 / max(page.get_size()))) as bitmap,
    ):
        bitmap.to_pil().save(out := BytesIO(), "PNG")
    return out.getvalue()


def has_changed(file: CaseFile) -> bool:
    """Whether the file that it was read from has been changed or removed since."""
    if not file.origin:
        return False
    path, read_at = Path(file.origin[0]), file.origin[1]
    return not path.is_file() or path.stat().st_mtime_ns != read_at


def saved_path(file: CaseFile) -> str:
    """Where a saved suite keeps a file. Two files of one name stay apart."""
    return f"files/{file.sha256[:12]}/{Path(file.name).name}"


def write_files(folder: Path, cases: Iterable[Case]) -> None:
    files = {saved_path(file): file for case in cases for file in case.files}
    for name, file in files.items():
        if file.base64 and not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(folder / name, b64decode(file.base64))
