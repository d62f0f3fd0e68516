"""A user's agent, scorer or environment, with all that is needed to start a process for it."""

import inspect
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.request import getproxies

from bakeoff.agents.models.credentials import paired_keys, read_env_file, require_paired
from bakeoff.agents.processes.code_version import files_version, own_files
from bakeoff.agents.processes.loading import Source
from bakeoff.agents.processes.project import open_project
from bakeoff.agents.processes.wire import HOST
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.refs import CodeRef

# What a script or notebook passed to the Python API. Each is referred to as python:name.
IN_MEMORY = "python"
GIVEN: ContextVar[Mapping[str, Any]] = ContextVar("given")

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(^|_)(PAT|PASS|AUTH)|_PWD)(_ID|_\d+)?$", re.I
)
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]+(?=@)")
# These frameworks would otherwise send prompts or usage to their makers, whichever model the row has.
_NO_UPLOADS = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "CREWAI_DISABLE_TELEMETRY": "true"}


@dataclass(frozen=True)
class Program:
    reference: str
    # None for an object in the caller's memory, which is then `given`.
    source: Source | None
    given: Any = None
    working_folder: str = ""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Another interpreter, which has nothing of Bakeoff installed.
    python: str = ""

    @classmethod
    def find(cls, reference: CodeRef, folder: Path, python: str = "") -> "Program":
        """Find the code that a reference names, without running it. Relative paths start from `folder`."""
        where, name = reference.where, reference.name
        if not where:
            raise InputError(f"'{reference}' must be written file.py:name or module:name.")
        if where == IN_MEMORY:
            return cls(reference, None, _given(name, python), variables=dict(os.environ))
        folder = folder.absolute()
        source, working_folder, env = Source(where, name, str(folder)), Path.cwd(), None
        if where.endswith(".json"):
            source, working_folder, env = open_project(folder / Path(where).expanduser(), name)
        elif source.file:
            env = source.file.with_name(".env")
        if source.file and not source.file.is_file():
            raise InputError(f"There is no file {source.file}.")
        variables = {**_variables_in(env), **os.environ}
        variables |= local_traffic(variables)
        return cls(
            reference, source, None, str(working_folder), variables, python and _python(python, folder)
        )

    def version(self) -> str | None:
        """A short name that changes with the user's code. None if it has no source to read."""
        try:
            if self.source is None:
                return fingerprint(inspect.getsource(self.given))[:8]
            return files_version(*files) if (files := self.files()) else None
        except (OSError, TypeError):
            return None

    @property
    def path(self) -> list[str]:
        """Where its modules are looked for. Empty for another interpreter, which has its own places."""
        # Scripts often add a Path, which Python's imports pass over.
        return [] if self.python else [entry for entry in sys.path if isinstance(entry, str)]

    def files(self) -> list[Path]:
        """Its file, then the user's own files that this imports."""
        return own_files(self.source, self.path) if self.source else []

    @cached_property
    def _secrets(self) -> list[str]:
        found = [value for name, value in self.variables.items() if _SECRET_NAME.search(name)]
        # Hiding a placeholder or a plain word would mangle answers.
        found = [value for value in found if len(value) >= (16 if value.isalpha() else 8)]
        in_urls = [each for value in self.variables.values() for each in _PASSWORD_IN_URL.findall(value)]
        return sorted({*found, *in_urls}, key=len, reverse=True)

    def clean(self, text: str, public: object = "") -> str:
        """The text without the value of any secret-looking variable that its process is given.

        A value that `public` holds, such as a question's reference, is no secret, and hiding it would spoil a score.
        """
        for secret in self._secrets:
            if secret in text and secret not in str(public):
                text = text.replace(secret, "[key]")
        return text


def local_traffic(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables to add, so that an agent's own client reaches the gateway directly and uploads nothing."""
    added = {name: value for name, value in _NO_UPLOADS.items() if name not in variables}
    named = {name[:-6].lower(): value for name, value in variables.items() if name.lower().endswith("_proxy")}
    proxies = {scheme: proxy for scheme, proxy in (named | getproxies()).items() if proxy}
    direct = proxies.pop("no", "").replace(",", " ").split()
    if proxies and HOST not in direct and "*" not in direct:
        # Once a variable is set, Python no longer reads the proxies of macOS or Windows.
        added |= {f"{scheme}_proxy": proxy for scheme, proxy in proxies.items()}
        added["no_proxy"] = added["NO_PROXY"] = ",".join([*direct, HOST])
    return added


def _given(name: str, python: str) -> Any:
    if python:
        raise InputError(
            f"{name} is an object in this process. To use another Python, name it as file.py:{name}."
        )
    if name not in GIVEN.get({}):
        raise InputError(
            f"{name} was defined in a script or notebook, and is not stored. "
            f"Pass it again from there, to `api.run` or as `api.resume(NAME, {name})`."
        )
    return GIVEN.get()[name]


def _variables_in(env: Path | Mapping[str, Any] | None) -> dict[str, str]:
    values = read_env_file(env) if isinstance(env, Path) else env or {}
    variables = {name: str(value) for name, value in values.items() if value}
    for name in (paired := paired_keys(variables)):
        require_paired(paired, name, os.environ)
    return variables


def _python(named: str, folder: Path) -> str:
    """An interpreter, or a virtual environment's. A link is not followed, since that would leave the environment."""
    path = folder / Path(named).expanduser()
    for place in (path, path / "bin" / "python", path / "Scripts" / "python.exe", named):
        if found := shutil.which(place):
            return str(Path(found).absolute())
    raise InputError(f"There is no Python at {path}. Give an interpreter, or a virtual environment's folder.")
