"""Questions in the shapes of public data sets and of other tools. The rows themselves are invented."""

import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats import tables, yaml_rows
from bakeoff.evals.datasets.questions.reading import read_questions
from bakeoff.evals.suites import saved
from bakeoff.evals.suites.loading import load_suite


@pytest.fixture
def file(tmp_path):
    def file(content, name=None):
        path = tmp_path / (name or ("q.csv" if isinstance(content, str) else "q.jsonl"))
        if not isinstance(content, str):
            content = "\n".join(map(json.dumps, content if isinstance(content, list) else [content]))
        path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())
        return path

    return file


@pytest.fixture
def read(file):
    return lambda content, name=None, **columns: read_questions(file(content, name), columns)


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("48 / 2 = <<48/2=24>>24\n48 + 24 = 72\n#### 72", "72"),
        ("A loss | a gain; so #### -1,200", "-1,200"),
        (r"Halve it: $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ("#### Steps\nTurn it off.", "#### Steps\nTurn it off."),
        (["So #### 72"], "So #### 72"),
    ],
)
def test_a_worked_solution_gives_its_final_answer(read, answer, reference):
    found = read({"question": "How many?", "answer": answer})
    assert found.cases[0].answers == (reference,)
    assert found.warnings == ()


def test_a_suite_saved_with_the_whole_working_keeps_it_and_says_so(read):
    found = read('id,question,answer,route,sources,tags,history,trajectory\n1,Sum?,"1 + 1\n#### 2",,,,,\n')
    assert found.cases[0].answers == ("1 + 1\n#### 2",)
    assert "the whole working is the reference" in found.warnings[0]


OPTIONS = ["Venus", "Mars", "Mercury"]
LABELLED = [{"label": label, "text": text} for label, text in zip("ABC", OPTIONS, strict=True)]
CHOICES = {
    "mmlu": {"question": "Which?", "subject": "sky", "choices": OPTIONS, "answer": 2},
    "mmlu-pro": {"question": "Which?", "options": OPTIONS, "answer": "C", "answer_index": 2},
    "arc": {"question": "Which?", "choices": {"text": OPTIONS, "label": [*"ABC"]}, "answerKey": "C"},
    "arc-numbers": {"question": "Which?", "choices": {"text": OPTIONS, "label": [*"123"]}, "answerKey": "3"},
    "arc-nested": {"question": {"stem": "Which?", "choices": LABELLED}, "answerKey": "C"},
    "inspect": {"input": "Which?", "choices": OPTIONS, "target": "C"},
    "hellaswag": {"ctx": "Which?", "endings": OPTIONS, "label": "2"},
    "medqa": {"question": "Which?", "options": dict(zip("ABC", OPTIONS, strict=True)), "answer": "Mercury"},
    "aqua": {"question": "Which?", "options": ["A)Venus", "B)Mars", "C)Mercury"], "correct": "C"},
    "shown": {"question": "Which?\nA. Venus\nB. Mars\nC. Mercury", "choices": OPTIONS, "answer": "(c)"},
    "from-one": {"question": "Which?", "choices": OPTIONS, "answer": 3},
    "letters": "question,A,B,C,D,answer\nWhich?,Venus,Mars,Mercury,,C",
    "numbered": "question,Option 1,Option 2,Option 3,answer\nWhich?,Venus,Mars,Mercury,3",
    "short": "q,a,b,c,answer\nWhich?,Venus,Mars,Mercury,c",
    "bars": "question,choices,answer\nWhich?,Venus | Mars | Mercury,C. Mercury",
    "pandas": "question,choices,answer\nWhich?,\"['Venus', 'Mars', 'Mercury']\",2",
    "numpy": "question,choices,answer\nWhich?,['Venus' 'Mars' 'Mercury'],2",
}


@pytest.mark.parametrize("shape", CHOICES)
def test_options_join_the_question_and_the_letter_is_the_reference(read, shape):
    (case,) = read(CHOICES[shape]).cases
    assert case.question == "Which?\nA. Venus\nB. Mars\nC. Mercury"
    assert case.answers == ("C",)


