"""Shapes that real logs have: each is read rightly, or left out with its cause."""

import json
from pathlib import Path

import pandas as pd
import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.exchange.logs import storing
from bakeoff.evals.records.validation import validated
from bakeoff.evals.storage.logs import related_calls
from support.logs import ANSWER, PASSAGE, QUESTION, model_run, otlp, pairs, run, table, write_lines

USER = {"role": "user", "content": QUESTION}
SAID = {"role": "assistant", "content": ANSWER}


def agent(name, question, answer):
    facts = {"openinference.span.kind": "AGENT", "agent.name": name}
    return facts | {"input.value": question, "output.value": answer}


def llm(question, answer, tokens=10):
    facts = {"openinference.span.kind": "LLM", "llm.model_name": "big"}
    facts |= {
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.content": answer,
    }
    return facts | {"llm.token_count.prompt": tokens, "llm.token_count.completion": 1}


def spans_of(request):
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"]


def traces(*requests):
    return write_lines("log.jsonl", requests)


def words(answers):
    return [(case.question, trial.answer) for case, trial in answers]


def test_a_coordinator_and_the_helpers_beside_it_are_one_answer(read):
    request = otlp(
        (1, None, "POST /chat", 0, {}),
        (2, 1, "desk", 0, agent("desk", QUESTION, ANSWER)),
        (3, 2, "llm", 0, llm(QUESTION, ANSWER)),
        (4, 1, "fleet", 1, agent("fleet", "Count the seats.", "140")),
        (5, 4, "llm", 1, llm("Count the seats.", "140")),
        (6, 1, "rules", 2, agent("rules", "Check the limit.", "Fine")),
        (7, 6, "llm", 2, llm("Check the limit.", "Fine")),
    )
    spans_of(request)[1]["endTimeUnixNano"] = str(1_780_000_009 * 10**9)
    ((case, trial),) = read(traces(request))
    assert (case.question, trial.answer, trial.architecture) == (QUESTION, ANSWER, "desk")
    assert (trial.usage.input_tokens, trial.trajectory) == (30, ("fleet", "rules"))


def test_prompts_with_nothing_to_say_which_was_the_user_s_are_left_out(read):
    request = otlp(
        (1, None, "POST /chat", 0, {}),
        (2, 1, "a", 0, agent("a", "Plan it.", "Planned")),
        (3, 1, "b", 2, agent("b", "Write it.", "Written")),
    )
    with pytest.raises(InputError, match=r"1 with several prompts.*such as row 1"):
        read(traces(request))


def test_requests_that_share_a_trace_are_each_an_answer(read):
    asked = [(n, 1, "desk", n, agent("desk", f"Ferry {n}?", f"Reply {n}.")) for n in range(2, 18)]
    # The ids 01 and 10 differ only in where their zeros are.
    assert len(read(traces(otlp((1, None, "batch", 0, {}), *asked)))) == 16


@pytest.mark.parametrize("same_trace", [True, False])
def test_a_run_that_two_instrumentations_recorded_is_one_answer(read, same_trace):
    requests = [
        otlp(
            (id, None, "desk", 0, agent(name, QUESTION, ANSWER)),
            (id + 1, id, "llm", 0, llm(QUESTION, ANSWER)),
        )
        for id, name in ((1, "desk"), (3, "desk run"))
    ]
    requests[1]["resourceSpans"][0]["scopeSpans"][0]["scope"] = {"name": "another"}
    for span in () if same_trace else spans_of(requests[1]):
        span["traceId"] = "cd" * 16
    ((_, trial),) = read(traces(*requests))
    assert (trial.answer, trial.usage.input_tokens) == (ANSWER, 10)


def test_a_model_span_with_no_counts_takes_those_of_the_one_inside_it(read):
    outer = {"openinference.span.kind": "LLM", "input.value": QUESTION, "output.value": ANSWER}
    ((_, trial),) = read(traces(otlp((1, None, "call", 0, outer), (2, 1, "llm", 0, llm(QUESTION, ANSWER)))))
    assert (trial.model, trial.usage.input_tokens, trial.model_calls) == ("big", 10, 1)


