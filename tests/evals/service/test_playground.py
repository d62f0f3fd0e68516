"""Playground conversations, through the worker's own commands, real graphs and real clients."""

import asyncio
import gc
import json
import pickle
import threading
import weakref

import pytest

from bakeoff.agents.runtime import clock
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.exchange.transcript import LOST, MAX_QUESTION, MAX_TURNS, Setup
from bakeoff.evals.jobs.playground import sessions as playground
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.service.chat import Chat
from bakeoff.evals.service.worker.client import Worker
from bakeoff.evals.service.worker.commands import Commands
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.saved import add_case
from bakeoff.evals.tasks import find_task_type
from support.app import wait_for
from support.bank import BANK, teller, write_bank
from support.island import competent, question_in
from support.server import Raw, call

pytestmark = pytest.mark.slow

TALL, FERRY = "How tall is the island lighthouse?", "How many ride the island ferry?"
FIRST = (("user", TALL), ("assistant", "It is 38 metres."))
RUNNING, VISITED = "#f5c542", "#7fd1ae"


class InProcess:
    """The worker's commands on a loop in this process, which saves starting one for each test."""

    def __init__(self):
        self.loop, self.commands = asyncio.new_event_loop(), None
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def send(self, command, *arguments):
        self.commands = self.commands or Commands()
        answer = self.run(command(self.commands, *pickle.loads(pickle.dumps(arguments))))
        return pickle.loads(pickle.dumps(answer))

    async def close(self):
        if self.commands:
            await self.commands.close()


@pytest.fixture
def worker(server):
    worker = InProcess()
    yield worker
    worker.run(worker.close())
    worker.loop.call_soon_threadsafe(worker.loop.stop)


@pytest.fixture
def start(worker, island):
    def start(*architectures, suite=island, models=("openai:good",), worker=worker, **settings):
        plan = make_plan(suite=str(suite), models=models, architectures=architectures, retries=0, **settings)
        pairs = [(model, label) for model in models for label in architectures]
        return Chat(worker, Setup(plan=plan, pairs=pairs))

    return start


def until(chat, condition):
    return wait_for(lambda: chat.refresh() or condition(chat.rounds[-1]))


def finished(chat):
    until(chat, lambda turns: not chat.busy)
    return chat.rounds[-1]


def ask(chat, question):
    chat.ask(find_credentials(), question)
    return finished(chat)


def held(chat, question=None):
    if question:
        chat.ask(find_credentials(), question, pausing=True)
    until(chat, lambda turns: turns[0].waiting or not chat.busy)
    assert chat.busy, chat.rounds[-1]
    return chat.rounds[-1][0].waiting[0]


def approve_all(chat):
    while until(chat, lambda turns: turns[0].waiting or not chat.busy) and chat.busy:
        waiting = chat.rounds[-1][0].waiting[0]
        chat.decide(0, waiting.id, waiting.arguments)
    return chat.rounds[-1][0]


def filled(turn, colour):
    return {line.split('"')[1] for line in turn.dot.splitlines() if colour in line}


def test_four_pairs_answer_side_by_side_and_each_remembers_its_own_answer(start):
    chat = start("react", "corrective_rag", models=["openai:good", "openai:poor"])
    answers = [turn.trial.answer for turn in ask(chat, TALL)]
    assert answers == ["It is 38 metres."] * 2 + ["It is 7."] * 2
    assert [turn.case.history for turn in ask(chat, FERRY)] == [
        (("user", TALL), ("assistant", answer)) for answer in answers
    ]


def test_steps_light_up_as_they_run(start, server):
    released = threading.Event()
    server.script = lambda request: released.wait(30) and competent(request)
    chat = start("corrective_rag")
    chat.ask(find_credentials(), TALL)
    until(chat, lambda turns: filled(turns[0], RUNNING) == {"grade_documents"})
    assert filled(chat.rounds[0][0], VISITED) == {"__start__", "retrieve_documents"}
    released.set()
    (turn,) = finished(chat)
    steps = {"retrieve_documents", "grade_documents", "generate_answer"}
    assert (filled(turn, VISITED), filled(turn, RUNNING)) == ({"__start__", *steps, "__end__"}, set())


