"""Start a child, and kill it with its descendants when it exits or the parent hangs up.

Each child has a keeper, a process that runs none of the user's code. So nothing outlives even a parent that was
killed. On Linux, keepers and children are forked from one launcher that has done the slow imports already.
"""

import gc
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from bakeoff.agents.processes import child
from bakeoff.agents.processes.wire import HOST

# What the launcher imports once for every child.
PRELOAD = ["bakeoff.agents.adapters.serving", "httpx", "httpx2", "requests", "aiohttp"]
FORKS = sys.platform == "linux"

# It makes Bakeoff's source importable without the packages that are installed beside it.
_BOOT = """\
import sys, types
sys.path[:] = filter(None, sys.path)
sys.modules["bakeoff"] = package = types.ModuleType("bakeoff")
package.__path__ = [sys.argv[1]]
import json
from bakeoff.agents.processes.{module} import {function}
{function}(json.loads(sys.stdin.readline()))
"""
_launcher: "subprocess.Popen[bytes] | None" = None
_launching = threading.Lock()


def launch(request: dict[str, Any]) -> "subprocess.Popen[bytes]":
    """Have a child started. Returns the process that is doing so."""
    global _launcher
    if not FORKS:
        return _python(sys.executable, "keeper", "keep", request)
    with _launching:
        if _launcher is None or _launcher.poll() is not None:
            _launcher = _python(sys.executable, "keeper", "fork_keepers", PRELOAD)
        _write(_launcher, request)
        return _launcher


def _python(
    python: str, module: str, function: str, argument: Any, **options: Any
) -> "subprocess.Popen[bytes]":
    # In a group of its own, so that Ctrl-C reaches only Bakeoff, which then stops in good order.
    process = subprocess.Popen(
        [python, "-c", _BOOT.format(module=module, function=function), str(Path(__file__).parents[2])],
        stdin=subprocess.PIPE,
        # What a user's code prints must not get into a report on standard output.
        stdout=2,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )
    _write(process, argument)
    return process


def _write(process: "subprocess.Popen[bytes]", value: Any) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(value).encode() + b"\n")
        process.stdin.flush()


def fork_keepers(preload: list[str]) -> None:
    gc.disable()
    for module in preload:
        with suppress(ImportError):
            import_module(module)
    # A collection would otherwise copy the pages that the children share.
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                keep(json.loads(line))
            finally:
                os._exit(0)
    os._exit(0)


def keep(request: dict[str, Any]) -> None:
    """Start a child, and tell the parent how it ended. A line from the parent warns of a hang-up, which kills it."""
    try:
        pid, wait = _start(request)
    except OSError as error:
        with _connect(request) as parent:
            parent.sendall(f"could not be started ({error.strerror})".encode())
        return
    family = _Family(pid)
    try:
        with _connect(request) as parent:
            threading.Thread(target=family.end_with, args=(parent,), daemon=True).start()
            code = wait()
            family.kill()
            parent.sendall(_ending(code).encode())
    finally:
        family.kill()


def _connect(request: dict[str, Any]) -> socket.socket:
    parent = socket.create_connection((HOST, request["port"]))
    parent.sendall(f"{request['token']} keeper\n".encode())
    return parent


def _start(request: dict[str, Any]) -> tuple[int, Callable[[], int]]:
    if request["python"] or not FORKS:
        process = _python(
            request["python"] or sys.executable, "child", "main", request, env=request["variables"]
        )
        return process.pid, process.wait
    if (pid := os.fork()) == 0:
        os.setsid()
        child.main(request)
    return pid, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _ending(code: int) -> str:
    names = {-number: number.name for number in signal.Signals}
    return f"was killed by {names[code]}" if code in names else f"exited with code {code}"


class _Family:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._members: list[psutil.Process] = []
        self._killing = threading.Lock()
        with suppress(psutil.Error):
            self._members.append(psutil.Process(pid))

    def end_with(self, parent: socket.socket) -> None:
        with suppress(OSError):
            while parent.recv(1):
                # Once the child has left, its descendants could not be found through it.
                self._count()
                parent.sendall(b"\n")
        self.kill()

    def _count(self) -> None:
        with suppress(psutil.Error, IndexError):
            self._members += self._members[0].children(recursive=True)

    def kill(self) -> None:
        with self._killing:
            self._count()
            if self._members and sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(self._pid, signal.SIGKILL)
            for member in self._members:
                with suppress(psutil.Error):
                    member.kill()
            self._members = []