def observation(id, parent, kind, name, given, made, **more):
    times = {
        "startTime": f"2026-03-01T10:00:0{id}Z",
        "endTime": f"2026-03-01T10:00:0{9 if id == 1 else id + 1}Z",
    }
    facts = {"id": str(id), "traceId": "t", "parentObservationId": parent, "type": kind, "name": name}
    return facts | times | {"input": json.dumps(given), "output": json.dumps(made), **more}


@pytest.mark.parametrize("form", ["rows", "page", "trace", "older trace", "csv"])
def test_langfuse(read, form):
    usage = {"input": 20, "input_cache_read": 10, "output": 5, "total": 35}
    rows = [
        observation(1, None, "SPAN", "desk", {"args": [QUESTION], "kwargs": {}}, ANSWER),
        observation(2, "1", "TOOL", "search", {"query": "ferry"}, PASSAGE),
        observation(3, "1", "GENERATION", "llm", [USER], SAID, model="big", usageDetails=json.dumps(usage)),
    ]
    older = [row | {"parentObservationId": None} for row in rows[1:]]
    records = {
        "page": [{"data": rows, "meta": {"page": 1}}],
        "trace": [{"trace": {"id": "t"}, "observations": rows}],
        "older trace": [
            {"id": "t", "name": "desk", "input": QUESTION, "output": ANSWER, "observations": older}
        ],
    }
    file = (
        table(pd.DataFrame(rows).to_csv(index=False)) if form == "csv" else traces(*records.get(form, rows))
    )
    ((case, trial),) = read(file)
    assert (case.question, trial.answer, trial.key[:2]) == (QUESTION, ANSWER, ("big", "desk"))
    assert (trial.usage.input_tokens, trial.trajectory, trial.calls[0].arguments) == (
        30,
        ("search",),
        {"query": "ferry"},
    )


def interrupted():
    thread = {"extra": {"metadata": {"thread_id": "1"}}}
    waiting = {"messages": [USER], "__interrupt__": [{"value": "May I?"}]}
    return [
        run("a", None, "chain", "graph", {"messages": [USER]}, waiting, 0, **thread),
        run(
            "b",
            None,
            "chain",
            "graph",
            {"input": "Command(resume='yes')"},
            {"messages": [USER, SAID]},
            50,
            **thread,
        ),
    ]


def test_an_interrupt_and_its_resumption_are_one_answer_without_the_wait(read):
    ((case, trial),) = read(traces(*interrupted()))
    assert (case.question, trial.answer, trial.status, trial.latency_s) == (QUESTION, ANSWER, "ok", 2)


@pytest.mark.parametrize(("half", "cause"), [(0, "waiting for a person"), (1, "resume a trace")])
def test_either_half_alone_is_left_out(read, half, cause):
    with pytest.raises(InputError, match=cause):
        read(traces(interrupted()[half]))


