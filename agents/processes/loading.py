"""Load a user's object in a child, and show the errors of their code."""

import importlib
import importlib.util
import sys
import traceback
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from bakeoff.agents.runtime.errors import InputError

_MODULE = "bakeoff_user"


@dataclass(frozen=True)
class Source:
    # A file ending in .py, or a module, as the user wrote it.
    where: str
    name: str
    # Where a relative file, or a module that is not installed, is looked for.
    folder: str
    # A project's other folders of modules.
    paths: tuple[str, ...] = ()

    @property
    def file(self) -> Path | None:
        return self.folder / Path(self.where).expanduser() if self.where.endswith(".py") else None

    def load(self) -> tuple[ModuleType, Any]:
        """The module, and the object in it."""
        file = self.file
        # The user's modules come first, as under `python file.py`, unless that would hide the library
        # that the file is named after.
        hides = file and file.stem.isidentifier() and _is_library(file.stem)
        place = len(sys.path) if hides else 0
        sys.path[place:place] = [str(file.parent) if file else self.folder, *self.paths]
        importlib.invalidate_caches()
        try:
            module = _run_file(file) if file else importlib.import_module(self.where)
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.where} could not be loaded:\n{own_traceback(error)}") from None
        try:
            return module, attrgetter(self.name)(module)
        except AttributeError:
            raise InputError(f"{self.where} has nothing called '{self.name}'.") from None


def is_installed(path: str) -> bool:
    return path.startswith((sys.prefix, sys.base_prefix)) or "site-packages" in Path(path).parts


def _is_library(module: str) -> bool:
    spec = importlib.util.find_spec(module) if module != "__main__" else None
    return bool(spec and is_installed(str(spec.origin)))


def _run_file(file: Path) -> ModuleType:
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    return module


def own_traceback(error: BaseException) -> str:
    """The error with the user's frames only: ours and the libraries' would bury them."""
    ours = Path(__file__).parents[2]
    folders = (ours / "agents", ours / "evals", Path(traceback.__file__).parent)
    libraries = (*map(str, folders), "<frozen", "<string>")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "site-packages" not in frame.filename and not frame.filename.startswith(libraries)
    ]
    return "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()