@pytest.mark.parametrize(
    "architecture", ["react", "closed_book", "corrective_rag", "self_rag", "adaptive_rag"]
)
def test_a_follow_up_sends_just_what_a_grid_sends_for_the_same_case(
    start, server, grid, island, architecture
):
    """A grid's trial starts from nothing, so any state left by the first turn would show as a difference."""
    chat = start(architecture)
    (first,) = ask(chat, TALL)
    server.requests.clear()
    (second,) = ask(chat, FERRY)
    in_playground = sorted(json.dumps(request.messages) for request in server.chats)
    assert second.case.history == (("user", TALL), ("assistant", first.trial.answer))

    (file := island / "turns.jsonl").write_text(
        json.dumps({"question": FERRY, "history": second.case.history})
    )
    server.requests.clear()
    (trial,) = grid.trials(suite=str(file), architectures=[architecture])
    assert sorted(json.dumps(request.messages) for request in server.chats) == in_playground
    assert [(span.name, span.parent_id) for span in trial.spans if span.kind == "node"] == [
        (span.name, span.parent_id) for span in second.trial.spans if span.kind == "node"
    ]


def test_a_grid_sends_a_case_s_history_to_both_kinds_of_graph(grid, server, island):
    (file := island / "turns.jsonl").write_text(json.dumps({"question": "And the ferry?", "history": FIRST}))
    grid.trials(suite=str(file), architectures=["react"])
    sent = [(message["role"], message["content"]) for message in server.chats[0].messages[1:]]
    assert sent == [*FIRST, ("user", "And the ferry?")]
    server.requests.clear()
    grid.trials(suite=str(file), architectures=["corrective_rag"])
    transcript = f"user: {TALL}\nassistant: It is 38 metres.\nuser: And the ferry?"
    (*grading, writing) = server.chats
    assert transcript in writing.text
    assert {question_in(request) for request in grading} == {"And the ferry?"}


def test_drafts_and_a_rewritten_query_do_not_reach_the_next_turn(start, server):
    server.script = lambda request: "no" if "Answer:" in request.text else competent(request)
    chat = start("self_rag", max_calls=50)
    drafts = [
        sum(span.name == "generate_answer" for span in ask(chat, question)[0].trial.spans)
        for question in (TALL, FERRY)
    ]
    assert drafts == [3, 3]


def test_a_failed_turn_shows_no_old_answer_and_is_not_remembered(start, server):
    chat = start("corrective_rag")
    ask(chat, TALL)
    server.script = lambda request: Raw(500)
    (failed,) = ask(chat, FERRY)
    assert (failed.trial.status, failed.trial.answer) == ("provider_error", "")
    server.script = competent
    assert ask(chat, FERRY)[0].case.history == FIRST


def test_one_bad_pair_does_not_stop_the_others(start):
    broken, working = ask(start("react", "chain", models=["ollama:no-tools"]), TALL)
    assert "tool" in broken.error and broken.trial is None
    assert working.trial.answer == "It is 38 metres."


def test_approving_everything_changes_nothing_that_the_model_is_sent(start, server):
    ask(start("react"), TALL)
    unpaused = sorted(json.dumps(request.body) for request in server.chats)
    server.requests.clear()
    held(chat := start("react"), TALL)
    assert len(server.chats) == 1
    turn = approve_all(chat)
    assert sorted(json.dumps(request.body) for request in server.chats) == unpaused
    assert [decision.partition("(")[0] for decision in turn.decided] == [
        f"Approved {tool}" for tool in ("retrieve_documents", "grade_documents", "generate_answer")
    ]


