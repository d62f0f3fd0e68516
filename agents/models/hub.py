"""Download files from the model hub once, with progress. After that no network is needed."""

import io
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, RemoteEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import Progress


def download(repo: str, filename: str, progress: Progress) -> Path:
    class Reporting(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": False, "file": io.StringIO()})  # type: ignore[no-untyped-call]

        def display(self, *args: Any, **kwargs: Any) -> None:
            if self.total:
                progress(f"Downloading {repo} ({self.total / 1e6:,.0f} MB)", min(1.0, self.n / self.total))

    try:
        cached = try_to_load_from_cache(repo, filename)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(repo, filename, tqdm_class=Reporting)
        )
    except Exception as error:
        raise unavailable(repo, error) from None


def unavailable(repo: str, error: Exception) -> ProviderError:
    if isinstance(error, GatedRepoError):
        cause = "it is gated. Accept its terms on its page at the hub, and set HF_TOKEN"
    elif isinstance(error, RepositoryNotFoundError):
        cause = "the hub has no such repository. Check the name, or set HF_TOKEN if it is private"
    elif isinstance(error, RemoteEntryNotFoundError):
        cause = "it has no such file. Check the file's name"
    else:
        cause = f"{type(error).__name__}. Check the name, the network and the free disk space"
    return ProviderError(f"Could not download {repo}: {cause}.", fatal=True)
