"""A message is worded for a page by its type, and a user's text never is."""

import pickle

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.questions.reading import read_questions
from bakeoff.evals.records.plan import make_plan, read_plan
from bakeoff.evals.reporting.page_words import for_page
from bakeoff.evals.suites.loading import load_suite


def raised(work, *arguments, **named):
    with pytest.raises(InputError) as caught:
        work(*arguments, **named)
    return caught.value


@pytest.mark.parametrize(
    "text",
    [
        "ValueError: unknown flag --set. Pass max_tokens, or --judge.",
        "KeyError: 'max_tokens'",
        "retries: Input should be small. See `bakeoff list`.",
    ],
)
def test_a_users_text_is_shown_as_it_is(text):
    assert (for_page(text), for_page(InputError(text))) == (text, text)


def test_a_flag_is_left_out_of_our_advice_but_not_out_of_what_it_quotes(tmp_path):
    (file := tmp_path / "q.csv").write_text("question,choices,answer\nWhich?,a | b,use --set max_tokens\n")
    error = raised(read_questions, file, {})
    assert "--column" in str(error)
    assert "--column" not in for_page(error)
    assert "'use --set max_tokens'" in for_page(error)
    assert for_page(pickle.loads(pickle.dumps(str(error)))) == for_page(error)


def test_a_setting_has_its_label_unless_it_is_in_a_file(tmp_path):
    grid = {"suite": "workshop", "models": ["openai:good"], "architectures": ["chain"]}
    (file := tmp_path / "run.toml").write_text("max_calls = 0")
    assert "“Model calls a trial” must be at least 1" in for_page(raised(make_plan, **grid, max_calls=0))
    assert "max_calls" in for_page(raised(read_plan, file, tmp_path, **grid))


def test_a_suites_warning_has_no_flag_on_a_page(tmp_path):
    (file := tmp_path / "q.csv").write_text("question,answer\nWhich?,a; b\nWho?,c; d\n")
    (warning,) = load_suite(file).warnings
    assert "--column" in warning
    assert "--column" not in for_page(warning)
