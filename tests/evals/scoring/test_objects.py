"""References that are JSON objects."""

import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import create_model

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.suite import Case, FieldRules, Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting import trial_page
from bakeoff.evals.reporting.pictures import NO_EXTRA, picture_html, pictures_json
from bakeoff.evals.scoring.objects import Fields, SameObject
from bakeoff.evals.suites.folders import write_suite
from bakeoff.evals.suites.in_memory import suite_from_rows
from bakeoff.evals.suites.loading import load_suite
from support.island import write_files

BILL = {"vendor": "Acme", "total": 120.5, "tax": 20, "paid": True}
TEXT = json.dumps(BILL)


def scores(reference, reply, **rules):
    case = Case(id="q", question="Read it.", answers=(json.dumps(reference),))
    suite = Suite(name="s", cases=(case,), fields=FieldRules(**rules))
    trial = Trial("m", "a", "q", 1, answer=reply if isinstance(reply, str) else json.dumps(reply))
    return [asyncio.run(scorer(suite).score(case, trial)) for scorer in (SameObject, Fields)]


def values(reference, reply, **rules):
    return tuple(score.value for score in scores(reference, reply, **rules))


@pytest.mark.parametrize(
    ("reference", "reply", "expected"),
    [
        ({"payer": "Lee", "payee": "Kim"}, {"payer": "Kim", "payee": "Lee"}, (0, 0)),
        (BILL, BILL | {"paid": False}, (0, 0.75)),
        (BILL, TEXT[:-1], (0, 0)),
        ({"items": ["a1"]}, {"items": ["a1", "b2"]}, (0, 0.5)),
        ({"total": 120, "tax": 20}, {"tax": 20, "total": 120}, (1, 1)),
        (BILL, BILL | {"note": "x"}, (0, 0.8)),
        (BILL, {"vendor": "Acme"}, (0, 0.25)),
        (BILL, {}, (0, 0)),
        ({"answer": {"a": 1, "b": 2}}, {"answer": {"a": 2, "b": 1}}, (0, 0)),
        ({"a": None, "b": 1}, {"b": 1}, (0, 0.5)),
        ({"a": {"b": 1}, "c": 2}, {"a": 1, "c": 2}, (0, 1 / 3)),
        ({"a": [1], "c": 2}, {"a": {"b": 1}, "c": 2}, (0, 1 / 3)),
        (BILL, f"Here it is:\n```json\n{TEXT}\n```\nAsk {{if}} unsure.", (1, 1)),
        (BILL, f'<think>{{"vendor": "Bolt"}}</think>The form is {{"vendor": <name>}}, so {TEXT}.', (1, 1)),
        (BILL, f"{TEXT} or {json.dumps(BILL | {'tax': 21})}", (0, 0)),
        (BILL, f'{{"bill": {TEXT}', (0, 0)),
        (BILL, f'{TEXT[:-1]}, "tax": 20}}', (0, 0)),
        (BILL, '{"a":' * 5000, (0, 0)),
    ],
)
def test_an_object_is_compared_field_by_field(reference, reply, expected):
    assert values(reference, reply) == pytest.approx(expected)


def test_invalid_json_says_so():
    assert "not valid JSON" in scores(BILL, TEXT[:-1])[0].reason


@pytest.mark.parametrize(
    ("wanted", "given", "same"),
    [
        (1200.5, "$1,200.50", True),
        (14, "fourteen", True),
        ("2031-07-04", "4 July 2031", True),
        ("2031-11-15", "15-11-2031", True),
        ("17:00", "5 pm", True),
        ("90 metres", "90 m", True),
        ("Café Nord, Inc.", "cafe nord inc", True),
        ("true", True, True),
        (0.3, 0.1 + 0.2, True),
        ("2031-07-04T10:00:00Z", "2031-07-04 12:00:00+02:00", True),
        ("2031-07-04T00:00:00", "4 July 2031", True),
        ("2031-07-04T10:00:00", "2031-07-04", False),
        ("$10", "€10", False),
        ("2031-07-04", "2031", False),
        ("2031-07-04", "2031-04-07", False),
        ("007", 7, False),
        ("XL", 40, False),
        (1, True, False),
        (False, None, False),
        (None, "", False),
        (5, -5, False),
        (12345678901234567890123456789012, 12345678901234567890123456789013, False),
        ("Acme", "Acme or Bolt", False),
        ("a.b@x.example", "a-b@x.example", False),
        ("A-", "A", False),
        ("A+", "A", False),
    ],
)
def test_leaves_compare_by_value(wanted, given, same):
    assert values({"x": wanted}, {"x": given}) == (same, same)


