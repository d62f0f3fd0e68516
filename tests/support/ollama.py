"""A real Ollama of one's own, on a free port, with one model."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from support.app import answers, free_port, wait_for

PROGRAM = shutil.which("ollama")


@contextmanager
def serving(folder, name, modelfile):
    """Gives its host and port. All that it stores goes in `folder`."""
    host = f"127.0.0.1:{free_port()}"
    environment = os.environ | {
        "HOME": str(folder),
        "OLLAMA_HOST": host,
        "OLLAMA_MODELS": str(folder / "ollama"),
        "OLLAMA_NO_CLOUD": "1",
    }
    (folder / "Modelfile").write_text(modelfile)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([PROGRAM, "serve"], env=environment, **quiet) as server:
        try:
            wait_for(lambda: answers(f"http://{host}"))
            subprocess.run([PROGRAM, "create", name], env=environment, cwd=folder, check=True, **quiet)
            yield host
        finally:
            server.terminate()
