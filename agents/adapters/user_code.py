"""Load a user's own architecture or scorer, named as path/file.py:name or module:name."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from bakeoff.agents.adapters.choosing import Adapter, adapt, adapt_url
from bakeoff.agents.adapters.code_version import files_version, forget_if_edited, own_files
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.project import graphs_in, open_project
from bakeoff.agents.adapters.sync_tools import allow_sync
from bakeoff.agents.architectures import ARCHITECTURES, Architecture
from bakeoff.agents.runtime.agent import Agent
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.isolation import Exited
from bakeoff.agents.runtime.prompts import Prompt
from bakeoff.agents.runtime.refs import AgentRef, CodeRef
from bakeoff.agents.tools.toolbox import Toolbox

# What a script or notebook passed to the Python API. Each is referred to as python:name.
IN_MEMORY = "python"
GIVEN: ContextVar[Mapping[str, Any]] = ContextVar("given")


@dataclass(frozen=True)
class OwnArchitecture(Architecture):
    name: AgentRef
    folder: Path = Path()
    options: Options = field(default_factory=Options, compare=False)

    @property
    def source(self) -> tuple[CodeRef, Path] | None:
        """The reference to its Python object, and the folder that this starts from. One behind a URL has none."""
        if self.name.is_url:
            return None
        if self.name.where.endswith(".json"):
            graph, root = open_project(self.folder / Path(self.name.where).expanduser(), self.name.name)
            return CodeRef(graph), root
        return self.name, self.folder

    @property
    def module(self) -> ModuleType:
        source = self.source
        return _import(source[0].where, source[1]) if source else ModuleType("remote")

    @property
    def toolbox(self) -> type[Toolbox]:
        return Toolbox

    def prompts(self, toolbox: type[Toolbox]) -> dict[str, Prompt]:
        own = [value for value in vars(self.module).values() if isinstance(value, Prompt)]
        return {prompt.name: prompt for prompt in (*toolbox.prompts, *own)}

    @cached_property
    def adapter(self) -> Adapter:
        source = self.source
        with self._own_errors():
            return (
                adapt(load(*source), self.name, self.options)
                if source
                else adapt_url(self.name, self.options)
            )

    @property
    def build(self) -> Callable[[Any, Any], Any]:
        """What it returns is to be awaited."""
        make = self.adapter.make

        async def build(model: Any, tools: Any) -> Agent:
            allow_sync(tools)
            with self._own_errors():
                made = make(model, tools)
                return await made if inspect.isawaitable(made) else made

        return build

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self.name} failed:\n{own_traceback(error)}") from None


def find_architecture(name: AgentRef, folder: Path, options: Options | None = None) -> Architecture:
    if name.is_custom:
        return OwnArchitecture(name, folder=folder, options=Options() if options is None else options)
    if name.endswith(".json"):
        raise InputError(
            f"Name one of its graphs, as {name}:NAME. It has: {', '.join(graphs_in(folder / name))}."
        )
    if name not in ARCHITECTURES:
        raise InputError(
            f"'{name}' is not an architecture. Use one of {', '.join(ARCHITECTURES)}, or file.py:name."
        )
    return ARCHITECTURES[name]


def load(reference: CodeRef, folder: Path) -> Any:
    """A relative path, and a module that is not installed, are looked for in `folder`."""
    where, name = reference.where, reference.name
    if not where:
        raise InputError(f"'{reference}' must be written file.py:name or module:name.")
    module = _import(where, folder)
    if where == IN_MEMORY and not hasattr(module, name):
        raise InputError(
            f"{name} was defined in a script or notebook, and is not stored. "
            f"Pass it again from there, to `api.run` or as `api.resume(NAME, {name})`."
        )
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise InputError(f"{where} has nothing called '{name}'.") from None


def own_version(reference: CodeRef, folder: Path) -> str | None:
    """A short name that changes with the code behind `reference`. None if it has no source to read."""
    where = reference.where
    found = load(reference, folder)
    try:
        if where == IN_MEMORY:
            return fingerprint(inspect.getsource(found))[:8]
        return files_version(*own_files(where, folder) or [Path(inspect.getfile(sys.modules[where]))])
    except (OSError, TypeError):
        return None


def _import(where: str, folder: Path) -> ModuleType:
    if where == IN_MEMORY:
        module = ModuleType(where)
        vars(module).update(GIVEN.get({}))
        return module
    path = folder / Path(where).expanduser()
    if where.endswith(".py") and not path.is_file():
        raise InputError(f"There is no file {path}.")
    neighbours = str(path.parent if where.endswith(".py") else folder)
    if neighbours not in sys.path:
        sys.path.append(neighbours)
    try:
        files = own_files(where, folder)
        forget_if_edited(files)
        return (
            _run_file(path, files_version(*files))
            if where.endswith(".py")
            else importlib.import_module(where)
        )
    except (Exception, SystemExit) as error:
        raise InputError(f"{where} could not be loaded:\n{own_traceback(error)}") from None


def _run_file(path: Path, version: str) -> ModuleType:
    source = path.read_bytes()
    # Named by content, so that a worker that stays up runs the file as it is now.
    name = f"bakeoff_user_{hashlib.sha256(bytes(path) + version.encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def own_traceback(error: BaseException) -> str:
    """The error with the user's frames only: ours and the libraries' would bury them."""
    if isinstance(error, Exited) and error.__cause__:
        error = error.__cause__
    ours = Path(__file__).parents[2]
    libraries = (
        str(ours / "agents"),
        str(ours / "evals"),
        str(Path(traceback.__file__).parent),
        "<frozen",
        "<string>",
    )
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "site-packages" not in frame.filename and not frame.filename.startswith(libraries)
    ]
    return "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()
