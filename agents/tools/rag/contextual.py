"""Contextual chunks: a model writes one line that places each chunk in its document."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bakeoff.agents.models.replies import after_thinking
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.context import TrialContext, current, together
from bakeoff.agents.runtime.errors import InputError, LimitReached
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.files import write_whole
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.runtime.prompts import Prompt

# The document comes first: its chunks then share a prefix, which providers cache.
SITUATE = Prompt(
    "situate",
    "Document:\n$document\n\nChunk:\n$chunk\n\n"
    "Write one short sentence that says what this chunk is about within the document. Write nothing else.",
)
AT_ONCE = 8


def unwritten(
    chunks: Sequence[Passage], documents: Mapping[str, str], model_name: str, home: Path
) -> list[str]:
    """The prompts that `add_context` would still have to pay for."""
    prompts = (SITUATE(document=documents[chunk.source], chunk=chunk.text) for chunk in chunks)
    return [prompt for prompt in prompts if not _saved_at(home, model_name, prompt).exists()]


def _saved_at(home: Path, model_name: str, prompt: str) -> Path:
    return home / "contexts" / fingerprint(model_name, prompt)


async def add_context(
    chunks: Sequence[Passage], documents: Mapping[str, str], model_name: str, resources: Resources
) -> list[Passage]:
    settings = replace(resources.settings, temperature=0.0)
    limit = asyncio.Semaphore(AT_ONCE)
    done = 0

    async def situate(chunk: Passage) -> Passage:
        nonlocal done
        async with limit:
            prompt = SITUATE(document=documents[chunk.source], chunk=chunk.text)
            saved = _saved_at(resources.shared.home, model_name, prompt)
            if not saved.exists():
                model = await resources.model(model_name, settings, "context")
                try:
                    reply = await model.ainvoke(prompt)
                except LimitReached:
                    raise InputError(
                        f"{chunk.source} is too long for {model_name} to read. Split it."
                    ) from None
                line = resources.credentials.clean(after_thinking(reply.text).partition("\n")[0])
                saved.parent.mkdir(parents=True, exist_ok=True)
                write_whole(saved, line)
            done += 1
            resources.progress("Writing a line of context for each chunk", done / len(chunks))
            return Passage(chunk.source, f"{saved.read_text('utf-8')}\n{chunk.text}")

    with TrialContext(prompts=current().prompts).active():
        return await together(map(situate, chunks))
