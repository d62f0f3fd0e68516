"""A cross-encoder reads the query and a passage together: slower than an index, and a better judge."""

import asyncio
from collections.abc import Callable, Sequence
from importlib.util import find_spec

from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.errors import InputError

Rerank = Callable[[str, Sequence[str]], list[float]]


def require_reranking() -> None:
    if not find_spec("sentence_transformers"):
        raise InputError("Reranking needs PyTorch. Install the extra: `uv sync --extra rerank`.")


async def open_reranker(name: str, resources: Resources) -> Rerank:
    require_reranking()
    resources.progress(f"Loading {name}", None)
    return await resources.shared.once(("reranker", name), lambda: asyncio.to_thread(_load, name))


def _load(name: str) -> Rerank:
    from huggingface_hub import try_to_load_from_cache
    from sentence_transformers import CrossEncoder

    from bakeoff.agents.models.hub import unavailable

    cached = isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
    try:
        model = CrossEncoder(name, local_files_only=cached)
    except (OSError, ValueError) as error:
        raise unavailable(name, error) from None
    return lambda query, texts: [
        float(score) for score in model.predict([(query, text) for text in texts], show_progress_bar=False)
    ]
