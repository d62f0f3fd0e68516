import json
import threading
from collections import defaultdict
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from bakeoff.evals.exchange import otlp

PROTOBUF = {"content-type": "application/x-protobuf"}


class Receive(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.posts.append((self.path, self.headers, ExportTraceServiceRequest.FromString(body)))
        status, headers, reply = self.server.replies.pop(0) if self.server.replies else (200, PROTOBUF, b"")
        self.send_response(status)
        for name, value in {**headers, "content-length": len(reply)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv(otlp.HEADERS, "Authorization=Basic%20secret-otlp==, project=a b")
    with HTTPServer(("127.0.0.1", 0), Receive) as http:
        http.posts, http.replies, http.url = [], [], f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


def traces_in(receiver):
    traces = defaultdict(list)
    for _, _, request in receiver.posts:
        for span in (s for r in request.resource_spans for scope in r.scope_spans for s in scope.spans):
            traces[span.trace_id].append(span)
    return list(traces.values())


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def test_a_receiver_decodes_the_right_parents_times_and_tokens(grid, bakeoff, receiver, server, monkeypatch):
    results = grid.run(name="mine", architectures=["react", "corrective_rag"])
    trials, asked = {trial.key: trial for trial in grid.stored(results)}, len(server.requests)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
    monkeypatch.setattr(otlp, "BATCH_CHARACTERS", 20_000)

    done = bakeoff("traces", "mine", "--endpoint", f"{receiver.url}/otel/")
    assert done.returncode == 0 and "Sent 8 traces." in done.stderr
    assert len(server.requests) == asked and len(receiver.posts) > 1
    for path, headers, _ in receiver.posts:
        assert (path, headers["authorization"], headers["project"]) == (
            "/otel/v1/traces",
            "Basic secret-otlp==",
            "a b",
        )

    created = datetime.fromisoformat(results.experiment.created).timestamp()
    for root, *spans in traces_in(receiver):
        about = attributes(root)
        trial = trials.pop(("openai:good", about["gen_ai.agent.name"], about["bakeoff.case_id"], 1))
        assert (root.parent_span_id, about["bakeoff.score.answer"]) == (b"", 1)
        began = root.start_time_unix_nano
        assert began / 1e9 == pytest.approx(trial.started_at, abs=1e-3) and began / 1e9 >= created
        assert (root.end_time_unix_nano - began) / 1e9 == pytest.approx(trial.latency_s)
        ids = {None: root.span_id} | {
            ours.id: sent.span_id for ours, sent in zip(trial.spans, spans, strict=True)
        }
        assert len(set(ids.values())) == len(ids)
        for ours, sent in zip(trial.spans, spans, strict=True):
            assert sent.parent_span_id == ids[ours.parent_id]
            assert (
                sent.name
                == {"node": ours.name, "model": "chat good", "tool": f"execute_tool {ours.name}"}[ours.kind]
            )
            times = (sent.start_time_unix_nano - began) / 1e9, (sent.end_time_unix_nano - began) / 1e9
            assert times == pytest.approx((ours.start_s, ours.start_s + ours.duration_s), abs=1e-6)
        usage = [{k: v for k, v in attributes(span).items() if ".usage." in k} for span in (root, *spans)]
        served = {
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
            "gen_ai.usage.cache_read.input_tokens": 20,
            "gen_ai.usage.reasoning.output_tokens": 4,
        }
        assert list(filter(None, usage)) == [served] * trial.model_calls
    assert trials == {}


def test_a_failed_trial_is_marked_and_a_busy_receiver_is_tried_again(grid, bakeoff, receiver):
    grid.run(name="mine", limit=1, max_calls=1)
    receiver.replies = [(503, {}, b"")]
    assert bakeoff("traces", "mine", "--endpoint", f"{receiver.url}/v1/traces").returncode == 0
    assert [path for path, _, _ in receiver.posts] == ["/v1/traces"] * 2
    ((root, *_),) = traces_in(receiver)
    assert (root.status.code, attributes(root)["error.type"]) == (root.status.STATUS_CODE_ERROR, "limit")


def test_failures_are_reported_without_the_key(grid, bakeoff, receiver, server, monkeypatch):
    grid.run(name="mine", limit=1)
    asked, some = len(server.requests), ExportTraceServiceResponse(partial_success={"rejected_spans": 3})
    for reply, message in [
        ((401, {}, b"secret-otlp is wrong"), "answered 401. Check the key"),
        ((307, {"location": server.url}, b""), "answered 307"),
        ((200, {"content-type": "text/html"}, b"<p>Log in"), "not as an OTLP receiver"),
        ((200, PROTOBUF, some.SerializeToString()), "refused 3 spans"),
    ]:
        receiver.replies = [reply]
        done = bakeoff("traces", "mine", "--endpoint", receiver.url)
        assert done.returncode == 1 and message in done.stderr and "secret" not in done.stderr
    assert len(server.requests) == asked

    # The receiver speaks plain HTTP, so this connection fails.
    done = bakeoff("traces", "mine", "--endpoint", receiver.url.replace("http", "https"))
    assert done.returncode == 1 and "could not be reached" in done.stderr
    assert bakeoff("traces", "mine", "--endpoint", "").returncode == 2
    monkeypatch.setenv(otlp.HEADERS, "secret-otlp")
    done = bakeoff("traces", "mine", "--endpoint", receiver.url)
    assert done.returncode == 2 and "secret" not in done.stderr


def test_each_output_message_says_why_it_ended(grid, bakeoff, receiver):
    grid.run(name="mine", limit=1, architectures=["react"])
    bakeoff("traces", "mine", "--endpoint", receiver.url)
    (spans,) = traces_in(receiver)
    outputs = filter(None, (attributes(span).get("gen_ai.output.messages") for span in spans))
    whole, first, *_, last = (json.loads(output)[0]["finish_reason"] for output in outputs)
    assert [whole, first, last] == ["stop", "tool_call", "stop"]
