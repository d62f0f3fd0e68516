"""Small JSON values that outlast a page, a browser and a restart: what someone chose, and never a key."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bakeoff.agents.runtime.files import write_whole
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.storage.database import StoreError


@dataclass(frozen=True)
class Choices:
    """Saved values, each in a file of its own, so that two tabs cannot undo each other or wait for the store."""

    folder: Path

    @classmethod
    def of(cls, home: Path, whose: str) -> "Choices":
        return cls(home / "choices" / fingerprint(whose))

    def get(self, name: str, default: Any = None) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(self._file(name).read_bytes())
        return default

    def put(self, name: str, value: Any) -> None:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            write_whole(self._file(name), json.dumps(value))
        except OSError as error:
            raise StoreError(f"That could not be kept ({error.strerror}). Free some disk space.") from None

    def forget(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        return self.folder / f"{fingerprint(name)}.json"
