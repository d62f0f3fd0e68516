import json
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.questions.columns import AmbiguousColumns
from bakeoff.evals.datasets.questions.reading import MAX_QUESTIONS, read_questions
from bakeoff.evals.datasets.questions.writing import write_questions
from bakeoff.evals.records.suite import Case, Step


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / ("q.csv" if isinstance(content, str) else "q.json")
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return read_questions(path, **options).cases

    return read


def test_every_field_is_read(read):
    content = (
        "Case ID;Question;Answer;Route;Sources;Tags;History;Trajectory;SQL;Notes\n"
        "007;Where?;a|b | None;Web.;cafe\u0301.md|b.md;Hard, Unanswerable.;"
        '[["Human", "Hi"]];a > b | a -> c;SELECT 1;x\n'
    )
    assert read(content, details=["sql"]) == (
        Case(
            id="007",
            question="Where?",
            answers=("a|b", "None"),
            route="web",
            sources=("café.md", "b.md"),
            tags=("hard", "unanswerable"),
            history=(("user", "Hi"),),
            paths=("a > b", "a > c"),
            details={"sql": "SELECT 1"},
            metadata={"notes": "x"},
        ),
    )


@pytest.mark.parametrize(
    "content",
    [
        "input_question,output_answer\nWhere?,Paris",
        "input,output\nWhere?,Paris",
        [{"inputs": {"text": "Where?"}, "outputs": {"city": "Paris"}, "metadata": {"split": "base"}}],
        'inputs\toutputs\treference_outputs\n{"question": "Where?"}\t{"answer": "Rome"}\t{"answer": "Paris"}',
        "question,answer,contexts,ground_truth\nWhere?,Rome,[],Paris",
        "question,answer,ground_truths\nWhere?,Rome,['Paris']",
        "user_input,retrieved_contexts,response,reference\nWhere?,[],Rome,Paris",
        "question,response,reference\nWhere?,Rome,Paris",
        {"question": ["Where?"], "answer": ["Rome"], "ground_truth": ["Paris"]},
        "query,__expected\nWhere?,Paris",
        "query,__expected\nWhere?,icontains: Paris",
        "query,__expected\nWhere?,similar(0.8):Paris",
        [
            {
                "vars": {"topic": "Where?"},
                "assert": [{"type": "is-json"}, {"type": "equals", "value": "Paris"}],
            }
        ],
        "Asked,Expected\nquestion,answer\nWhere?,Paris",
        {"question": "Where?", "answer": ["Paris"], "history": [{"role": "user", "content": "Hi"}]},
    ],
)
def test_exports_give_the_reference_and_never_the_models_answer(read, content):
    assert [(case.question, case.answers) for case in read(content)] == [("Where?", ("Paris",))]


@pytest.mark.parametrize(
    ("header", "field", "choices"),
    [
        ("Frage,Antwort,tags", "question", ("frage", "antwort", "tags")),
        ("query,prompt,answer", "question", ("query", "prompt")),
        ("question,solution,notes", "answer", ("solution", "notes")),
        ("question,response,tags", "answer", ("response",)),
        ("question,answer,reference", "answer", ("answer", "reference")),
        ("question,answer,answer 2", "answer", ("answer", "answer_2")),
        ("question,answer,contexts", "answer", ("answer", "contexts")),
    ],
)
def test_ambiguous_columns_name_the_flag(read, header, field, choices):
    with pytest.raises(AmbiguousColumns, match=f"--column {field}=NAME") as raised:
        read(f"{header}\nx,y,z\n")
    assert (raised.value.field, raised.value.choices) == (field, choices)