def test_messages_in_events_and_in_adk_s_attributes(read):
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "big"}
    in_events = otlp((1, None, "chat", 0, chat))
    spans_of(in_events)[0]["events"] = [
        {"name": "gen_ai.user.message", "attributes": pairs({"content": json.dumps([{"text": QUESTION}])})},
        {"name": "gen_ai.choice", "attributes": pairs({"message": json.dumps({"content": ANSWER})})},
    ]
    adk = {
        "gen_ai.request.model": "big",
        "gcp.vertex.agent.llm_request": json.dumps(
            {"contents": [{"role": "user", "parts": [{"text": QUESTION}]}]}
        ),
        "gcp.vertex.agent.llm_response": json.dumps(
            {"content": {"role": "model", "parts": [{"text": ANSWER}]}}
        ),
    }
    assert words(read(traces(in_events), "events")) == [(QUESTION, ANSWER)]
    assert words(read(traces(otlp((1, None, "invocation", 0, {}), (2, 1, "call_llm", 0, adk))))) == [
        (QUESTION, ANSWER)
    ]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (QUESTION, f"content={ANSWER!r} additional_kwargs={{}} response_metadata={{'a': 1}} id='run-1'"),
        (f"[HumanMessage(content={QUESTION!r}, additional_kwargs={{}})]", f"AIMessage(content={ANSWER!r})"),
        (QUESTION, f"{{'messages': [HumanMessage(content='Hi'), AIMessage(content={ANSWER!r})]}}"),
        (
            QUESTION,
            f"ChatCompletion(id='1', choices=[Choice(message=Said(content={ANSWER!r}, role='assistant'))])",
        ),
        (QUESTION, f"AgentRunResult(output={ANSWER!r})"),
        (QUESTION, f"Prediction(\n    reasoning='Five.',\n    answer={ANSWER!r}\n)"),
        (QUESTION, f"model='m' created_at='1' message=Message(role='assistant', content={ANSWER!r})"),
        (
            QUESTION,
            f"[ThinkingBlock(thinking='Hm', type='thinking'), TextBlock(text={ANSWER!r}, type='text')]",
        ),
        (
            QUESTION,
            "GenerateContentResponse(\n  candidates=[\n    Candidate(\n      content=Content(\n"
            f"        parts=[Part(\n  text={ANSWER!r}\n)],\n        role='model'\n      ))]\n)",
        ),
        (json.dumps([{"type": "text", "text": QUESTION}]), str([{"type": "text", "text": ANSWER}])),
        (QUESTION, str({"query": QUESTION, "result": ANSWER, "source_documents": []})),
        (json.dumps(json.dumps([USER])), json.dumps(json.dumps(SAID))),
        (json.dumps(QUESTION), json.dumps(ANSWER)),
        (QUESTION, f"<think>Five days.</think>{ANSWER}"),
    ],
)
def test_printed_encoded_and_thinking_answers_give_their_words(read, question, answer):
    file = table(pd.DataFrame([{"question": question, "answer": answer}]).to_csv(index=False))
    assert words(read(file)) == [(QUESTION, ANSWER)]
    traced = traces(otlp((1, None, "desk", 0, agent("desk", question, answer))))
    assert words(read(traced, "traced")) == [(QUESTION, ANSWER)]


@pytest.mark.parametrize(
    "answer",
    [
        "print(x=1)",
        '{"role": "admin", "name": "Kim"}',
        "[1] See the pier.",
        '{"a": 1.10}',
        '[{"text": "Lima", "type": "city"}]',
        '[{"text": "Lima"}]',
        '{"error": {"field": "date"}}',
        '{"delta": {"price": 2}}',
    ],
)
def test_an_answer_that_only_looks_like_a_message_stays_as_written(read, answer):
    assert words(read(traces({"question": QUESTION, "answer": answer}))) == [(QUESTION, answer)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"answer": "__REDACTED__"}, "redacted"),
        ({"question": "__REDACTED__"}, "redacted"),
        ({"answer": "<generator object stream at 0x7f5d3bf8ead0>"}, "cannot be read"),
        ({"answer": "content='At sev additional_kwargs={"}, "cannot be read"),
        ({"answer": '{"role": "assistant", "content": "At sev'}, "cannot be read"),
        ({"answer": json.dumps({"role": "assistant", "content": [{"type": "hologram"}]})}, "not known"),
        ({"answer": 'data: {"choices": [{"delta": {"content": "At"}}]}'}, "cannot be read"),
        ({"answer": json.dumps({"turns": [{"sent": SAID}]})}, "cannot be read"),
        ({"answer": "RunResult:\n- Last agent: desk\n- Final output (str):\n  At seven."}, "cannot be read"),
        ({"question": "Total", "answer": "2"}, "sum up the rows"),
    ],
)
def test_what_is_not_understood_is_left_out_with_its_cause_and_row(read, store, row, cause):
    good = {"question": QUESTION, "answer": ANSWER}
    assert words(read(traces(good, good | row))) == [(QUESTION, ANSWER)]
    (warning,) = store.named("log").warnings
    assert cause in warning
    assert "such as row 2" in warning