def numbered(*answers, options=OPTIONS):
    return [{"question": f"Q{n}?", "choices": options, "answer": each} for n, each in enumerate(answers)]


@pytest.mark.parametrize(
    ("rows", "letters", "doubt"),
    [
        (numbered(0, 1), "AB", ""),
        (numbered(1, 3), "AC", ""),
        (numbered(1, 2), "BC", "positions counted from 1"),
        (numbered(0, options=[5, 0]), "A", "the options' own text"),
        (numbered(40, options=[5, 40]), "B", ""),
    ],
)
def test_numbers_are_read_one_way_for_the_whole_file(read, rows, letters, doubt):
    found = read(rows)
    assert "".join(case.answers[0] for case in found.cases) == letters
    assert [doubt in warning for warning in found.warnings] == ([True] if doubt else [])


@pytest.mark.parametrize("rows", [numbered(0, 1, 3), numbered("A", "B", "Pluto")])
def test_an_answer_that_is_no_option_is_refused(read, rows):
    with pytest.raises(InputError, match="names none of its options"):
        read(rows)
    assert read(rows, choices="").cases[0].question == "Q0?"


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.text("xyz |;,'[", min_size=1).map("o{}o".format), min_size=2, unique=True, max_size=26),
    st.data(),
)
def test_the_letter_is_that_of_the_right_option(read, options, data):
    place = data.draw(st.integers(0, len(options) - 1))
    (case,) = read(numbered(data.draw(st.sampled_from([place, options[place]])), options=options)).cases
    assert f"{case.answers[0]}. {' '.join(options[place].split())}" in case.question.splitlines()


@pytest.mark.parametrize(
    ("answer", "answers", "separator", "meant"),
    [
        ("Nothing; It passes", ("Nothing; It passes",), ";", ("Nothing", "It passes")),
        ("float | None", ("float", "None"), "", ("float | None",)),
        ("P(A | B)", ("P(A", "B)"), "", ("P(A | B)",)),
        ("ls | wc -l", ("ls", "wc -l"), "", ("ls | wc -l",)),
    ],
)
def test_a_doubtful_separator_is_named_with_how_to_change_it(read, answer, answers, separator, meant):
    content = f"Question,Correct Answers\nWhat?,{answer}\n"
    assert read(content).cases[0].answers == answers
    assert f"separator={separator}" in read(content).warnings[0]
    assert read(content, separator=separator).cases[0].answers == meant
    assert read(content, separator=separator).warnings == ()


@pytest.mark.parametrize("name", ["workshop", "shop", "tools", "tool_calls", "code"])
def test_the_bundled_suites_raise_no_doubt(name):
    assert load_suite(name).warnings == ()


TURNS = [("user", "Hi"), ("assistant", "Hello"), ("user", "Where?")]
MESSAGES = [{"role": role, "content": said} for role, said in TURNS]
TYPES = {"user": "human", "assistant": "ai"}


@pytest.mark.parametrize(
    "row",
    [
        {"input": MESSAGES, "ideal": "Paris"},
        {
            "input": [{"role": r, "content": [{"type": "text", "text": s}]} for r, s in TURNS],
            "target": "Paris",
        },
        {"inputs": {"messages": TURNS}, "outputs": {"messages": [{"role": "assistant", "content": "Paris"}]}},
        {"input": [{"type": TYPES[r], "data": {"content": s}} for r, s in TURNS], "output": "Paris"},
        {"messages": [*MESSAGES, {"role": "assistant", "content": "Paris"}]},
        {"conversations": [{"from": TYPES[r], "value": s} for r, s in [*TURNS, ("assistant", "Paris")]]},
    ],
)
def test_messages_become_history_and_question(read, row):
    (case,) = read(row).cases
    assert case.history == tuple(TURNS[:2])
    assert case.question == "Where?"
    assert case.answers == ("Paris",)


