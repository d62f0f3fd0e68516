"""Write a file whole or not at all, and read a `.env` file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` only if the block succeeds.

    A file that exists keeps its permissions, and a link keeps pointing at it. A new one gets `mode`.
    """
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device, such as /dev/stdout, cannot be replaced
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid4().hex}.part")
    try:
        draft.touch(mode)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        # A full disk may show only when the data is flushed.
        with draft.open("ab") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, data: str | bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)
