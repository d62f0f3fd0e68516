"""The script that runs inside the sandbox. It has only the standard library, and its job comes on stdin."""

import ast
import builtins
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

_REFUSED = {
    "start processes or threads": (
        "os.fork",
        "os.exec",
        "os.spawn",
        "os.posix_spawn",
        "os.system",
        "os.startfile",
        "os.kill",
        "subprocess.",
        "_winapi.CreateProcess",
        "_thread.start_",
    ),
    "use the network": ("socket.connect", "socket.bind", "socket.send", "socket.get"),
    "reach outside Python": ("ctypes.", "winreg."),
}
# The events that change a file, and how many of their first arguments are paths.
_CHANGES = dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.truncate"), 1)
_CHANGES |= {"os.rename": 2, "os.link": 2, "os.symlink": 2, "shutil.rmtree": 1}


def limit(job: dict[str, Any]) -> None:
    if sys.platform != "win32":
        import _posixsubprocess
        import resource
        import signal

        # multiprocessing starts children this way, which raises no audit event.
        vars(_posixsubprocess)["fork_exec"] = lambda *_: sys.audit("os.fork")
        signal.alarm(job["wall_s"] + 5)  # in case Bakeoff itself is killed
        for name, most in job["rlimits"].items():
            kind = getattr(resource, name)
            ceiling = resource.getrlimit(kind)[1]
            # At the soft CPU limit the signal names the cause; at the hard one it is a bare kill.
            pair = (most, most + (name == "RLIMIT_CPU"))
            if ceiling == resource.RLIM_INFINITY or ceiling >= pair[1]:
                resource.setrlimit(kind, pair)
    scratch = Path.cwd().resolve()
    library = [Path(folder).resolve() for folder in sys.path]

    def allowed(name: Any, reading: bool) -> bool:
        if isinstance(name, int) or name == os.devnull:
            return True
        path = Path(os.fsdecode(name)).resolve()
        standard = any(map(path.is_relative_to, library)) and "site-packages" not in path.parts
        return path.is_relative_to(scratch) or (reading and standard)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        for what, events in _REFUSED.items():
            if event.startswith(events):
                raise PermissionError(f"Code under test may not {what}.")
        reading = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC)
        paths = arguments[: 1 if event == "open" else _CHANGES.get(event, 0)]
        if not all(allowed(path, reading) for path in paths):
            raise PermissionError("Code under test may use files only in its working folder.")

    sys.addaudithook(audit)


class Explained(ast.NodeTransformer):
    """Makes a bare assert say what it tested and, for ==, what it got."""

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        said = ast.unparse(node.test)[:300]
        test = node.test
        if isinstance(test, ast.Compare) and [type(op) for op in test.ops] == [ast.Eq]:
            sides = [test.left, test.comparators[0], ast.Constant(said)]
            node.test = ast.Call(ast.Name("__equal__", ast.Load()), sides, [])
        node.msg = node.msg or ast.Constant(f"{said} failed")
        return node


def equal(got: Any, wanted: Any, said: str) -> bool:
    if got == wanted:
        return True
    raise AssertionError(f"{said} failed: got {repr(got)[:200]}")


def honest(function: Callable[..., Any]) -> Callable[..., Any]:
    def candidate(*arguments: Any, **named: Any) -> Any:
        result = function(*arguments, **named)
        if (result == object()) is True:
            raise AssertionError("the result claims to equal anything")
        return result

    return candidate


def run(job: dict[str, Any]) -> None:
    # A real module, since dataclasses look theirs up. Its name keeps a __main__ block from running.
    module = sys.modules["solution"] = type(sys)("solution")
    solution = vars(module)
    name = job["entry_point"]
    exec(compile(job["preamble"], "<prompt>", "exec"), solution)
    given = dict(solution)
    exec(compile(job["code"], "<solution>", "exec"), solution)
    if job["tests"]:
        # The tests keep Python's own abs and the prompt's own helpers, whatever the solution redefined.
        scope = {key: value for key, value in solution.items() if key not in vars(builtins)} | given
        exec(compile(job["preamble"], "<prompt>", "exec"), scope)
        scope |= {name: honest(solution[name]), "__equal__": equal}
        tests = ast.fix_missing_locations(Explained().visit(ast.parse(job["tests"])))
        exec(compile(tests, "<tests>", "exec"), scope)


def described(error: BaseException, job: dict[str, Any]) -> str:
    if isinstance(error, SystemExit):
        return "The code exited before the tests had finished."
    if isinstance(error, MemoryError):
        return str(job["out_of_memory"])
    place = ""
    frame = error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == "<solution>":
            line = job["code"].split("\n")[frame.tb_lineno - 1]
            place = f"\nIn the line: {line.strip()[:200]}"
        frame = frame.tb_next
    return f"{type(error).__name__}: {str(error)[:600]}{place}"


def main() -> None:
    job = json.load(sys.stdin)
    report = os.dup(1)
    write = os.write
    leave = os._exit
    limit(job)
    # Only a line that starts with the job's random mark counts, so exiting or printing cannot pass.
    write(report, f"{job['mark']}\n".encode())
    try:
        run(job)
        problem = ""
    except BaseException as error:
        problem = described(error, job)
    write(report, f"\n{job['mark']}{json.dumps(problem)}\n".encode())
    leave(0)


if __name__ == "__main__":
    main()
