"""Images and PDFs in messages. They are LangChain's standard blocks, which each client puts in its own form."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from bakeoff.agents.runtime.errors import FilesNotTaken

# In pixels. An image that an agent makes is kept in the trace at this size.
PREVIEW_SIDE = 320
MAX_PREVIEWED_PIXELS = 25_000_000


def user_message(text: str, files: Sequence[dict[str, Any]]) -> HumanMessage:
    return HumanMessage([*map(dict, files), {"type": "text", "text": text}] if files else text)


def files_in(messages: Iterable[BaseMessage]) -> list[dict[str, Any]]:
    blocks = (
        block for each in messages if not isinstance(each.content, str) for block in each.content_blocks
    )
    return [dict(block) for block in blocks if block["type"] in ("image", "file")]


def refuse_files(messages: Iterable[BaseMessage], fix: str) -> None:
    """Raise FilesNotTaken if the messages hold a file. It is for an agent that takes only text."""
    if files_in(messages):
        raise FilesNotTaken(f"The question has a file, and the agent takes only text. {fix}")


def preview_of(image: str) -> str:
    """A small JPEG of an image, both in base64. Empty if it cannot be read."""
    from PIL import Image

    try:
        with Image.open(BytesIO(b64decode(image)), formats=("PNG", "JPEG", "WEBP", "GIF")) as opened:
            if opened.width * opened.height > MAX_PREVIEWED_PIXELS:
                return ""
            opened.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
            flat = Image.alpha_composite(Image.new("RGBA", opened.size, "white"), opened.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return ""
    flat.convert("RGB").save(out := BytesIO(), "JPEG")
    return b64encode(out.getvalue()).decode()
