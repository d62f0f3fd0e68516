"""Documents, the settings for searching them, and how they are cut into passages."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from bakeoff.agents.runtime.events import Passage

# Roughly, in English.
CHARACTERS_A_TOKEN = 4


class Retrieval(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    retriever: Literal["dense", "bm25", "hybrid"] = "dense"
    embedder: str = Field(
        default="local", pattern=r"^(local|\w[\w-]*:.+)$", description="local, or provider:name."
    )
    k: int = Field(default=3, ge=1, le=50, description="How many passages to retrieve.")
    chunk_size: int = Field(default=1000, ge=50, le=20_000, description="In characters.")
    chunk_overlap: int = Field(default=100, ge=0, description="In characters.")
    parent: bool = Field(default=False, description="Match on chunks, but pass on the whole document.")
    hyde: bool = Field(default=False, description="Add the model's own made-up answer to each query.")
    context_model: str = Field(
        default="", description="A model that writes a line of context before each chunk."
    )
    reranker: str = Field(
        default="", description="A cross-encoder, such as cross-encoder/ms-marco-MiniLM-L6-v2."
    )

    @model_validator(mode="after")
    def _overlap_fits(self) -> Self:
        if self.chunk_overlap >= self.chunk_size:
            raise ValueError(f"chunk_overlap ({self.chunk_overlap}) must be less than chunk_size")
        return self


def split(documents: Mapping[str, str], settings: Retrieval) -> list[Passage]:
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    splitter = RecursiveCharacterTextSplitter(
        ["\n\n", "\n", ". ", " ", ""],
        keep_separator="end",
        chunk_size=settings.chunk_size,
        chunk_overlap=settings.chunk_overlap,
    )
    return [
        Passage(name, text) for name in sorted(documents) for text in splitter.split_text(documents[name])
    ]


def numbered(passages: Sequence[Passage]) -> str:
    return "\n\n".join(f"[{number}] {passage.text}" for number, passage in enumerate(passages, 1)) or "(none)"
