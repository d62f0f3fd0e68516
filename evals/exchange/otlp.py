"""An experiment's traces, sent over OTLP/HTTP with OpenTelemetry's GenAI conventions."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote

import httpx
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.runtime.progress import Progress, silent
from bakeoff.agents.runtime.spans import Span
from bakeoff.agents.runtime.values import Json, Message, Role, as_text, is_messages, map_texts, shorten
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.storage.store import Store

HEADERS = "OTEL_EXPORTER_OTLP_HEADERS"
# Well under the 4 MB that many collectors accept.
BATCH_CHARACTERS = 500_000
_SCOPE = InstrumentationScope("bakeoff", version("agent-bakeoff"))
_TOKENS = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}


def send_traces(store: Store, experiment: Experiment, endpoint: str, progress: Progress = silent) -> int:
    """Send one trace a trial, to `endpoint` and nowhere else. Returns how many were sent."""
    url = _traces_url(endpoint)
    sent = 0
    if experiment.plan is None or not experiment.done:
        raise InputError(f"'{experiment.name}' has no traces: it was imported, or has not run yet.")
    retrying = Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, ProviderError) and error.retryable),
        stop=stop_after_attempt(4),
        wait=wait_exponential(0.5),
        reraise=True,
    )
    # Not the SDK's exporter, which counts a redirect, a login page or a partial refusal as success.
    with httpx.Client(headers=_headers(), timeout=30) as client:
        for traces, spans in _batches(store, experiment):
            progress("Sending traces", min(1.0, sent / experiment.done))
            try:
                retrying(_post, client, url, encode_spans(spans).SerializeToString())
            except ProviderError as error:
                so_far = f"{sent:,} of {experiment.done:,} traces were sent before that."
                raise ProviderError(f"{url.netloc.decode()}{url.path} {error} {so_far}") from None
            sent += traces
    return sent


def _traces_url(endpoint: str) -> httpx.URL:
    try:
        url = httpx.URL(endpoint.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("The endpoint must be an OTLP/HTTP address, such as http://localhost:4318.")
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/v1/traces") + "/v1/traces")


def _headers() -> dict[str, str]:
    """Read the headers from the environment. The SDK's parser would log a malformed one, key and all."""
    headers = {}
    for pair in filter(str.strip, os.environ.get(HEADERS, "").split(",")):
        name, _, value = (unquote(part).strip() for part in pair.partition("="))
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
            raise InputError(f"{HEADERS} must be written name=value,name=value, in ASCII.")
        headers[name.lower()] = value
    return headers | {"content-type": "application/x-protobuf"}


def _post(client: httpx.Client, url: httpx.URL, body: bytes) -> None:
    """Send one batch, or raise ProviderError. That never quotes the reply, which may repeat the key."""
    try:
        reply = client.post(url, content=body)
    except httpx.HTTPError as error:
        raise ProviderError(
            f"could not be reached ({type(error).__name__}). Check that it is up, and takes HTTP, not gRPC."
        ) from None
    if not reply.is_success:
        fix = f"Check the key in {HEADERS}." if reply.status_code in (401, 403) else "Check the address."
        raise ProviderError(
            f"answered {reply.status_code}. {fix}", retryable=reply.status_code in (429, 502, 503, 504)
        )
    kind = reply.headers.get("content-type", "")
    try:
        if "html" in kind and reply.content:
            raise ValueError(kind)
        if "json" in kind:
            refused = int(json.loads(reply.content or "{}").get("partialSuccess", {}).get("rejectedSpans", 0))
        else:
            body = reply.content if "protobuf" in kind else b""
            refused = ExportTraceServiceResponse.FromString(body).partial_success.rejected_spans
    except Exception:  # A reply of another shape can make its parser raise nearly anything.
        raise ProviderError("answered, but not as an OTLP receiver does. Check the address.") from None
    if refused:
        raise ProviderError(f"refused {refused:,} spans. Its log may say why.")


def _batches(store: Store, experiment: Experiment) -> Iterator[tuple[int, list[ReadableSpan]]]:
    questions = {case.id: case.question for case in store.suite(experiment).cases}
    resource = Resource({"service.name": "bakeoff", "bakeoff.experiment": experiment.name})
    traces = 0
    size = 0
    spans = list[ReadableSpan]()
    for stored in store.trials.each(experiment.id):
        new = list(_spans(experiment, stored.id, stored.trial, questions[stored.trial.case_id], resource))
        traces += 1
        size += sum(len(str(span.attributes)) for span in new)
        spans += new
        if size >= BATCH_CHARACTERS:
            yield traces, spans
            traces = 0
            size = 0
            spans = []
    if spans:
        yield traces, spans


