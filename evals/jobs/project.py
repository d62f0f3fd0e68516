"""Record the state of the user's project: its git commit, and a version of each file of an agent's."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from os.path import relpath
from pathlib import Path

from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.agents.processes.code_version import small_file_version
from bakeoff.evals.jobs.preflight import architectures_of
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.provenance import Project

# The files that the agent imports are recorded however many they are.
MAX_FILES = 300


def projects_of(plan: Plan) -> dict[str, Project]:
    """The project of each column, by its `code_name`."""
    found = {}
    once = cache(_project_of)
    for label, architecture in architectures_of(plan).items():
        program = architecture.program if isinstance(architecture, OwnArchitecture) else None
        if (project := once(tuple(program.files() if program else ()))) != Project():
            found[plan.variant(label).code_name] = project
    return found


def _project_of(code: Sequence[Path]) -> Project:
    """The commit and files around `code`, an agent's file and its imports. With no code, the working folder's."""
    folder = code[0].parent if code else Path.cwd()
    commit = "".join(_git(folder, "rev-parse", "--verify", "HEAD")).strip()
    if not commit:
        return Project(files=_versions(code, folder))
    # Other untracked files, such as a run's own reports, are no edit to the agent.
    untracked = code and _git(folder, "ls-files", "-z", "--others", "--", *map(str, code))
    edited = bool(untracked or _git(folder, "status", "--porcelain", "--untracked-files=no"))
    root = Path("".join(_git(folder, "rev-parse", "--show-toplevel")).removesuffix("\n"))
    files = _versions([*code, *(_files_around(folder, root) if code else ())], root)
    return Project(commit=commit, edited=edited, files=files)


def _files_around(folder: Path, root: Path) -> list[Path]:
    """The tracked files of the widest folder that has few enough, since prompts are often read and not imported."""
    found: list[Path] = []
    for each in (folder, *folder.parents):
        if not each.is_relative_to(root) or len(names := _git(each, "ls-files", "-z")) > MAX_FILES:
            break
        found = [each / name for name in names]
    return found


def _versions(files: Sequence[Path], folder: Path) -> dict[str, str]:
    return {Path(relpath(file, folder)).as_posix(): it for file in files if (it := small_file_version(file))}


def _git(folder: Path, *arguments: str) -> list[str]:
    """Run git and return its output, split at nulls. Empty where there is no git, or no repository."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, check=True, timeout=10, stdin=subprocess.DEVNULL)
        return [part for part in done.stdout.decode(errors="replace").split("\0") if part]
    return []