def test_a_system_message_is_not_lost(read):
    found = read({"input": [{"role": "system", "content": "Be brief."}, MESSAGES[-1]], "ideal": "Paris"})
    assert found.cases[0].history == (("user", "Be brief."),)
    assert "System messages are sent as the user's" in found.warnings[0]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"role": "assistant", "content": "Rome"}, "Put the user's last"),
        ({"role": "user", "content": [{"type": "audio", "audio": "a.wav"}]}, "only text"),
    ],
)
def test_messages_that_cannot_be_asked_are_refused(read, last, message):
    with pytest.raises(InputError, match=f"row 1.*{message}"):
        read({"input": [*MESSAGES, last], "ideal": "Paris"})


PASSAGE = "The light is 38 m tall."
QAS = [
    {"id": "a", "question": "How tall?", "answers": [{"text": "38 m", "answer_start": 13}] * 2},
    {"id": "b", "question": "How old?", "answers": [], "is_impossible": True},
]
SQUAD = {"version": "2", "data": [{"title": "Light", "paragraphs": [{"context": PASSAGE, "qas": QAS}]}]}
FLAT = [
    {
        "id": "a",
        "context": PASSAGE,
        "question": "How tall?",
        "answers": {"text": ["38 m"], "answer_start": [13]},
    },
    {"id": "b", "context": PASSAGE, "question": "How old?", "answers": {"text": [], "answer_start": []}},
]


@pytest.mark.parametrize(
    "content", [SQUAD, FLAT, [{"header": {"split": "dev"}}, {"context": PASSAGE, "qas": QAS}]]
)
def test_squad_brings_its_passages_as_documents(file, bakeoff, content):
    path = file(content, "dev.json.gz")
    assert bakeoff("suite", "create", "mine", "--questions", path).returncode == 0
    for suite in (load_suite(path), load_suite("mine")):
        known, unknown = suite.cases
        assert known.answers == ("38 m",)
        assert suite.corpus == {known.sources[0]: PASSAGE}
        assert unknown.unanswerable
        assert suite.warnings == ()


def test_a_passage_that_the_agents_would_not_see_is_pointed_out(read):
    row = {"question": "Is it tall?", "answer": True, "passage": PASSAGE}
    assert "--column passage=passage" in read(row).warnings[0]
    assert list(read(row, passage="passage").passages.values()) == [PASSAGE]


@pytest.mark.parametrize(("name", "prose"), [("double", "text"), ("check", "prompt")])
def test_mbpp_is_a_code_suite_whose_later_asserts_are_hidden(file, grid, server, name, prose):
    tests = [f"assert {name}(2) == 4", f"assert math.isclose({name}(5), 10)"]
    solution = f"import math\r\ndef {name}(n):\r\n\treturn n + n"
    path = file({"task_id": 11, prose: "Double it.", "code": solution, "test_list": tests}, "mbpp.jsonl.gz")
    (case,) = load_suite(path).cases
    assert case.question == f"Double it.\nYour code should pass this test:\n\nimport math\n{tests[0]}"
    for body, score in (("2 * n", 1), ("n * n", 0)):
        server.script = lambda chat, body=body: f"```python\ndef {name}(n):\n    return {body}\n```"
        (trial,) = grid.trials(suite=str(path), architectures=["closed_book"], allow_code=True)
        assert trial.scores["answer"].value == score


def test_suite_create_saves_a_code_file_as_it_is(file, bakeoff):
    path = file({"task_id": 1, "text": "Double it.", "test_list": ["assert double(2) == 4"]}, "mbpp.jsonl")
    assert bakeoff("suite", "create", "sums", "--questions", path).returncode == 0
    assert load_suite("sums").cases == load_suite(path).cases
    refused = bakeoff("suite", "create", "more", "--questions", path, "--documents", path)
    assert "is a code suite" in refused.stderr


def test_suite_create_saves_no_file_without_the_settings_beside_it(file, bakeoff):
    path = file({"task_id": 1, "text": "Double it.", "test_list": ["assert double(2) == 4"]}, "mbpp.jsonl")
    (path.parent / "suite.toml").write_text("[code]\nseconds = 9")
    assert "depends on files beside it" in bakeoff("suite", "create", "sums", "--questions", path).stderr