@pytest.mark.parametrize("architecture", ["react", "corrective_rag"])
def test_edited_arguments_are_the_ones_that_run(start, server, architecture):
    waiting = held(chat := start(architecture), TALL)
    assert (waiting.tool, json.loads(waiting.arguments)) == ("retrieve_documents", {"query": TALL})
    for bad in ("{query: 1", "[1]", "null", ""):
        with pytest.raises(InputError, match="JSON"):
            chat.decide(0, waiting.id, bad)
    chat.decide(0, waiting.id, '{"query": "bakery"}')
    with pytest.raises(InputError, match="no longer waiting"):
        chat.decide(0, waiting.id, None)
    turn = approve_all(chat)
    assert [event.query for event in turn.trial.evidence if event.kind == "retrieved"] == ["bakery"]
    assert turn.decided[0] == 'Edited retrieve_documents({"query": "bakery"})'
    assert any("changed the arguments" in each.text for each in server.chats) == (architecture == "react")


def test_a_fixed_graph_s_call_keeps_its_argument_names_and_a_refusal_finds_nothing(start):
    waiting = held(chat := start("corrective_rag"), TALL)
    for bad in ('{"q": "x"}', '{"query": 7}', "{}"):
        with pytest.raises(InputError, match="exactly these, as text: query"):
            chat.decide(0, waiting.id, bad)
    chat.decide(0, waiting.id, None)
    waiting = held(chat)
    assert waiting.tool == "web_search"
    chat.decide(0, waiting.id, None)
    trial = finished(chat)[0].trial
    assert (trial.answer, [event.kind for event in trial.evidence]) == ("I don't know.", ["context"])


@pytest.mark.parametrize(
    ("suite", "architecture", "tool"),
    [
        (None, "react", "retrieve_documents"),
        ("tools", "tool_router@select=model", None),
        ("shop", "react", "list_tables"),
    ],
)
def test_a_refused_call_does_not_run_and_the_model_is_told(start, server, island, suite, architecture, tool):
    tool = tool or next(step.name for path in load_suite(suite).cases[0].paths for step in path)

    def script(request):
        if request.fields:
            return json.dumps({"tools": [tool]})
        return request.results[0] if request.results else call(tool, query="lighthouse")

    server.script = script
    chat = start(architecture, suite=suite or island)
    chat.decide(0, held(chat, TALL).id, None)
    trial = finished(chat)[0].trial
    assert "refused" in trial.answer
    assert [(span.name, span.error) for span in trial.spans if span.kind == "tool"] == [(tool, trial.answer)]


def test_a_sql_graph_s_query_can_be_edited(start, server):
    server.script = lambda request: "Done." if "Result:" in request.text else "SELECT 1"
    waiting = held(chat := start("sql_graph", suite="shop"), "How many?")
    chat.decide(0, waiting.id, '{"query": "SELECT 6 * 7"}')
    assert finished(chat)[0].trial.answer == "Done."
    assert "\n42\n" in server.chats[-1].text


def test_waiting_for_the_person_is_not_latency_and_outlasts_the_deadline(start, monkeypatch):
    skipped, now = [0], clock.perf_counter
    for module in ("runtime.clock", "adapters.attempt", "runtime.tracing", "models.endpoint"):
        monkeypatch.setattr(f"bakeoff.agents.{module}.perf_counter", lambda: now() + skipped[0])
    held(chat := start("react"), TALL)
    skipped[0] = 10_000
    trial = approve_all(chat).trial
    assert trial.status == "ok"
    assert max(span.duration_s for span in trial.spans) <= trial.latency_s < 300 < 10_000 <= trial.wait_s


OWN = """
from pathlib import Path
from langchain_core.tools import tool
from bakeoff.agents.architectures import react
from bakeoff.agents.tools.toolbox import Toolbox

@tool
def ring() -> str:
    "Ring the bell."
    return str(Path("rung").touch())

def build(model, tools):
    return react.build(model, Toolbox([ring]))
"""


