"""How a model is named and how it is asked to sample."""

from dataclasses import dataclass

from bakeoff.agents.runtime.errors import InputError


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "ModelSpec":
        provider, _, name = text.partition(":")
        if not provider.strip() or not name.strip():
            raise InputError(f"'{text}' is not a model. Write provider:name, such as ollama:llama3.1:8b.")
        return cls(provider.strip().lower(), name.strip())

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


def usual_cap(model: str, context_tokens: int) -> int:
    """A tiny model rambles until it is cut off, while a thinking model needs room before its first word."""
    if model.startswith("embedded:"):
        return 200
    if model.startswith("ollama:") and not model.endswith("cloud"):
        # The prompt shares the context.
        return max(2048, context_tokens // 2)
    return 16_384


@dataclass(frozen=True)
class CallSettings:
    temperature: float = 0.0
    max_tokens: int = 512
    context_tokens: int = 4096
    timeout_s: float = 120.0
    retries: int = 3
