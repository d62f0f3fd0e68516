"""What every reader of a user's file needs: a limit of size, and clean text."""

import re
import zipfile
from io import BytesIO
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError

MB = 2**20
MAX_UNPACKED_BYTES = 200 * MB

# Unicode and the common Windows code pages. Left to choose among all that it knows,
# chardet takes a short Windows-1252 file for Hebrew or Mac Roman.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp932", "cp949", "gb18030", "big5",
)  # fmt: skip
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean(text: str) -> str:
    """Unix line ends, and nothing that SQLite or a model server would refuse."""
    text = _plain_lines(text)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _plain_lines(text: str) -> str:
    text = text.replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over the limit of {limit // MB} MB. Split it into smaller files.")
        # Opening a named pipe would wait for ever.
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Name a saved file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Check its name and permissions."
        ) from None


def decode(path: Path, data: bytes) -> str:
    import chardet

    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    try:
        return _plain_lines(data.decode(encoding or "utf-8"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in a known encoding. Save it again as UTF-8.") from None


def open_package(path: Path, data: bytes) -> zipfile.ZipFile:
    """An Office file's parts. zipfile stops at a part's declared size, so those sizes can be trusted."""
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
