"""Every branch of every RAG graph, through the real graph, client and tools."""

import json

import pytest

from bakeoff.agents.adapters.diagram import to_dot, unconnected
from bakeoff.agents.architectures import ARCHITECTURES
from support.island import competent
from support.server import Raw, Reply, call

R, G, W, A = "retrieve_documents", "grade_documents", "web_search", "generate_answer"
CHECKS = ("check_grounding", "check_answer")


def overriding(**replies):
    """Competent, except for prompts that contain one of these words."""
    return lambda request: (
        next((reply for word, reply in replies.items() if word in request.text), None) or competent(request)
    )


@pytest.mark.parametrize(
    ("architecture", "index_path", "web_path"),
    [
        ("react", (R, G, A), (R, G, W, A)),
        ("corrective_rag", (R, G, A), (R, G, W, A)),
        ("self_rag", (R, G, A, *CHECKS), (R, G, W, A, *CHECKS)),
        ("adaptive_rag", ("route_question", R, G, A, *CHECKS), ("route_question", W, A, *CHECKS)),
        (
            "sub_questions",
            ("split_question", R, G, A, "combine_answers"),
            ("split_question", R, G, W, A, "combine_answers"),
        ),
    ],
)
def test_a_competent_model_takes_each_route_and_scores_one(grid, architecture, index_path, web_path):
    trials = grid.trials(architectures=[architecture])
    assert [trial.trajectory for trial in trials] == [index_path] * 3 + [web_path]
    assert {
        trial.scores[name].value for trial in trials for name in ("answer", "trajectory", "procedure")
    } == {1}


@pytest.mark.parametrize(
    ("architecture", "path", "scores"), [("chain", (R, A), [1, 1, 1, 0]), ("closed_book", (A,), [0] * 4)]
)
def test_the_baselines_lose_where_they_miss_the_source(grid, architecture, path, scores):
    trials = grid.trials(architectures=[architecture])
    assert {(trial.trajectory, trial.model_calls) for trial in trials} == {(path, 1)}
    assert [trial.scores["trajectory"].value for trial in trials] == scores
    assert [trial.scores["answer"].value for trial in trials] == scores
    assert not any("procedure" in trial.scores for trial in trials)


def test_an_agent_that_skips_grading_loses_only_the_procedure(grid, server):
    server.script = lambda request: "It is 38 metres." if request.results else competent(request)
    (trial,) = grid.trials(architectures=["react@k=2"], limit=1)
    assert (trial.scores["trajectory"].value, trial.scores["procedure"].value) == (1, 0)


def test_a_failed_trial_loses_the_procedure_only_if_it_could_have_graded(grid, server):
    server.script = lambda request: ""
    chain, react = grid.trials(architectures=["chain", "react"], limit=1)
    assert "procedure" not in chain.scores
    assert react.scores["procedure"].value == 0


def test_paths_of_ones_own_have_no_procedure(grid):
    (trial,) = grid.trials(limit=1, trajectory={"accepted": {"index": [[R, A]], "web": [[W, A]]}})
    assert trial.scores["trajectory"].value == 0
    assert "procedure" not in trial.scores


@pytest.mark.parametrize("architecture", ["react", "corrective_rag"])
def test_a_grader_that_always_says_no_loses_on_index_questions(grid, server, architecture):
    server.script = lambda request: "no" if request.fields else competent(request)
    trials = grid.trials(architectures=[architecture])
    assert [trial.scores["trajectory"].value for trial in trials] == [0, 0, 0, 1]
    assert (trials[0].scores["grader_recall"].value, trials[0].cause) == (0, "the grader dropped the source")


def test_a_grader_that_always_says_yes_is_seen(grid, server):
    server.script = lambda request: "yes" if request.fields else competent(request)
    trials = grid.trials()
    assert [trial.scores["trajectory"].value for trial in trials] == [1, 1, 1, 0]
    assert [trial.scores["grader_accuracy"].value for trial in trials] == pytest.approx([1 / 3] * 3 + [0])
    assert {trial.scores["grader_specificity"].value for trial in trials} == {0}
    assert trials[3].cause == "wrong route"


