"""What the benchmarks share: a scratch home, and a verdict on each target."""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

BAKEOFF = shutil.which("bakeoff", path=Path(sys.executable).parent)


@contextmanager
def scratch(url=None):
    """A home of its own, with no real key and every base URL at `url`, or at a closed port."""
    from support.app import free_port

    url = url or f"http://127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(BAKEOFF_HOME=folder, OPENAI_BASE_URL=f"{url}/v1")
        os.environ.update(dict.fromkeys(("OLLAMA_HOST", "FIREWORKS_BASE_URL", "TAVILY_BASE_URL"), url))
        for name in [name for name in os.environ if name.endswith("_API_KEY")]:
            del os.environ[name]
        yield Path(folder)


def finish(targets):
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    sys.exit(0 if all(targets.values()) else 1)
