"""Models that run inside this process on llama.cpp, with no key and nothing else installed."""

import json
import os
import re
import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from filelock import FileLock

from bakeoff.agents.models import openai
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.provider import THIS_MACHINE, Connection, Provider
from bakeoff.agents.models.spec import CallSettings
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import Progress

DEFAULT_MODEL = "ibm-granite/granite-4.0-350m"
KNOWN_MODELS = [
    DEFAULT_MODEL,
    *(f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "135M", "1.7B")),
]
# Best first: about four bits is the usual balance of size and quality, and fewer than that is a last resort.
QUANTISATIONS = ("q4_k_m", "q4_k", "q5_k", "q4_", "q5_", "q6_", "q8_", "f16", "f32", "q3_", "q2_", "q1_")
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)")
MAX_THREADS = 256


@dataclass
class _Engine:
    server: Any
    # Other programs on the machine can reach the port.
    key: str
    thinks: bool
    last_question: str | None = None
    last_thread: str = ""

    def word_arguments(self, words: Sequence[str]) -> dict[str, Any]:
        """Hold a reply to these words, or a tiny model would explain itself. A thinking one is left room to think."""
        grammar = f"root ::= {' | '.join(map(json.dumps, words))}"
        return {} if self.thinks else {"extra_body": {"grammar": grammar}}

    def without_head_start(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Turn off llama.cpp's reuse of the last prompt if that was another trial's on the same question."""
        trial = current()
        # Its first call that is sent, since earlier ones may have been replayed.
        first = trial.calls > 0 and trial.thread_id != self.last_thread
        repeats = first and trial.question == self.last_question
        self.last_question, self.last_thread = trial.question, trial.thread_id
        if not repeats:
            return arguments
        return arguments | {"extra_body": (arguments.get("extra_body") or {}) | {"cache_prompt": False}}


class Embedded(Provider):
    title = "The embedded engine"
    efforts = ()
    takes = ("context_tokens",)
    takes_images = takes_pdfs = False

    def __init__(self) -> None:
        # Weak, so that a model's memory is freed when no running experiment uses it.
        self._engines: WeakValueDictionary[tuple[Path, int], _Engine] = WeakValueDictionary()
        self._loading = threading.Lock()

    def usual_cap(self, name: str, settings: CallSettings, credentials: Credentials) -> int:
        """A low cap, since a tiny model rambles until it is cut off."""
        return 200

    def is_free(self, name: str, credentials: Credentials) -> bool:
        return True

    def endpoint(self, credentials: Credentials) -> tuple[str, int | None]:
        return THIS_MACHINE, 1

    def list_models(self, credentials: Credentials) -> list[str]:
        return KNOWN_MODELS

    def check(self, name: str, settings: CallSettings, credentials: Credentials, needs_tools: bool) -> None:
        if not _local_file(name) and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(/.+\.gguf)?", name):
            raise ProviderError(
                f"{name} is neither a .gguf file here nor a hub repository (owner/name).", fatal=True
            )

    def connect(
        self, name: str, settings: CallSettings, credentials: Credentials, home: Path, progress: Progress
    ) -> Connection:
        file = _local_file(name) or _fetch(name, home / "models", progress)
        progress(f"Loading {name} from {file.name}", None)
        with self._loading:
            key = (file, settings.context_tokens)
            engine = self._engines[key] = self._engines.get(key) or _start(*key)
        connection = openai.connect(name, f"{engine.server.listening_address}/v1", engine.key, settings)
        connection.sent["file"] = file.name
        return replace(
            connection,
            word_arguments=engine.word_arguments,
            adjust=engine.without_head_start,
            holds=engine,
            named_by_user=True,
            # A file from the hub is downloaded again on each CI machine, and is the same for all that.
            revision=lambda: (file.name, file.stat().st_size, _local_file(name) and file.stat().st_mtime),
        )


def _local_file(name: str) -> Path | None:
    path = Path(name).expanduser()
    return path.resolve() if path.suffix.lower() == ".gguf" and path.is_file() else None


def _fetch(name: str, folder: Path, progress: Progress) -> Path:
    from bakeoff.agents.models import conversion, hub

    repo = "/".join(name.split("/")[:2])
    filename = "/".join(name.split("/")[2:])
    if filename:
        return _download_shards(repo, filename, progress)
    folder.mkdir(parents=True, exist_ok=True)
    converted, chosen = (folder / f"{repo.replace('/', '--')}{suffix}" for suffix in (".gguf", ".txt"))
    with FileLock(f"{converted}.lock"):
        if converted.exists():
            return converted
        # The choice of file is kept, so that the next run needs no network.
        filename = chosen.read_text() if chosen.exists() else _published_gguf(repo)
        if filename:
            chosen.write_text(filename)
            return _download_shards(repo, filename, progress)
        if not conversion.can_convert(hub.download(repo, "config.json", progress)):
            raise ProviderError(
                f"{repo} has no GGUF file, and only Granite 4.0 (not its hybrids) and SmolLM2 can be converted. "
                "Name a GGUF repository.",
                fatal=True,
            )
        hub.download(repo, conversion.WEIGHTS, progress)
        progress(f"Converting {repo}", None)
        unfinished = converted.with_suffix(".part")
        conversion.convert(lambda file: hub.download(repo, file, progress), unfinished)
        return unfinished.replace(converted)


def _download_shards(repo: str, filename: str, progress: Progress) -> Path:
    """Download every part of a split file, and return the first. llama.cpp finds the rest beside it."""
    from bakeoff.agents.models import hub

    names = [filename]
    if shard := _SHARD.search(filename):
        names = [_SHARD.sub(rf"-{n:05}-of-\2", filename) for n in range(1, int(shard[2]) + 1)]
    first, *_ = [hub.download(repo, name, progress) for name in names]
    return first


def _published_gguf(repo: str) -> str:
    from huggingface_hub import list_repo_files

    from bakeoff.agents.models import hub

    if repo in KNOWN_MODELS:
        return ""
    try:
        files = [file for file in list_repo_files(repo) if file.endswith(".gguf")]
    except Exception as error:
        raise hub.unavailable(repo, error) from None
    return min((file for file in sorted(files) if "mmproj" not in file.lower()), key=_preference, default="")


def _preference(file: str) -> int:
    """A file's place in QUANTISATIONS. One that names none is taken to be unquantised."""
    named = (place for place, name in enumerate(QUANTISATIONS) if name in file.lower())
    return next(named, QUANTISATIONS.index("f16"))


def _start(file: Path, context_tokens: int) -> _Engine:
    import httpx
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
    if threads := _threads():
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise ProviderError(f"llama.cpp could not load {file.name}: {error}", fatal=True) from None
    about = httpx.get(
        f"{server.listening_address}/props",
        headers={"Authorization": f"Bearer {key}"},
        timeout=None,
        trust_env=False,
    )
    return _Engine(server, key, thinks=bool(re.search("think|reason", about.json()["chat_template"])))


def _threads() -> int | None:
    """How many threads to use, or None to let llama.cpp choose. On a busy machine fewer are faster."""
    if chosen := os.environ.get("BAKEOFF_THREADS", "").strip():
        if not chosen.isdecimal() or not 1 <= int(chosen) <= MAX_THREADS:
            raise ProviderError(
                f"BAKEOFF_THREADS must be from 1 to {MAX_THREADS}, not '{chosen}'.", fatal=True
            )
        return int(chosen)
    # In a container llama.cpp would count the host's cores.
    return min(len(os.sched_getaffinity(0)), 8) if hasattr(os, "sched_getaffinity") else None