def test_a_repeated_header_is_no_answer(read):
    text = "Question,Answer,Latency ms\nSeats?,140,5\n"
    assert words(read(table(text * 2))) == [("Seats?", "140")] * 2


def test_a_trace_whose_only_tool_failed_has_no_steps(read):
    root = run("a", None, "chain", "g", {"question": QUESTION}, {"answer": ANSWER}, 0, 3)
    ((_, trial),) = read(traces(root, run("a1", "a", "tool", "search", {}, None, 1, error="OSError")))
    assert trial.trajectory == ()


def test_spans_of_an_unknown_format_are_not_read_as_a_table(read):
    with pytest.raises(InputError, match="row 2: this is a span"):
        read(table("span_id,parent_id,input,output\n1,,Seats?,140\n2,1,ferry,found"))


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"toolUse": {"toolUseId": "1", "name": "search", "input": {}}},
            {"toolResult": {"content": [{"text": PASSAGE}]}},
        ),
        ({"function_call": {"name": "search"}, "text": None}, {"function_response": {"response": PASSAGE}}),
        ({"type": "tool_use", "name": "search"}, {"type": "tool_result", "content": PASSAGE}),
    ],
)
def test_words_before_a_call_are_not_the_answer(read, call, result):
    checking = {"role": "assistant", "content": [{"text": "Let me check."}, call]}
    ((_, trial),) = read(traces({"messages": [USER, checking, {"role": "user", "content": [result]}, SAID]}))
    assert (trial.answer, trial.trajectory, trial.messages[2].text) == (ANSWER, ("search",), PASSAGE)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("429", "provider_error"),
        ("503", "provider_error"),
        ("RateLimitError('slow down')", "provider_error"),
        ("Error code: 400 - maximum context length is 4096", "limit"),
        ("Error code: 400 - bad request", "agent_error"),
        ("Connection error.", "provider_error"),
        ("Request timed out.", "provider_error"),
        ("Error code: 404 - The model does not exist.", "provider_error"),
        ("KeyError: 503", "agent_error"),
        ("KeyError('rate_limit')", "agent_error"),
        ("Traceback:\n  except RateLimitError:\nValueError: no", "agent_error"),
    ],
)
def test_blame_is_the_same_in_a_table_a_span_and_a_run(read, error, status):
    asked = {"gen_ai.operation.name": "chat", "gen_ai.prompt": QUESTION, "error.type": error}
    records = [
        {"question": QUESTION, "answer": "", "status" if error.isdecimal() else "error": error},
        otlp((1, None, "chat", 0, asked)),
        run("a", None, "chain", "graph", {"question": QUESTION}, None, 0, error=error),
    ]
    assert [read(traces(each), f"log {n}")[0][1].status for n, each in enumerate(records)] == [status] * 3


def test_a_tool_call_written_as_text_fails_as_in_a_run(read):
    ((_, trial),) = read(
        traces({"question": QUESTION, "answer": '<tool_call>{"name": "search"}</tool_call>'})
    )
    assert (trial.status, trial.cause) == ("agent_error", "bad tool call")


def test_a_judge_sees_the_system_message_and_answers_under_two_are_paired(bakeoff, server, read):
    rows = [
        {"messages": [{"role": "system", "content": told}, USER, SAID]}
        for told in ("No refunds.", "Be brief.")
    ]
    (case, _), (same, _) = read(traces(*rows))
    server.script = lambda request: json.dumps({"reason": "Read it.", "score": "yes"})
    bakeoff("rescore", "log", "--judge", "openai:judge", "--rubric", "policy=It invents no policy.")
    assert case.id == same.id
    assert sorted("No refunds." in request.text for request in server.chats) == [False, True]


def chat(*texts, **more):
    return {
        "messages": [{"role": ("user", "assistant")[n % 2], "content": it} for n, it in enumerate(texts)],
        **more,
    }


