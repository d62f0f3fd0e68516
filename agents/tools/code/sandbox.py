"""Run generated Python in a child process with limits, under bubblewrap where that works."""

import json
import os
import re
import secrets
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Event
from time import monotonic, perf_counter
from typing import IO

from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.stoppable import CORES, stoppable

MB = 2**20
MAX_OUTPUT = MB
MAX_FILE = 8 * MB
# The limit is on processor time, which a busy machine does not use up. The clock ends code that waits.
WALL_FACTOR = 3
# Only Linux enforces a cap on address space. Elsewhere the parent's watch is the limit.
CAPS_MEMORY = sys.platform == "linux"
# Code that is still waiting for a processor gets this many times its limit on the clock.
BUSY_FACTOR = 10

_POOL = ThreadPoolExecutor(CORES, "bakeoff-sandbox")
_CHILD = Path(__file__).with_name("sandbox_child.py")
# Not a virtual environment's launcher, which on Windows would be the process that is watched and killed.
_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()


@dataclass(frozen=True)
class Program:
    code: str
    # Runs first: the imports and helpers that the problem gave.
    preamble: str = ""
    tests: str = ""
    entry_point: str = ""


@dataclass(frozen=True)
class Sandbox:
    seconds: int = 5
    memory_mb: int = 512

    async def run(self, program: Program) -> str:
        """What went wrong, or "" if it ran to the end. Raises ProviderError if the sandbox is at fault."""
        # The wait for a core is off the trial's clock.
        with current().clock.request() as request:

            def run(stop: Event) -> str:
                request.served = perf_counter()
                return self._run(program, stop, wrapped=not why_no_bubblewrap())

            return await stoppable(run, _POOL)

    def protection(self) -> list[str]:
        timed = "" if sys.platform == "win32" else f"{self.seconds} s of processor time, "
        memory = "" if CAPS_MEMORY else " (watched, so it can briefly be passed)"
        limits = (
            f"Generated code runs in a child process with a scratch folder and no keys in its environment. It gets "
            f"{timed}{self.seconds * WALL_FACTOR} s on the clock, {self.memory_mb} MB of memory{memory}, "
            f"{MAX_OUTPUT // MB} MB of output and no further processes."
        )
        if reason := why_no_bubblewrap():
            return [
                limits,
                f"The code is NOT isolated: {reason}. Checks inside Python stop accidents, but code written to get "
                "round them can use your files and the network as you can.",
            ]
        return [limits, "The code is isolated by bubblewrap: it has no network and cannot see your files."]

    @property
    def _out_of_memory(self) -> str:
        return f"The code went over the limit of {self.memory_mb} MB of memory."

    def _run(self, program: Program, stop: Event, *, wrapped: bool) -> str:
        mark = secrets.token_hex(16)
        rlimits = {"RLIMIT_CPU": self.seconds, "RLIMIT_FSIZE": MAX_FILE, "RLIMIT_CORE": 0, "RLIMIT_NPROC": 0}
        job = vars(program) | {
            "mark": mark,
            "wall_s": self.seconds * WALL_FACTOR * BUSY_FACTOR,
            "out_of_memory": self._out_of_memory,
            "rlimits": rlimits | ({"RLIMIT_AS": self.memory_mb * MB} if CAPS_MEMORY else {}),
        }
        try:
            with (
                TemporaryDirectory(prefix="bakeoff-", ignore_cleanup_errors=True) as scratch,
                TemporaryFile() as given,
                TemporaryFile() as output,
            ):
                given.write(json.dumps(job).encode())
                given.seek(0)
                # -S leaves only the standard library. Not -I, which would ignore the hash seed.
                command = [str(_PYTHON), "-S", "-P", "-B", "-u", "-X", "utf8", str(_CHILD)]
                process = subprocess.Popen(
                    [*_bubblewrap(scratch), *command] if wrapped else command,
                    stdin=given,
                    stdout=output,
                    stderr=output,
                    cwd=scratch,
                    env=_environment(scratch),
                    start_new_session=True,
                )
                try:
                    overrun = self._watch(process, output, stop)
                finally:
                    _end(process)
                output.seek(0)
                printed = output.read(MAX_OUTPUT).decode(errors="replace")
        except OSError as error:
            raise ProviderError(f"The sandbox could not start: {error}") from None
        if mark not in printed:
            raise ProviderError(f"The sandbox could not start: {printed.strip()[-300:] or overrun}")
        if verdict := re.search(f'^{mark}(".*")\r?$', printed, re.MULTILINE):
            return overrun or str(json.loads(verdict[1]))
        # bubblewrap reports a signal as a shell does.
        if sys.platform != "win32" and process.returncode in (-signal.SIGXCPU, 128 + signal.SIGXCPU):
            return f"The code went over the limit of {self.seconds} s of processor time."
        return overrun or f"The code exited, with status {process.returncode}, before the tests had finished."

    def _watch(self, process: "subprocess.Popen[bytes]", output: IO[bytes], stop: Event) -> str:
        """Waits for the process to end, or says which limit it broke."""
        import psutil

        began = monotonic()
        while True:
            ended = process.poll() is not None
            if os.fstat(output.fileno()).st_size > MAX_OUTPUT:
                return f"The code went over the limit of {MAX_OUTPUT // MB} MB of output."
            if ended:
                return ""
            used = (monotonic() - began) / (self.seconds * WALL_FACTOR)
            if used > BUSY_FACTOR:
                raise ProviderError("This machine was too busy to run the code.")
            if stop.wait(0.01) or (used > 1 and not _computing(process) and process.poll() is None):
                return f"The code went over the limit of {self.seconds * WALL_FACTOR} s on the clock."
            with suppress(psutil.Error):
                if not CAPS_MEMORY and psutil.Process(process.pid).memory_info().rss > self.memory_mb * MB:
                    return self._out_of_memory


