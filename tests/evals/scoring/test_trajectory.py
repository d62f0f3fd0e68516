import json

import pytest
from agentevals.trajectory.match import create_trajectory_match_evaluator
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.evals.records.suite import Case, Step, TrajectoryRule
from bakeoff.evals.scoring.trajectory import count_repeats, score_trajectory
from bakeoff.evals.tasks.rag.paths import PROCEDURE, RULE

LETTERS = {
    "r": "retrieve_documents",
    "g": "grade_documents",
    "w": "web_search",
    "a": "generate_answer",
    "n": "route_question",
}
calls = st.lists(
    st.builds(Step, name=st.sampled_from("abc"), arguments=st.just({"x": 1}) | st.just({"x": 2})),
    min_size=1,
    max_size=5,
)


def score(taken, expected, **rule):
    steps = [Step.model_validate(step) for step in taken]
    return score_trajectory(
        steps, Case(id="", question="", paths=[list(expected)]), TrajectoryRule(**rule)
    ).value


@pytest.mark.parametrize(
    ("path", "index", "web", "unrouted"),
    [
        ("rga", 1, 0, 1),
        ("rgwa", 0, 1, 1),
        ("wa", 0, 1, 1),
        ("nrrngga", 1, 0, 1),
        ("ra", 0, 0, 0),
        ("rgrga", 0, 0, 0),
        ("a", 0, 0, 0),
    ],
)
def test_the_expectation_belongs_to_the_question(path, index, web, unrouted):
    steps = [Step(name=LETTERS[letter]) for letter in path]
    scores = [
        score_trajectory(steps, Case(id="", question="", route=route), PROCEDURE).value
        for route in ("index", "web", None)
    ]
    assert scores == [index, web, unrouted]


@pytest.mark.parametrize(
    ("path", "index", "web"),
    [
        ("ra", 1, 0),
        ("rga", 1, 0),
        ("rwa", 0, 1),
        ("rgwa", 0, 1),
        ("wa", 0, 1),
        ("wra", 0, 0),
        ("rgra", 0, 0),
        ("a", 0, 0),
    ],
)
def test_by_default_any_direct_path_to_the_right_source_is_accepted(path, index, web):
    steps = [Step(name=LETTERS[letter]) for letter in path]
    cases = [Case(id="", question="", route=route) for route in ("index", "web")]
    assert [score_trajectory(steps, case, RULE).value for case in cases] == [index, web]


def test_repeats_are_counted_across_neutral_steps():
    assert count_repeats([LETTERS[letter] for letter in "rrnrga"], RULE) == 2


@pytest.mark.parametrize(
    ("taken", "credits"),
    [
        ("abc", [1, 1, 1, 1, 1]),
        ("axbc", [3 / 4, 1, 3 / 4, 3 / 4, 1]),
        ("cba", [1 / 3, 1 / 3, 1, 1, 1]),
        ("ab", [2 / 3, 2 / 3, 2 / 3, 1, 2 / 3]),
    ],
)
def test_modes_and_partial_credit(taken, credits):
    modes = ["exact", "in_order", "any_order", "subset", "superset"]
    assert [score(taken, "abc", mode=mode, partial_credit=True) for mode in modes] == pytest.approx(credits)
    assert [score(taken, "abc", mode=mode) for mode in modes] == [credit == 1 for credit in credits]


def test_a_forbidden_step_gets_no_credit_even_if_neutral():
    assert score("axb", "ab", mode="superset", partial_credit=True, forbidden=["x"], neutral=["x"]) == 0


def test_expected_arguments_must_be_among_those_sent():
    sent = [{"name": "a", "arguments": {"x": 1, "y": 2}}, {"name": "a", "arguments": {"x": 3}}]
    assert score(sent, [{"name": "a", "arguments": {"x": 1}}]) == 1
    assert score(sent, [{"name": "a", "arguments": {"x": 2}}]) == 0
    assert score(sent, [{"name": "a", "arguments": {"x": 2}}], check_arguments=False) == 1
    assert (
        score(sent, ["a", {"name": "a", "arguments": {"x": 1}}], mode="any_order", collapse_repeats=False)
        == 1
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("exact", "strict"), ("any_order", "unordered"), ("subset", "subset"), ("superset", "superset")],
)
@given(taken=calls, other=calls, arguments=st.booleans(), data=st.data())
def test_the_shared_modes_agree_with_agentevals(ours, theirs, taken, other, arguments, data):
    expected = data.draw(st.just(other) | st.permutations(taken) | st.just(taken + other))

    def messages(steps):
        made = [{"function": {"name": step.name, "arguments": json.dumps(step.arguments)}} for step in steps]
        return [{"role": "assistant", "content": "", "tool_calls": [each]} for each in made]

    evaluate = create_trajectory_match_evaluator(
        trajectory_match_mode=theirs, tool_args_match_mode="exact" if arguments else "ignore"
    )
    verdict = evaluate(outputs=messages(taken), reference_outputs=messages(expected))["score"]
    assert score(taken, expected, mode=ours, collapse_repeats=False, check_arguments=arguments) == verdict
