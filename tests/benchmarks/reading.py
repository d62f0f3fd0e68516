"""The CPU time of `bakeoff report` and `bakeoff export` on a small run, against another release's.

    python tests/benchmarks/reading.py PATH/TO/THE/OTHER/bakeoff

Nearly all of it is imports. The run is one that the first release stored, so that any release can read it.
"""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from harness import BAKEOFF, finish, scratch

HOME = Path(__file__).resolve().parents[1] / "releases" / "v1" / "home"
REPEATS = 5


def cpu_seconds(command, home):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=os.environ | {"BAKEOFF_HOME": str(home)}, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(other):
    targets = {}
    with scratch() as folder:
        homes = {
            BAKEOFF: shutil.copytree(HOME, folder / "ours"),
            other: shutil.copytree(HOME, folder / "other"),
        }
        for command in ("report", "export"):
            # In turn, so that a busy spell slows both. The first round migrates the store and compiles the code.
            _, *rounds = (
                [cpu_seconds([program, command, "rag"], home) for program, home in homes.items()]
                for _ in range(REPEATS + 1)
            )
            ours, theirs = map(median, zip(*rounds, strict=True))
            print(f"{command}: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f} of it")
            targets[f"{command} takes at most a third of the time"] = ours <= theirs / 3
    finish(targets)


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).absolute()))