@pytest.mark.parametrize("provider", ["openai", "fireworks", "ollama"])
def test_the_grader_is_asked_for_a_plain_word(grid, server, provider):
    grid.trials(models=[f"{provider}:good"], limit=1)
    assert [request.schema for request in server.chats] == [None] * 4


@pytest.mark.parametrize("ending", ['Reply in JSON: {"score": "yes"} or {"score": "no"}.', "Is it relevant?"])
def test_a_grade_prompt_that_asks_for_no_plain_word_is_held_to_json(grid, server, ending):
    (trial,) = grid.trials(limit=1, prompts={"grade": f"$document\n\nQuestion: $question\n\n{ending}"})
    assert list(server.chats[0].schema["properties"]) == ["score"]
    assert trial.scores["grader_accuracy"].value == 1


def test_the_stricter_web_rule_reaches_both_architectures(grid, server):
    trials = grid.trials(architectures=["corrective_rag", "react"], web_rule="any_irrelevant")
    assert all(W in trial.trajectory for trial in trials[:4])
    assert all("If any document is irrelevant" in request.text for request in server.chats if request.tools)


def test_documents_are_graded_at_the_same_time(grid, server):
    server.delay = 0.15
    grid.trials(limit=1)
    assert server.most_in_flight == 3


@pytest.mark.parametrize("provider", ["openai", "fireworks", "ollama"])
@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (call("look_up", query="x"), "no such tool"),
        (call(R, search="x"), "query: Field required"),
        (Reply(calls=[(R, '{"query": "cut of')]), "malformed"),
        (call(G), "Call retrieve_documents first"),
        (call(W, query=" "), "query is empty"),
    ],
)
def test_react_is_told_of_a_mistake_and_can_correct_it(grid, server, provider, mistake, told):
    def script(request):
        if request.tools and not request.results:
            return mistake
        if request.tools:
            assert told in request.results[0]
            request.body["messages"] = [m for m in request.messages if told not in str(m.get("content"))]
        return competent(request)

    server.script = script
    (trial,) = grid.trials(architectures=["react"], models=[f"{provider}:good"], limit=1)
    assert (trial.status, trial.trajectory, trial.failed_calls) == ("ok", (R, G, A), 1)


def test_a_failed_call_does_not_count_as_its_step(grid, server):
    turns = iter([call(G), call(R, query="island"), "It is 140."])
    server.script = lambda request: next(turns)
    (trial,) = grid.trials(architectures=["react"], limit=1)
    assert (trial.trajectory, trial.scores["procedure"].value, trial.cause) == ((R, A), 0, "bad tool call")


def test_a_looping_agent_is_stopped_at_its_budget_and_scores_zero(grid, server):
    server.script = lambda request: call(R, query="island")
    (trial,) = grid.trials(architectures=["react"], limit=1, max_calls=5)
    assert (trial.status, trial.model_calls, len(server.chats), trial.repeats) == ("limit", 5, 5, 4)
    assert (trial.scores["answer"].value, trial.scores["trajectory"].value) == (0, 0)
    assert "Nothing new" in server.chats[-1].results[-1]


@pytest.mark.parametrize("architecture", ["react", "corrective_rag"])
def test_the_deadline_scores_zero(grid, server, architecture):
    server.delay = 0.2
    (trial,) = grid.trials(architectures=[architecture], limit=1, deadline_s=0.1)
    assert (trial.status, trial.scores["answer"].value) == ("timeout", 0)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ('<tool_call>[{"name": "retrieve_documents"}]</tool_call>', "tool call as plain text"),
        (
            '{"name": "web_search", "parameters": {"query": "140 38 metres Ilsa Varn"}}',
            "tool call as plain text",
        ),
        ('retrieve_documents(query="ferry")', "tool call as plain text"),
        ("", "no answer"),
        ("<think>It is 140, or", "no answer"),
    ],
)
def test_what_is_not_an_answer(grid, server, reply, error):
    server.script = lambda request: Reply(reply)
    (trial,) = grid.trials(architectures=["react"], limit=1)
    assert (trial.status, trial.scores["answer"].value) == ("agent_error", 0)
    assert error in trial.error