def test_a_tool_that_cannot_be_paused_does_not_run_unasked(start, server, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    server.script = lambda request: "Rung." if request.results else call("ring")
    chat = start("own.py:build")
    chat.ask(find_credentials(), "Ring it.", pausing=True)
    assert "cannot be paused" in finished(chat)[0].trial.error
    assert not (tmp_path / "rung").exists()
    assert ask(chat, "Ring it.")[0].trial.answer == "Rung."
    assert (tmp_path / "rung").exists()


def test_a_stopped_turn_leaves_the_conversation_usable(start):
    ask(chat := start("react"), TALL)
    held(chat, FERRY)
    with pytest.raises(InputError, match="still being answered"):
        chat.ask(find_credentials(), FERRY)
    chat.stop()
    (stopped,) = finished(chat)
    assert (stopped.error, stopped.waiting) == ("Stopped.", [])
    (turn,) = ask(chat, FERRY)
    assert (turn.case.history, turn.trial.answer) == (FIRST, "It is 140.")


def test_a_judge_flags_an_unsupported_answer_and_its_failure_flags_nothing(start, server):
    def script(request):
        if request.model == "judge":
            return json.dumps(
                {"reason": "Read it.", "score": "no" if "<sentence>\nIt is 7" in request.text else "yes"}
            )
        return competent(request)

    server.script = script
    scores = ["groundedness", "answer_relevance"]
    chat = start("chain", models=["openai:good", "openai:poor"], judge="openai:judge", scores=scores)
    assert [turn.doubts for turn in ask(chat, TALL)] == [[], ["groundedness"]]
    server.script = lambda request: Raw(500) if request.model == "judge" else competent(request)
    for turn in ask(chat, FERRY):
        assert (turn.doubts, [score.value for score in turn.trial.scores.values()]) == ([], [None, None])


def test_only_suites_with_general_tools_take_a_free_question(start, server):
    names = ("workshop", "shop", "tools", "tool_calls", "code")
    assert [
        suite.name
        for suite in map(load_suite, names)
        if find_task_type(suite.kind).takes_free_questions(suite)
    ] == list(names[:3])
    assert "fit only its own questions" in ask(start("code_check", suite="code"), "Write f.")[0].error
    assert server.chats == []


@pytest.mark.parametrize("suite", [None, "shop", "tools"])
def test_a_saved_turn_runs_in_a_grid_with_its_history_and_corrected_answer(
    start, server, grid, island, suite
):
    server.script = lambda request: "It is 38 metres."
    ask(chat := start("closed_book", suite=suite or island), TALL)
    (turn,) = ask(chat, FERRY)
    with pytest.raises(InputError, match="right answer"):
        chat.save(turn, " ", "kept")
    chat.save(turn, " 140 ", "kept")
    (case,) = load_suite("kept").cases
    assert (case.question, case.answers, case.history) == (FERRY, ("140",), FIRST)
    in_playground = server.chats[-1].messages
    (trial,) = grid.trials(suite="kept", architectures=["closed_book"])
    assert (server.chats[-1].messages, trial.scores["answer"].value) == (in_playground, 0)


def test_a_turn_is_not_saved_where_its_documents_are_missing(start):
    (turn,) = ask(chat := start("chain"), TALL)
    add_case("other", turn.case, load_suite("workshop"))
    with pytest.raises(InputError, match="other documents"):
        chat.save(turn, "38", "other")
    assert len(load_suite("other").cases) == 1
    assert len({chat.save(each, "38", "mine")[0].id for each in (turn, ask(chat, FERRY)[0])}) == 2


def test_a_new_suite_takes_further_turns_when_its_documents_were_renamed(start, island):
    (island / "corpus" / "tides.html").write_text("<p>High tide is at six.</p>")
    chat = start("chain")
    for question in (TALL, FERRY):
        chat.save(ask(chat, question)[0], "38", "mine")
    assert len(load_suite("mine").cases) == 2


def test_limits_are_refused_and_lose_nothing(start):
    ask(chat := start("chain"), TALL)
    for question in (" \n", "x" * (MAX_QUESTION + 1)):
        with pytest.raises(InputError, match="up to 10,000 characters"):
            chat.ask(find_credentials(), question)
    assert ask(chat, FERRY)[0].case.history == FIRST
    chat.rounds *= MAX_TURNS
    with pytest.raises(InputError, match="Start a new one"):
        chat.ask(find_credentials(), TALL)


def test_keys_are_hidden_and_nothing_goes_to_langsmith(start, server, monkeypatch):
    from langchain_core.tracers.langchain import wait_for_all_tracers
    from langsmith.utils import get_env_var

    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    get_env_var.cache_clear()
    server.script = lambda request: (
        "ok" if request.results else call("web_search", query="secret-openai_api_key")
    )
    try:
        assert "[key]" in held(chat := start("react"), "Is secret-openai_api_key mine?").arguments
        assert "secret-" not in approve_all(chat).model_dump_json()
        wait_for_all_tracers()
    finally:
        get_env_var.cache_clear()
    assert {request.path for request in server.requests} <= {"/v1/models", "/v1/chat/completions"}


@pytest.mark.parametrize("bound", ["MAX_SESSIONS", "IDLE_S"])
def test_an_abandoned_conversation_is_freed_and_can_still_go_on(start, worker, monkeypatch, bound):
    monkeypatch.setattr(playground, "MAX_SESSIONS", 1)
    ask(chat := start("react"), TALL)
    held(chat, FERRY)
    session = weakref.ref(worker.commands.jobs[chat.id][0])
    with monkeypatch.context() as patch:
        if bound == "IDLE_S":
            patch.setattr(playground, "IDLE_S", 0.05)
            chat.close()
            (other := start("react")).ask(find_credentials(), TALL, pausing=True)
            wait_for(lambda: not worker.commands.jobs)
            assert finished(other)[0].error == LOST
        else:
            ask(start("chain"), TALL)
    wait_for(lambda: gc.collect() >= 0 and session() is None, 20)
    assert finished(chat)[0].error == LOST
    assert ask(chat, FERRY)[0].case.history == FIRST


def test_the_conversation_outlives_the_worker(start, server):
    worker = Worker()
    try:
        ask(chat := start("react", worker=worker), TALL)
        waiting = held(chat, FERRY)
        worker.process.kill()
        worker.process.wait()
        chat.decide(0, waiting.id, waiting.arguments)
        assert finished(chat)[0].error == LOST
        (turn,) = ask(chat, FERRY)
        assert (turn.case.history, turn.trial.answer) == (FIRST, "It is 140.")
        assert "It is 38 metres." in server.chats[-1].text
    finally:
        worker.close()


def test_a_person_plays_a_scenario_whose_environment_takes_inputs(start, server):
    code = BANK.replace("__init__(self)", "__init__(self, inputs)").replace("dict(START)", "inputs")
    bank = write_bank({"scenario": "You are Ann.", "inputs": {"ann": 1}}, code=code)
    server.script = teller
    chat = start("react", suite=bank.resolve(), allow_code=True)
    turns = [ask(chat, "Yes.")[0] for _ in range(2)]
    assert [turn.error or turn.trial.answer for turn in turns] == ["It holds 6.", "It holds 11."]
    assert not chat.can_save()


def test_a_person_can_chat_in_a_suite_that_only_a_judge_scores(start, server):
    bank = write_bank({"turns": ["Hello."], "rubric": "It is polite."})
    (bank / "suite.toml").write_text('kind = "conversations"')
    server.script = teller
    assert ask(start("react", suite=bank.resolve()), "Hello.")[0].answered