def test_a_suite_s_rules():
    wanted = {"id": 1, "lines": [{"name": "pen", "price": 1.1}, {"name": "ink", "price": 2}]}
    reply = {"id": 2, "lines": [{"name": "ink", "price": 2}, {"name": "pen", "price": 1.2}]}
    rules = {"ignore": ["id"], "tolerance": {"lines.price": 0.1}, "unordered": ["lines"]}
    assert values(wanted, reply, **rules) == (1, 1)
    assert [values(wanted, reply, **{k: v for k, v in rules.items() if k != out})[0] for out in rules] == [
        0
    ] * 3
    assert values({"a": [1, 2]}, {"a": [2, 2]}, unordered=["a"]) == (0, 0.5)


keys = st.text("abc", min_size=1, max_size=2)
leaves = st.none() | st.booleans() | st.integers() | st.text("xyz 12-", max_size=5)
objects = st.dictionaries(
    keys,
    st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3)
    ),
    min_size=1,
)


def reordered(value, chance):
    if isinstance(value, dict):
        return {key: reordered(value[key], chance) for key in chance.sample(list(value), len(value))}
    return [reordered(each, chance) for each in value] if isinstance(value, list) else value


def changed(value, chance):
    if value and isinstance(value, dict | list):
        copy = value.copy()
        place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[place] = changed(value[place], chance)
        return copy
    if isinstance(value, int):
        return not value if isinstance(value, bool) else value + 1
    return f"{value}q"


@given(objects, objects, st.randoms())
def test_the_order_of_keys_never_changes_a_score(reference, other, chance):
    assert values(reference, reordered(reference, chance)) == (1, 1)
    assert values(reordered(reference, chance), reordered(other, chance)) == values(reference, other)


@given(objects, st.randoms())
def test_changing_a_leaf_always_does(reference, chance):
    assert max(values(reference, changed(reference, chance))) < 1


NESTED = {"Payer": "Lee | Kim", "tags": ["a"], "sum": {"net": 1.5}}
QUOTED = json.dumps(NESTED).replace('"', '""')


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.jsonl", json.dumps({"question": "Who?", "expected": NESTED})),
        ("q.jsonl", json.dumps({"question": "Who?", "answer": NESTED})),
        ("q.json", json.dumps([{"inputs": {"question": "Who?"}, "outputs": NESTED}])),
        ("q.yaml", "- question: Who?\n  expected:\n    Payer: Lee | Kim\n    tags: [a]\n    sum: {net: 1.5}"),
        ("q.csv", f'question,answer\nWho?,"{QUOTED}"'),
        ("q.csv", f'question,reference_outputs\nWho?,"{QUOTED}"'),
        ("q.csv", f'question,answer\nWho?,"{NESTED}"'),
        ("q.csv", f'question,answer\nWho?,"```json\n{QUOTED}\n```"'),
    ],
)
def test_an_object_is_read_whole_however_it_is_written(name, text):
    Path(name).write_text(text)
    (case,) = load_suite(name).cases
    assert values(json.loads(case.answers[0]), NESTED) == (1, 1)
    assert (case.metadata, case.tags) == ({}, ())


@pytest.mark.parametrize("outputs", [{"answer": "Lee", "why": "x"}, {"name": "Lee"}])
def test_an_export_that_nests_a_plain_answer_gives_that_answer(outputs):
    Path("q.jsonl").write_text(json.dumps({"inputs": {"question": "Who?"}, "outputs": outputs}))
    assert load_suite("q.jsonl").cases[0].answers == ("Lee",)


@pytest.mark.parametrize(
    ("settings", "answer"),
    [
        ("", TEXT[:-1]),
        ("[fields]\ntolerance = {totl = 1}", BILL),
        ('[fields]\nunordered = ["vendor"]', BILL),
        (f"[fields]\nignore = {json.dumps([*BILL])}", BILL),
    ],
)
def test_a_broken_reference_or_a_rule_that_cannot_work_is_refused(settings, answer):
    files = {"suite.toml": settings, "questions.jsonl": json.dumps({"question": "Who?", "answer": answer})}
    with pytest.raises(InputError):
        load_suite(write_files(Path("mine"), files))


