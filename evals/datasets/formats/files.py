"""What every reader of a user's file needs: a limit of size, and clean text."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.values import encodable

MB = 2**20
MAX_UNPACKED_BYTES = 200 * MB


@contextmanager
def located(place: str) -> Iterator[None]:
    """Begins any complaint about the input with the place that it concerns."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: " + str(error)) from None
    except RecursionError:
        raise InputError(f"{place}: this is nested too deeply. Give one flat object for each row.") from None


def clean(text: str) -> str:
    """Give text Unix line ends, and remove what SQLite or a model server would refuse."""
    return encodable(text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n"))


def format_of(path: Path) -> str:
    """The suffix that tells a file's format: `.jsonl` for both a.JSONL and a.jsonl.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_start(path: Path, size: int) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        try:
            return file.read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(
                f"{path} is damaged, cut short or not compressed. Download it again or, if your browser "
                "unpacked it, take .gz off its name."
            ) from None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over the limit of {limit // MB} MB. Split it into smaller files.")
        # Opening a named pipe would wait for ever.
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Name a saved file.")
        data = read_start(path, limit + 1)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Check its name and permissions."
        ) from None
    if len(data) > limit:
        raise InputError(
            f"{path} unpacks to more than the limit of {limit // MB} MB. Split it into smaller files."
        )
    return data


def decode(path: Path, data: bytes) -> str:
    from chardet import EncodingEra, detect

    # With the encodings of old Macs and DOS too, a short file from Windows is often taken for one of those.
    era = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO
    found = detect(data, encoding_era=era, prefer_superset=True, max_bytes=len(data) + 1)
    try:
        return clean(data.decode(found["encoding"] or "utf-8"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in a known encoding. Save it again as UTF-8.") from None


def open_package(path: Path, data: bytes) -> zipfile.ZipFile:
    """Open an Office file, unless it is too large. zipfile stops at a part's declared size, so that is trusted."""
    try:
        package = zipfile.ZipFile(BytesIO(data))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(
            f"{path} is damaged, has a password or is not really {path.suffix}. "
            f"Open it and save it again as {path.suffix}, with no password."
        ) from None
    if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // MB} MB. Split it into smaller files."
        )
    return package
