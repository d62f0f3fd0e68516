"""Models that run inside this process on llama.cpp, with no key and nothing else installed."""

import os
import re
import secrets
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from filelock import FileLock

from bakeoff.agents.models import openai
from bakeoff.agents.models.access import Access
from bakeoff.agents.models.provider import THIS_MACHINE, Provider
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import Progress

if TYPE_CHECKING:
    from bakeoff.agents.models.chat import Connection

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
KNOWN_MODELS = [DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct"]
PREFERRED_QUANTISATIONS = ("q4_k_m", "q8_0", "")


@dataclass
class _Engine:
    server: Any
    # Other programs on the machine can reach the port.
    key: str


class Embedded(Provider):
    title = "The embedded engine"

    def __init__(self) -> None:
        # Weak, so that a model's memory is freed when no running experiment uses it.
        self._engines: WeakValueDictionary[tuple[Path, int], _Engine] = WeakValueDictionary()
        self._loading = threading.Lock()

    def endpoint(self, access: Access) -> tuple[str, int | None]:
        return THIS_MACHINE, 1

    def list_models(self, access: Access) -> list[str]:
        return KNOWN_MODELS

    def check(self, name: str, access: Access, needs_tools: bool) -> None:
        if not _local_file(name) and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(/.+\.gguf)?", name):
            raise ProviderError(
                f"{name} is neither a .gguf file here nor a hub repository (owner/name).", fatal=True
            )

    def connect(
        self, name: str, settings: CallSettings, access: Access, home: Path, progress: Progress
    ) -> "Connection":
        file = _local_file(name) or _fetch(name, home / "models", progress)
        progress(f"Loading {name}", None)
        with self._loading:
            key = (file, settings.context_tokens)
            engine = self._engines[key] = self._engines.get(key) or _start(*key)
        return replace(
            openai.connect(name, f"{engine.server.listening_address}/v1", engine.key, settings), holds=engine
        )


def _local_file(name: str) -> Path | None:
    path = Path(name).expanduser()
    return path.resolve() if path.suffix.lower() == ".gguf" and path.is_file() else None


def _fetch(name: str, folder: Path, progress: Progress) -> Path:
    from bakeoff.agents.models import conversion, hub

    repo = "/".join(name.split("/")[:2])
    filename = "/".join(name.split("/")[2:])
    if filename:
        return hub.download(repo, filename, progress)
    folder.mkdir(parents=True, exist_ok=True)
    converted, chosen = (folder / f"{repo.replace('/', '--')}{suffix}" for suffix in (".gguf", ".txt"))
    with FileLock(f"{converted}.lock"):
        if converted.exists():
            return converted
        # The choice of file is kept, so that the next run needs no network.
        filename = chosen.read_text() if chosen.exists() else _published_gguf(repo)
        if filename:
            chosen.write_text(filename)
            return hub.download(repo, filename, progress)
        if not conversion.can_convert(hub.download(repo, "config.json", progress)):
            raise ProviderError(
                f"{repo} has no GGUF file and is not a SmolLM2. Name a GGUF repository.", fatal=True
            )
        config, tokenizer, weights = (hub.download(repo, file, progress) for file in conversion.FILES)
        progress(f"Converting {repo}", None)
        unfinished = converted.with_suffix(".part")
        conversion.convert(config, tokenizer, weights, unfinished)
        return unfinished.replace(converted)


def _published_gguf(repo: str) -> str:
    from huggingface_hub import list_repo_files

    from bakeoff.agents.models import hub

    if repo in KNOWN_MODELS:
        return ""
    try:
        files = [file for file in list_repo_files(repo) if file.endswith(".gguf")]
    except Exception as error:
        raise hub.unavailable(repo, error) from None
    whole = sorted(file for file in files if not re.search(r"mmproj|-of-\d+", file))
    return next((file for wanted in PREFERRED_QUANTISATIONS for file in whole if wanted in file.lower()), "")


def _start(file: Path, context_tokens: int) -> _Engine:
    import xllamacpp

    key = secrets.token_hex(16)
    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.n_ctx = context_tokens
    params.n_parallel = 1
    params.verbosity = -1
    # Remembering old prompts would make a second replicate look faster than the first.
    params.cache_ram_mib = 0
    if hasattr(os, "sched_getaffinity"):
        # In a container llama.cpp would count the host's cores.
        threads = min(len(os.sched_getaffinity(0)), 8)
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    try:
        return _Engine(xllamacpp.Server(params), key)
    except RuntimeError as error:
        raise ProviderError(f"llama.cpp could not load {file.name}: {error}", fatal=True) from None