@pytest.mark.parametrize("name", ["extraction", "triage"])
def test_a_copy_of_a_bundled_suite_is_scored_alike(name, tmp_path):
    suite = load_suite(name)
    write_suite(tmp_path, suite, suite.cases)
    copy = load_suite(tmp_path)
    assert len(suite.cases) >= 40
    assert (copy.cases, copy.fields, copy.labels) == (suite.cases, suite.fields, suite.labels)


def test_a_run_shows_which_field_a_cell_gets_wrong(grid, server, store):
    right = {case.question: json.loads(case.answers[0]) for case in load_suite("extraction").cases}

    def script(request):
        bill = next(bill for question, bill in right.items() if question in request.text)
        return json.dumps(bill | ({"due_date": "soon"} if request.model == "poor" else {}))

    server.script = script
    models = ["openai:good", "openai:poor"]
    results = grid.run(suite="extraction", architectures=["closed_book"], models=models, limit=3)
    assert results.main_scores == ("answer", "fields")
    assert results.answer_scorers == ["comparing objects field by field"]
    tiles = pictures_json(results)["Fields"]
    assert [(tile["model"], tile["row"]) for tile in tiles if tile["mean"] < 1] == [
        ("openai:poor", "due_date")
    ]
    assert NO_EXTRA in picture_html(results, "Fields")
    wrong = next(
        each for each in store.trials.each(results.experiment.id) if each.trial.model == "openai:poor"
    )
    assert "due_date is &#34;soon&#34;, not" in trial_page.scores(wrong)


@pytest.mark.parametrize("returned", [repr(BILL), f"Bill(**{BILL!r})"])
def test_an_agent_may_return_a_dict_or_a_model(grid, returned):
    Path("q.jsonl").write_text(json.dumps({"question": "Read it.", "expected": BILL}))
    Path("own.py").write_text(
        "from pydantic import create_model\n"
        "Bill = create_model('Bill', vendor=str, total=float, tax=int, paid=bool)\n"
        f"def read(question): return {returned}"
    )
    (trial,) = grid.trials(suite="q.jsonl", architectures=["own.py:read"], models=[])
    assert trial.scores["answer"].value == 1


def test_a_sheet_may_have_a_column_for_each_field():
    columns = "question,expected.payer,expected.sum.net,expected.tags,expected.due"
    Path("q.csv").write_text(f'{columns}\nWho?,Lee,1.50,"[""a""]",')
    (case,) = load_suite("q.csv").cases
    reply = {"payer": "Lee", "sum": {"net": 1.5}, "tags": ["a"], "due": None}
    assert values(json.loads(case.answers[0]), reply) == (1, 1)


@pytest.mark.parametrize("cell", ["{“payer”: “Lee”}", '"[{""a"": 1}, {""a"": 2}]"'])
def test_what_is_nearly_an_object_is_not_matched_as_words(cell):
    Path("q.csv").write_text(f"question,expected\nWho?,{cell}", "utf-8")
    with pytest.raises(InputError, match="object"):
        load_suite("q.csv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.jsonl", json.dumps({"input": "Who?", "output": NESTED, "expected": NESTED})),
        ("log.jsonl", json.dumps({"input": "Who?", "output": json.dumps(NESTED), "ground_truth": NESTED})),
        (
            "log.jsonl",
            json.dumps({"inputs": {"query": "Who?"}, "outputs": NESTED, "reference_outputs": NESTED}),
        ),
        ("log.csv", f'input,output,expected\nWho?,"{QUOTED}","{NESTED}"'),
    ],
)
def test_a_log_s_objects_are_compared_whole(bakeoff, store, name, text):
    Path(name).write_text(text)
    bakeoff("import", name, "--name", "log")
    bakeoff("rescore", "log", "--score", "answer")
    (stored,) = store.trials.each(store.named("log").id)
    assert (stored.trial.scores["answer"].value, stored.trial.scores["answer"].scorer) == (1, "fields/1")


def test_a_reference_from_python_may_be_a_model():
    bill = create_model("Bill", vendor=str, total=float)(vendor="Acme", total=1.5)
    (case,) = suite_from_rows([{"question": "Who?", "expected": bill}], {}).cases
    assert json.loads(case.answers[0]) == bill.model_dump()
