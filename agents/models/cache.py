"""A folder of model replies, one JSON file each.

CI may restore the folder from anywhere, so a file is only ever read as data, and one that does not fit is ignored.
"""

import asyncio
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel, Field, PositiveInt

from bakeoff.agents.runtime.errors import InputError

MAX_BYTES = 500 * 2**20
MAX_ENTRY_BYTES = 8 * 2**20
# The least room that a file takes on a disk.
BLOCK_BYTES = 4096
# The folder may hold other things, which are never deleted.
_OURS = re.compile(r"[0-9a-f]{32}\.(reply\.json|reply\.part)")


class Recording(BaseModel):
    """One answered call."""

    messages: list[AIMessage] = Field(min_length=1)
    generation_info: list[dict[str, Any] | None]
    llm_output: dict[str, Any] | None
    seconds: float = Field(ge=0, allow_inf_nan=False)
    # What the service refused before it answered: arguments that were then left out, and a lower output cap.
    left_out: list[Literal["temperature", "reply_schema", "max_completion_tokens"]] = []
    lower_cap: PositiveInt | None = None

    @classmethod
    def of(cls, result: ChatResult, seconds: float, changes: dict[str, Any]) -> "Recording":
        return cls.model_construct(
            messages=[each.message for each in result.generations],
            generation_info=[each.generation_info for each in result.generations],
            llm_output=result.llm_output,
            seconds=seconds,
            left_out=[name for name, value in changes.items() if value is None],
            lower_cap=changes.get("max_tokens"),
        )

    @property
    def result(self) -> ChatResult:
        infos = dict(enumerate(self.generation_info))
        generations = [
            ChatGeneration(message=each, generation_info=infos.get(n)) for n, each in enumerate(self.messages)
        ]
        return ChatResult(generations=generations, llm_output=self.llm_output)

    @property
    def changes(self) -> dict[str, Any]:
        return dict.fromkeys(self.left_out) | ({"max_tokens": self.lower_cap} if self.lower_cap else {})


class Cache:
    """One job's use of the folder. Other processes may use it at the same time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Why a reply could not be written, if one could not.
        self.trouble = ""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._written_bytes = 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The cache cannot be kept in {folder}: {error.strerror}. Set BAKEOFF_CACHE to another folder."
            ) from None

    def lock(self, key: str) -> asyncio.Lock:
        """The lock to hold while a call is made, so that two cells that share the call get the same reply."""
        return self._locks.setdefault(key, asyncio.Lock())

    def read(self, key: str) -> Recording | None:
        path = self._path(key)
        try:
            facts = path.lstat()
            if not stat.S_ISREG(facts.st_mode) or facts.st_size > MAX_ENTRY_BYTES:
                return None
            recording = Recording.model_validate_json(path.read_bytes())
        except Exception:  # LangChain's validators raise all sorts at a message of the wrong shape
            return None
        with suppress(OSError):
            os.utime(path)
        return recording

    async def write(self, key: str, text: str) -> None:
        """Store a reply. A failure is only noted, since a full disk must not lose a reply that has been paid for."""
        if len(data := text.encode()) > MAX_ENTRY_BYTES:
            return
        # Not write_whole, which would follow a link out of the folder.
        draft = self.folder / f"{uuid4().hex}.reply.part"
        try:
            draft.write_bytes(data)
            draft.replace(self._path(key))
        except OSError as error:
            self.trouble = f"{self.folder}: {error.strerror}"
        self._written_bytes += max(len(data), BLOCK_BYTES)
        if self._written_bytes > MAX_BYTES / 10:
            await self.trim()

    def forget(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    async def trim(self) -> None:
        """Delete the replies that were used longest ago, until the rest fit."""
        self._written_bytes = 0
        await asyncio.to_thread(self._trim)

    def _trim(self) -> None:
        files = []
        for path in self.folder.glob("*.reply.*"):
            with suppress(OSError):
                if _OURS.fullmatch(path.name):
                    facts = path.lstat()
                    files.append((facts.st_mtime, max(facts.st_size, BLOCK_BYTES), path))
        room = MAX_BYTES
        for _, size, path in sorted(files, reverse=True):
            if (room := room - size) < 0:
                with suppress(OSError):
                    path.unlink()

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.reply.json"