@pytest.mark.parametrize("architecture", ["self_rag", "adaptive_rag"])
def test_an_unsupported_answer_is_rewritten_until_the_retries_run_out(grid, server, architecture):
    server.script = overriding(support="no")
    trial = grid.trials(architectures=[architecture])[0]
    assert trial.trajectory[-6:] == (A, "check_grounding") * 3
    assert (trial.status, trial.answer, trial.repeats) == ("ok", "It is 38 metres.", 2)


@pytest.mark.parametrize(("budget", "rounds"), [(30, 3), (12, 2), (8, 1), (4, 1)])
def test_an_unhelpful_answer_starts_over_while_the_budget_lasts(grid, server, budget, rounds):
    server.script = overriding(address="no", Rewrite="island lighthouse height")
    trial = grid.trials(architectures=["self_rag"], max_calls=budget)[0]
    assert (trial.status, trial.trajectory.count(R), trial.trajectory.count("rewrite_query")) == (
        "ok",
        rounds,
        rounds - 1,
    )
    queries = [event.query for event in trial.evidence if event.kind == "retrieved"]
    assert queries[1:] == ["island lighthouse height"] * (rounds - 1)


@pytest.mark.parametrize(
    ("reply", "accuracy", "unreadable"), [('{"choice": "web"}', [0, 0, 0, 1], 0), ("hmm", [0] * 4, 1)]
)
def test_a_poor_router_is_measured(grid, server, reply, accuracy, unreadable):
    server.script = overriding(Where=reply)
    trials = grid.trials(architectures=["adaptive_rag"])
    assert [trial.scores["router_accuracy"].value for trial in trials] == accuracy
    assert {(trial.unreadable, trial.trajectory[1]) for trial in trials} == {
        (unreadable, R if unreadable else W)
    }


@pytest.mark.parametrize(("budget", "parts"), [(20, 2), (6, 1)])
def test_sub_questions_answers_its_parts_together_within_the_budget(grid, server, budget, parts):
    server.script = overriding(
        Split=json.dumps({"questions": ["The island ferry?", "From the island to Lima?"]})
    )
    server.delay = 0.1
    (trial,) = grid.trials(architectures=["sub_questions"], limit=1, max_calls=budget)
    assert (trial.status, server.most_in_flight, W in trial.trajectory) == ("ok", 3 * parts, parts == 2)
    assert ("It is 140." in server.chats[-1].text, "It is Peru." in server.chats[-1].text) == (
        True,
        parts == 2,
    )


def test_an_unreadable_split_leaves_the_question_whole(grid, server):
    server.script = overriding(Split="no idea")
    assert [trial.scores["answer"].value for trial in grid.trials(architectures=["sub_questions"])] == [1] * 4


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_architecture_can_be_drawn_and_explains_itself(name):
    assert '"__start__" ->' in to_dot(unconnected(ARCHITECTURES[name]))
    assert len(ARCHITECTURES[name].module.__doc__) > 80


@pytest.mark.parametrize(("architecture", "warned"), [("corrective_rag", True), ("chain", False)])
def test_a_resumed_run_says_if_a_prompt_that_it_uses_has_changed(grid, server, store, architecture, warned):
    server.script = lambda request: Raw(500) if "Lima" in request.text else competent(request)
    began = grid.run(architectures=[architecture]).experiment
    earlier = began.provenance.prompts | {"grade": "earlier"}
    store.update(began.id, provenance=began.provenance.changed(prompts=earlier))
    resumed = grid.work(began, retry_errors=True).experiment
    assert ("prompt changed part-way through (grade)" in str(resumed.provenance)) == warned
