"""What a model's reply says about itself, read the same way whichever provider or client it came from."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from bakeoff.agents.runtime.spans import BilledUsage, Usage

_CUT_OFF = {
    "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "continuation",
}  # fmt: skip
# Anthropic's client gives either the first, or the others.
_CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
_UNPARSED = {"malformed_function_call", "unexpected_tool_call"}
_WITHHELD = {
    "refusal", "content_filter", "safety", "prohibited_content", "blocklist", "recitation", "spii", "language",
    "escalation", "model_armor",
}  # fmt: skip


def was_cut_off(reply: AIMessage) -> bool:
    """Whether the model ran out of room, which a thinking model can do before its first word."""
    return bool(_endings(reply.response_metadata) & _CUT_OFF)


def lost_its_call(metadata: Mapping[str, Any]) -> bool:
    """Whether the model wrote a tool call that its service could not parse, and so left out."""
    return bool(_endings(metadata) & _UNPARSED)


def refusal_of(reply: AIMessage) -> str | None:
    """Why the model or its service declined to answer, if the service marks the reply as a refusal."""
    blocks = [block for block in reply.content if isinstance(block, dict) and block.get("type") == "refusal"]
    if said := reply.additional_kwargs.get("refusal") or " ".join(block["refusal"] for block in blocks):
        return str(said)
    if reasons := _endings(reply.response_metadata) & _WITHHELD:
        return f"The service withheld the reply ({min(reasons)})."
    return None


def shows_thinking(reply: BaseMessage) -> bool:
    blocks = {block.get("type") for block in reply.content if isinstance(block, dict)}
    return bool(
        usage_of(reply).reasoning_tokens
        or blocks & {"thinking", "redacted_thinking", "reasoning"}
        or reply.additional_kwargs.keys() & {"reasoning_content", "reasoning_details"}
        or "</think>" in reply.text
    )


def usage_of(reply: object) -> Usage:
    """A reply's tokens. LangChain writes 0 for a count that the service left out, so an impossible 0 is unknown."""
    if not isinstance(reply, AIMessage) or not reply.usage_metadata:
        return Usage()
    counts: Mapping[str, Any] = reply.usage_metadata
    prompt = _count(counts.get("input_tokens"))
    if not prompt:
        return Usage()
    written = _count(counts.get("output_tokens"))
    # Gemini and xAI count thinking in the total only, and bill it as output.
    unlisted = max(0, _count(counts.get("total_tokens")) - prompt - written)
    reasoning = _detail(counts.get("output_token_details"), "reasoning")
    if reasoning is None and written and unlisted:
        reasoning = unlisted
    inputs = counts.get("input_token_details")
    return BilledUsage(
        input_tokens=prompt,
        output_tokens=written + unlisted or (0 if _wrote_nothing(reply) else None),
        cached_tokens=_detail(inputs, "cache_read"),
        reasoning_tokens=reasoning,
        cache_write_tokens=sum(_detail(inputs, name) or 0 for name in _CACHE_WRITES),
        tier=str(reply.response_metadata.get("service_tier") or ""),
    )


def _endings(facts: Mapping[str, Any]) -> set[str]:
    reasons = [facts.get(name) for name in ("finish_reason", "done_reason", "stop_reason")]
    reasons.append((facts.get("incomplete_details") or {}).get("reason"))
    return {str(reason).lower() for reason in reasons}


def _wrote_nothing(reply: AIMessage) -> bool:
    as_sent = reply.response_metadata.get("token_usage")
    if as_sent and as_sent.get("completion_tokens") is None:
        return False
    return not (reply.content or reply.tool_calls or reply.invalid_tool_calls or was_cut_off(reply))


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0


def _detail(details: Mapping[str, Any] | None, name: str) -> int | None:
    """The count of this name. A service tier may be put before it, as in priority_cache_read."""
    return next((_count(count) for key, count in (details or {}).items() if key.endswith(name)), None)