def test_an_instruction_is_asked_with_its_input(read):
    rows = "instruction,input,output\nTranslate.,cat,chat\nName a fish.,,cod"
    assert [case.question for case in read(rows, "alpaca.csv").cases] == ["Translate.\n\ncat", "Name a fish."]


PROMPTFOO = """
prompts: ["Answer: {{question}}"]
providers: [{id: "openai:x"}]
tests:
  - vars: {question: "Code?"}
    assert: [&equal {type: equals, value: 007}]
  - vars: {question: Open?}
    assert:
      - {<<: *equal, value: no}
"""


@pytest.mark.parametrize("content", [PROMPTFOO, PROMPTFOO.partition("tests:")[2]])
def test_promptfoo_yaml_is_read_as_typed(read, content):
    cases = read(content, "promptfooconfig.yaml").cases
    assert [(case.question, case.answers) for case in cases] == [("Code?", ("007",)), ("Open?", ("no",))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prompts: [a]\ntests: file://cases.csv", "the tests are in cases.csv"),
        ("- question: a\n  answer: b: c", "line 2: not valid YAML"),
        ("- question: a\n  question: b", "comes twice"),
        ("[" * 100_000, "nesting depth"),
        ("- &loop {question: *loop}", "limit of 1,000 values"),
    ],
    ids=lambda value: value[:20],
)
def test_doubtful_yaml_is_refused_with_the_cause(read, monkeypatch, content, message):
    monkeypatch.setattr(yaml_rows, "MAX_VALUES", 1000)
    with pytest.raises(InputError, match=message):
        read(content, "q.yml")


def test_a_compressed_file_is_refused_if_cut_short_or_too_big(file, monkeypatch):
    path = file("question\n" + "Why?\n" * 1000, "q.csv.gz")
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_questions(path)
    path.write_bytes(path.read_bytes()[:15])
    with pytest.raises(InputError, match="cut short"):
        read_questions(path)


WIDE = {f"file{number}": {"size": number} for number in range(600)}


@pytest.mark.parametrize("reader", [load_suite, read_questions])
def test_bfcl_multi_turn_is_refused_for_its_turns(file, reader):
    turns = [[MESSAGES[0]], [MESSAGES[2]]]
    with pytest.raises(InputError, match="multi-turn"):
        reader(file({"id": "m", "question": turns, "initial_config": WIDE, "involved_classes": ["Files"]}))


def test_a_wide_object_beside_the_question_is_no_obstacle(read):
    assert read({"question": "Where?", "answer": "Paris", "metadata": WIDE}).cases[0].answers == ("Paris",)


def test_warnings_reach_the_suite_and_the_commands(file, bakeoff):
    path = file("id,question,answer\n1,Who’s it?,a\n2,who's it,b\n3,Why?,c\n")
    said = "A question is asked more than once: questions 1 and 2"
    assert said in load_suite(path).warnings[0]
    assert said in bakeoff("suite", "create", "mine", "--questions", path).stderr
    assert said in load_suite("mine").warnings[0]
    assert "semicolons" in bakeoff("suite", "add", "mine", "--questions", file("q,a\nHow?,x; y\n")).stderr


def test_the_questions_file_is_never_a_document(file):
    path = file("question,answer\nHow tall?,38\n", "questions.csv")
    file("part,height\nlight,38\n", "sizes.csv")
    suite = load_suite(file('corpus = "."', "suite.toml"))
    assert list(suite.corpus) == ["sizes.csv"]
    assert f"{path.name} holds the suite's own questions" in " ".join(suite.warnings)


def test_editing_a_suite_keeps_the_passages_of_its_own_file(file, bakeoff):
    folder = saved.folder_of("mine")
    folder.mkdir(parents=True)
    (folder / "suite.toml").write_text("")
    (folder / "questions.json").write_text(json.dumps(SQUAD))
    bakeoff("suite", "add", "mine", "--questions", file("q,a\nWho?,Ann\n"))
    assert len(load_suite("mine").cases) == 3
    assert list(load_suite("mine").corpus.values()) == [PASSAGE]