def test_columns_can_be_named(read):
    (case,) = read(
        "Liste\nDie Frage;Antwort\nWo?;Hier\n", columns={"question": "Die Frage", "answer": "antwort"}
    )
    assert (case.question, case.answers) == ("Wo?", ("Hier",))
    with pytest.raises(AmbiguousColumns, match="no column 'gone'"):
        read("question\nx\n", columns={"answer": "gone"})
    with pytest.raises(InputError, match="'anser', which is not one of the fields"):
        read("question\nx\n", columns={"anser": "question"})


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("question\nWhy?", {}),
        ("question,answer,notes\nWhy?,,x", {}),
        ("question,notes\nWhy?,x", {"columns": {"answer": ""}}),
        ("question,sql,notes\nWhy?,SELECT 1,x", {"details": ["sql"]}),
    ],
)
def test_answers_are_optional(read, content, options):
    assert read(content, **options)[0].answers == ()


def test_default_ids_are_unique_and_follow_the_text(read):
    first = [case.id for case in read("question\nWho's it?\nWhy?\nWhy?\n")]
    assert len(set(first)) == 3
    assert [case.id for case in read("question\nWhy?\nWho’s\xa0it?\n")] == first[1::-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,question\n1,x\n\n1,y", "row 4: the id '1' is already used in row 2"),
        ("question,answer\n,x", "row 2, column question: the question is empty"),
        ("question,answer", "has no questions"),
        ("question,answer\nx,y\nQuestion,Answer\nz,y", "row 3: this is a second row of column names"),
        ("Input,Output\nquestion,answer\nx,y", "row 2: this is a second row of column names"),
        ("question,answer\nx,1\nTotal,1", "row 3: this is a row of totals"),
        ("question,route\nx,both", "row 2, column route: 'both' is not a route"),
        ("question,answer\nx,#N/A", "spreadsheet's error"),
        ("question;answer\nx;[1, 2]", "could be one answer or several"),
        ("question;answer\nx;[“a”, “b”]", "not a valid JSON list"),
        ("question,__expected\nx,not-contains: Rome", "does not give one right answer"),
        ("question,__expected\nx,is-json", "does not give one right answer"),
        ("question,history\nx,hello", "not a conversation"),
        ("question,trajectory\nx,a > > b", "empty step"),
        ('question;trajectory\nx;["a", "b"]', "could be one path or several"),
        ([{"question": "x", "trajectory": [[{"tool": "a"}]]}], "row 1: paths"),
        ([{"question": "x", "answer": [{"text": "a"}]}], "a list of objects"),
        ([{"input": ["x", "z"], "ideal": "y"}], "the question is a list"),
    ],
)
def test_a_doubtful_row_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"q\.(csv|json).*{message}"):
        read(content)


def test_the_limit_is_exact(read):
    content = "question\n" + "Why?\n" * MAX_QUESTIONS
    assert len({case.id for case in read(content)}) == MAX_QUESTIONS
    with pytest.raises(InputError, match="limit of 50,000 rows"):
        read(content + "Why?\n")


TEXT = (
    (
        st.text("[]\"',;|#=-1 \na", min_size=1)
        | st.text(st.characters(codec="utf-8", exclude_characters="\0\r"))
    )
    .map(lambda text: unicodedata.normalize("NFC", text).strip())
    .filter(bool)
)
WORD = st.text("ab,;|[-", min_size=1)
STEP = st.builds(Step, name=WORD, arguments=st.dictionaries(WORD, st.integers() | WORD, max_size=1))
CASE = st.builds(
    Case,
    id=TEXT,
    question=TEXT.map("Why {}?".format),
    answers=st.lists(TEXT, max_size=3),
    route=st.sampled_from([None, "index", "web"]),
    sources=st.lists(TEXT, max_size=2),
    tags=st.lists(WORD, max_size=2),
    history=st.lists(st.tuples(st.sampled_from(["user", "assistant"]), TEXT), max_size=2),
    paths=st.lists(st.lists(STEP, max_size=2), max_size=2),
    details=st.dictionaries(st.sampled_from(["sql", "expected", "query"]), TEXT),
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(CASE, min_size=1, max_size=3, unique_by=lambda case: case.id))
def test_written_questions_read_back_equal(tmp_path, cases):
    write_questions(tmp_path / "q.csv", cases)
    assert read_questions(tmp_path / "q.csv", details=["sql", "expected", "query"]).cases == tuple(cases)
