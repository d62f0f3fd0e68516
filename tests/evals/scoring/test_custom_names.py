"""The names of a user's scorer, and of its parameters."""

from support.in_memory import in_memory

ONE = {"architectures": ["chain"], "limit": 1}


def test_a_parameter_with_a_default_keeps_it(grid):
    with in_memory(given=lambda history, calls=3: (history, calls) == ([], 3)):
        assert grid.trials(scores=["python:given"], **ONE)[0].scores["given"].value == 1


def test_a_function_stands_in_for_a_built_in_score_of_its_name(grid):
    with in_memory(recall=lambda answer: 0.25):
        assert grid.trials(scores=["python:recall"], **ONE)[0].scores["recall"].value == 0.25