def _spans(
    experiment: Experiment, id: int, trial: Trial, question: str, resource: Resource
) -> Iterator[ReadableSpan]:
    began = round((trial.started_at or datetime.fromisoformat(experiment.created).timestamp()) * 1e9)

    def context(number: int) -> SpanContext:
        # The same ids every time, so that a receiver can tell that it has seen them.
        trace, span = (
            hashlib.sha256(f"{experiment.id}/{id}/{part}".encode()).digest() for part in ("", number)
        )
        return SpanContext(
            int.from_bytes(trace[:16]), int.from_bytes(span[:8]), False, TraceFlags(TraceFlags.SAMPLED)
        )

    def made(span: Span, name: str, attributes: dict[str, Any]) -> ReadableSpan:
        return ReadableSpan(
            name,
            context(span.id),
            context(span.parent_id or 0) if span.id else None,
            resource,
            {key: value for key, value in attributes.items() if value is not None},
            kind=SpanKind.CLIENT if span.kind == "model" else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
            start_time=began + round(span.start_s * 1e9),
            end_time=began + round((span.start_s + span.duration_s) * 1e9),
            instrumentation_scope=_SCOPE,
        )

    # Tokens are on the model calls alone, since receivers add up a trace's spans.
    whole = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": trial.architecture,
        **_model(trial.model),
        **_messages(question, trial.answer, "stop" if trial.status == "ok" else "error"),
        "error.type": None if trial.status == "ok" else trial.status,
        "bakeoff.experiment": experiment.name,
        "bakeoff.suite": experiment.suite,
        **{
            f"bakeoff.{name}": getattr(trial, name)
            for name in ("case_id", "replicate", "status", "cost_usd", "wait_s")
        },
        **{f"bakeoff.score.{name}": score.value for name, score in trial.scores.items()},
    }
    root = Span(0, None, "node", "", 0.0, trial.latency_s or 0.0, error=trial.error)
    yield made(root, f"invoke_agent {trial.architecture}", whole)
    for span in trial.spans:
        name, attributes = _described(span)
        yield made(span, name, attributes | {"error.type": "_OTHER" if span.error else None})


def _described(span: Span) -> tuple[str, dict[str, Any]]:
    if span.kind == "model":
        model = _model(span.name)
        return f"chat {model['gen_ai.request.model']}", {
            "gen_ai.operation.name": "chat",
            **model,
            **{attribute: getattr(span.usage, count) for count, attribute in _TOKENS.items()},
            **_messages(span.given, span.returned, _finish_reason(span)),
            "bakeoff.wait_s": span.wait_s,
            "bakeoff.replayed": span.replayed or None,
        }
    if span.kind == "tool":
        return f"execute_tool {span.name}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": span.name,
            "gen_ai.tool.call.arguments": span.input,
            "gen_ai.tool.call.result": span.output,
        }
    # The conventions have nothing for a graph's node. These two are OpenInference's.
    return span.name, {"input.value": span.input, "output.value": span.output}


def _model(label: str) -> dict[str, str | None]:
    model = ModelRef.stored(label)
    return {"gen_ai.provider.name": model.provider or None, "gen_ai.request.model": model.name}


def _finish_reason(span: Span) -> str:
    reply = span.returned if isinstance(span.returned, Message) else Message("assistant", "")
    return "error" if span.error else "length" if reply.cut_off else "tool_call" if reply.calls else "stop"


def _messages(given: Json, said: Json, finish_reason: str) -> dict[str, str]:
    sides = {
        "input": [_message(each, "user") for each in (given if is_messages(given) else [given]) if each],
        "output": [_message(said, "assistant") | {"finish_reason": finish_reason}] if said else [],
    }
    return {
        f"gen_ai.{way}.messages": json.dumps(sent, ensure_ascii=False) for way, sent in sides.items() if sent
    }


def _message(value: Json, role: Role) -> dict[str, Any]:
    message = value if isinstance(value, Message) else Message(role, as_text(value))
    message = map_texts(message, shorten)
    if message.role == "tool":
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": message.call_id, "response": message.text}],
        }
    text = as_text(replace(message, calls=(), cut_off=False))
    parts = [{"type": "text", "content": text}] if text else []
    return {
        "role": message.role,
        "parts": parts + [{"type": "tool_call", **vars(call)} for call in message.calls],
    }
