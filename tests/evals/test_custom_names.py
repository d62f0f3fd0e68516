"""The names of a user's scorer, and of its parameters."""

from support.in_memory import in_memory

ONE = {"architectures": ["chain"], "limit": 1}


def test_a_parameter_with_a_default_is_given_its_value(grid):
    with in_memory(given=lambda history=None: history == []):
        assert grid.trials(scores=["python:given"], **ONE)[0].scores["given"].value == 1


def test_a_function_stands_in_for_a_built_in_score_of_its_name(grid):
    with in_memory(recall=lambda answer: 0.25):
        assert grid.trials(scores=["python:recall"], **ONE)[0].scores["recall"].value == 0.25