def test_a_prompt_s_examples_are_not_answers(read):
    shots = ("Cat?", "Animal", "Oak?", "Plant")
    answers = read(traces(chat(*shots, "Dog?", "Animal"), chat(*shots, "Elm?", "Plant")))
    assert words(answers) == [("Dog?", "Animal"), ("Elm?", "Plant")]


@pytest.mark.parametrize("field", ["question", "answer"])
def test_any_column_can_be_named_as_the_chat(read, field):
    assert words(read(traces({"traj": [USER, SAID], "reward": 1}), columns={field: "traj"})) == [
        (QUESTION, ANSWER)
    ]


def test_a_dry_run_shows_the_answers_and_stores_nothing(bakeoff, store):
    file = table(f"question,answer,status\n{QUESTION},<think>Hm.</think>{ANSWER},resolved")
    assert bakeoff("import", file, "--dry-run").returncode == 2
    shown = bakeoff("import", file, "--dry-run", "--column", "status=").stdout
    assert (QUESTION in shown, ANSWER in shown, "Hm." in shown) == (True, True, False)
    assert store.all() == []


def test_a_key_in_a_trace_is_not_stored(read, store):
    read(traces(run("a", None, "chain", "g", {"question": QUESTION}, {"answer": "secret-openai_api_key"}, 0)))
    assert "secret-" not in str(list(related_calls(store.database, store.named("log").id, {"a"}, (), 0, 0)))


def test_model_calls_alone_each_stand_for_themselves(read):
    assert read(traces(model_run("a1", "a", "big", ANSWER, 0)))[0][1].answer == ANSWER


GROWN = {
    "a turn in an old conversation": (
        [chat("Seats?", "140"), chat("Bikes?", "10")],
        [chat("Seats?", "140", "Dogs?", "Yes"), chat("Bikes?", "10")],
        [("Bikes?", "10"), ("Dogs?", "Yes"), ("Seats?", "140")],
    ),
    "a last row that was empty": (
        "question,answer\nSeats?,140\nBikes?,",
        "question,answer\nSeats?,140\nBikes?,Ten\nDogs?,Yes",
        [("Bikes?", "Ten"), ("Dogs?", "Yes"), ("Seats?", "140")],
    ),
    "a last row cut in its answer": (
        "time,question,answer\n2026-03-01,Seats?,140\n2026-03-02,Bikes?,Te",
        "time,question,answer\n2026-03-01,Seats?,140\n2026-03-02,Bikes?,Ten",
        [("Bikes?", "Ten"), ("Seats?", "140")],
    ),
    "another day with some of the same words": (
        "question,answer\nSeats?,140\nBikes?,Ten",
        "question,answer\nSeats?,140\nDogs?,Yes",
        [("Bikes?", "Ten"), ("Dogs?", "Yes"), ("Seats?", "140"), ("Seats?", "140")],
    ),
}


@pytest.mark.parametrize(("before", "after", "wanted"), GROWN.values(), ids=GROWN)
def test_a_file_that_grew_adds_only_what_is_new(read, store, before, after, wanted):
    def write(content):
        return table(content) if isinstance(content, str) else traces(*content)

    read(write(before))
    for _ in range(2):
        assert sorted(words(read(write(after), append=True))) == wanted
    assert len(store.suite(store.named("log")).cases) == len({question for question, _ in wanted})


@pytest.mark.parametrize("way", [1, -1], ids=["oldest first", "newest first"])
def test_untimed_files_that_overlap_are_stored_once_but_one_repeated_row_is_not_an_overlap(read, way):
    def window(start, end):
        return table("question,answer\n" + "".join(f"Q{n}?,A{n}\n" for n in range(start, end)[::way]))

    read(window(0, 5))
    for start, end, stored in ((3, 8, 8), (4, 11, 11), (4, 11, 11), (10, 13, 14)):
        assert len(read(window(start, end), append=True)) == stored