def _computing(process: "subprocess.Popen[bytes]") -> bool:
    """Whether it is using a processor, so that the limit on that will end it. Only Linux says so reliably."""
    import psutil

    try:
        parent = psutil.Process(process.pid)
        family = [parent, *parent.children(recursive=True)]
        return sys.platform == "linux" and any(
            each.status() in (psutil.STATUS_RUNNING, psutil.STATUS_ZOMBIE) for each in family
        )
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)  # it is just ending


@cache
def why_no_bubblewrap() -> str:
    """Why bubblewrap cannot be used, or "" if it can. It is tried, since containers may install it and forbid it."""
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    try:
        problem = Sandbox()._run(Program("import decimal, hashlib, math, random"), Event(), wrapped=True)
    except ProviderError as error:
        problem = str(error)
    return problem and f"bubblewrap is installed but does not work here ({problem})"


def _bubblewrap(scratch: str) -> list[str]:
    """The command that shows a child only Python, the system's libraries and its scratch folder."""
    libraries = ["/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store"]
    libraries += [
        str(Path(sys.base_prefix, "lib").resolve()),
        str(Path(sysconfig.get_path("stdlib")).resolve()),
    ]
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    for path in (*libraries, str(_PYTHON)):
        command += ["--ro-bind-try", path, path]
    # Installed packages may include Bakeoff, and with it the bundled suite's hidden tests.
    hidden = [
        path for path in site.getsitepackages([str(Path(sys.base_prefix).resolve())]) if Path(path).is_dir()
    ]
    for path in hidden:
        command += ["--tmpfs", path]
    command += ["--ro-bind", str(_CHILD), str(_CHILD), "--dev", "/dev", "--bind", scratch, scratch]
    for path in (*hidden, "/dev", "/"):
        command += ["--remount-ro", path]
    return [*command, "--chdir", scratch]


def _environment(scratch: str) -> dict[str, str]:
    needed = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    # A fixed hash seed, so that code which leans on a set's order scores the same every time.
    return (
        needed | dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), scratch) | {"PYTHONHASHSEED": "0"}
    )


def _end(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
