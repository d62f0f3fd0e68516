"""Turns a folder of documents into text."""

from pathlib import Path

DOCUMENT_SUFFIXES = (".txt", ".md")
MAX_DOCUMENT_BYTES = 50 * 2**20


def read_document(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig").strip()


def read_documents(folder: Path) -> tuple[dict[str, str], list[str]]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix in DOCUMENT_SUFFIXES)
    return {path.relative_to(folder).as_posix(): read_document(path) for path in paths}, []