@pytest.mark.parametrize(
    "failure",
    [
        {"error": {"type": "RateLimitError", "message": "Slow down."}},
        {"error": {"code": 503, "message": "Try later."}},
        {"response": {"error": {"code": "rate_limit_exceeded", "message": "Try again in 2s."}}},
        {"status": "503 Service Unavailable"},
        {"answer": "Error code: 429 - Slow down."},
        {"answer": json.dumps({"type": "error", "error": {"type": "overloaded_error"}})},
        {"status": "failure", "error_str": "litellm.RateLimitError: slow down"},
    ],
)
def test_an_outage_is_missing_whichever_part_of_the_error_tells_of_it(read, failure):
    answers = read(traces({"question": QUESTION, "answer": ANSWER}, {"question": "Bikes?"} | failure))
    assert [trial.status for _, trial in answers] == ["ok", "provider_error"]


@pytest.mark.parametrize(
    ("output", "answers"),
    [
        (json.dumps([{"tools": {"messages": []}}, {"agent": {"messages": [SAID]}}]), [ANSWER]),
        (json.dumps({"raw": ANSWER, "tasks_output": [], "token_usage": {}}), [ANSWER]),
        (json.dumps({"turns": [{"by": "desk", "sent": SAID}], "took": 2}), []),
        ("<truncated due to size exceeding limit>", []),
        ("<fully masked due to failed mask function>", []),
        ("<StreamingResponse>", []),
        ("null", []),
        ("<yes>", ["<yes>"]),
    ],
)
def test_what_wraps_an_answer_or_stands_in_for_it_is_never_scored(read, output, answers):
    asked = [(n, None, "desk", n, agent("desk", f"Q{n}?", said)) for n, said in ((1, "Yes."), (2, output))]
    assert [trial.answer for _, trial in read(traces(otlp(*asked)))] == ["Yes.", *answers]


def test_a_request_with_no_output_whose_last_model_call_failed_is_a_failure(read):
    root = observation(1, None, "SPAN", "desk", QUESTION, None)
    call = observation(2, "1", "GENERATION", "llm", [USER], None, level="ERROR", statusMessage="KeyError")
    ((_, trial),) = read(traces(root, call))
    assert trial.status == "agent_error"


def test_a_failure_that_was_stored_before_any_answer_joins_their_cell(read):
    read(table("question,answer,model,error\nSeats?,,,KeyError"))
    answers = read(table("question,answer,model\nSeats?,140,big", "next.csv"), append=True)
    assert [(trial.model, trial.replicate) for _, trial in answers] == [("big", 2), ("big", 1)]


@pytest.mark.parametrize(
    "row",
    [
        {"input": json.dumps({"args": [QUESTION], "kwargs": {}}), "output": ANSWER},
        {"input": {"messages": [USER]}, "output": {"messages": [USER, SAID]}},
        {"request": {"messages": [USER]}, "response": {"message": SAID, "done": True}},
    ],
    ids=["a decorator's arguments", "a graph's state", "Ollama"],
)
def test_a_row_s_question_and_answer_are_taken_out_of_their_wrapping(read, row):
    assert words(read(traces(row, row))) == [(QUESTION, ANSWER)] * 2


def test_a_line_that_is_still_being_written_is_read_once_it_is_whole(read, store):
    whole = Path(traces(chat("Seats?", "140"), chat("Bikes?", "10"))).read_text()
    assert len(read(table(whole[:-9], "log.jsonl"))) == 1
    assert "cut short (such as row 2)" in store.named("log").warnings[0]
    assert len(read(table(whole, "log.jsonl"), append=True)) == 2
    assert store.named("log").warnings == []


def test_the_same_rows_with_references_give_them_to_their_questions(read):
    read(table("question,answer\nSeats?,140"))
    ((case, _),) = read(table("question,answer,reference\nSeats?,140,140"), append=True)
    assert case.answers == ("140",)


def test_a_question_is_validated_once_however_many_rows_tag_it(read, monkeypatch):
    made = []
    monkeypatch.setattr(storing, "validated", lambda *given: made.append(1) or validated(*given))
    answers = read(table("question,answer,tags\n" + "".join(f"Seats?,140,t{n}\n" for n in range(200))))
    assert (len(answers[0][0].tags), len(made)) == (200, 1)
