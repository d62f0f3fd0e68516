"""Turn text into vectors: MiniLM in this process, or an Ollama or OpenAI embedder."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bakeoff.agents.models.billing import Bill, most_tokens
from bakeoff.agents.models.providers import provider_of
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.progress import Progress
from bakeoff.agents.runtime.spans import Usage

Embed = Callable[[Sequence[str]], Awaitable[NDArray[np.float32]]]

MINILM = "Xenova/all-MiniLM-L6-v2"
_MINILM_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


async def open_embedder(name: str, resources: Resources) -> Embed:
    if name == "local":
        model = await resources.shared.once(
            MINILM, lambda: asyncio.to_thread(_load_minilm, resources.progress)
        )
        return lambda texts: asyncio.to_thread(lambda: np.array(list(model.embed(texts)), np.float32))
    spec = ModelRef.parse(name)
    client = await asyncio.to_thread(
        provider_of(spec, resources.credentials).embeddings, spec.name, resources.credentials
    )
    service = resources.service_of(spec)

    async def embed(texts: Sequence[str]) -> NDArray[np.float32]:
        # The clients drop the service's count, so each call is charged its estimate.
        bill: Bill[Any] = Bill("embedding", spec, lambda: Usage(most_tokens(*texts), 0))
        return np.array(
            await service.call(lambda: client.aembed_documents(list(texts)), bill=bill), np.float32
        )

    return embed


def _load_minilm(progress: Progress) -> Any:
    # Read when onnxruntime loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    from bakeoff.agents.models import hub

    files = [hub.download(MINILM, file, progress) for file in (*_MINILM_FILES, "onnx/model.onnx")]
    if all(known["model"] != MINILM for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(MINILM, PoolingType.MEAN, True, ModelSource(hf=MINILM), dim=384)
    return TextEmbedding(MINILM, specific_model_path=str(files[0].parent))
