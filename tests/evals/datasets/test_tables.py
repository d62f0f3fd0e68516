import csv
import datetime
import io
import time
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.delimited import write_csv
from bakeoff.evals.datasets.formats.tables import MAX_TABLE_BYTES, read_table

SEEDED = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
ROWS = [
    ["Where, exactly?", "Zoë’s café"],
    ['Say "hi";\nthen go', "None"],
    ["Code?", "007"],
    ["Price?", "1.10"],
]
EXPECTED = [{"question": question, "answer": answer} for question, answer in ROWS]


def delimited(rows=(["question", "answer"], *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def workbook(*sheets, change=lambda sheet: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    change(sheet)
    book.save(out := io.BytesIO())
    return out.getvalue()


def repacked(data, old, new):
    source, out = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    assert old in source.read("xl/worksheets/sheet1.xml")
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv", max_rows=100):
        path = tmp_path / f"t{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, {"question", "answer"}, max_rows)

    return read


CLEAN, SHEET, FRAME = delimited(), [["Question", "Answer"], *ROWS], pd.DataFrame(EXPECTED)
SAME = {
    "clean.csv": CLEAN,
    "capitals.CSV": delimited([[" QUESTION ", "Answer:"], *ROWS]),
    **{f"{name}.csv": CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "nul.csv": CLEAN.replace("None", "None\0"),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "unicode-text.txt": delimited(delimiter="\t").encode("utf-16"),
    "sep.csv": "sep=^\n" + delimited(delimiter="^"),
    "title.csv": "Questions, draft 2, by Ann\nAnswer;by Friday\n\n" + delimited(delimiter=";"),
    "blank-rows.csv": CLEAN.replace("Code?", "\n  \n,\nCode?") + ",,,\n\n",
    "padded.csv": delimited(quoting=csv.QUOTE_ALL, lineterminator=" \n").replace('","', '" , "'),
    "offset.csv": delimited([["", *row, ""] for row in SHEET]),
    "trailing-separator.csv": delimited([SHEET[0], *([*row, ""] for row in ROWS)]),
    "list.json": FRAME.to_json(orient="records", indent=2),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True).encode("utf-16"),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "pandas.json": FRAME.to_json(),
    "wrapped.json": f'{{"id": 1, "examples": {FRAME.to_json(orient="records")}}}',
    "clean.xlsx": workbook(SHEET),
    "title.xlsx": workbook([["Question"], [], *([None, *row] for row in SHEET)]),
    "notes-first.xlsx": workbook([["question", "what is asked"], ["answer", "what is right"]], SHEET),
    "hidden.xlsx": workbook(SHEET, SHEET[:2], change=lambda sheet: setattr(sheet, "sheet_state", "hidden")),
    "wrong-size.xlsx": repacked(workbook(SHEET), b'ref="A1:B5"', b'ref="A1:A2"'),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_reads_the_same_however_it_was_saved(read, name):
    table = read(SAME[name], name[name.index(".") :])
    assert table.columns == ("question", "answer")
    assert [row.cells for row in table.rows] == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("5 €", "cp1252"),
        ("It’s café", "cp1252"),
        ("Где столица России", "cp1251"),
        ("日本の首都はどこですか", "cp932"),
        ("1+AGE-2 ~{ab~}", "utf-8"),
        ("<meta charset=windows-1252> café", "utf-8"),
    ],
)
def test_a_short_file_keeps_its_letters(read, text, encoding):
    assert read(f"question,answer\nWhat?,{text}\n".encode(encoding)).rows[0].cells["answer"] == text


def test_names_are_normalised_and_rows_numbered_as_in_a_spreadsheet(read):
    table = read('Title\n\n,Question,Case ID,groundTruth,nDCG@10,a.b\n0,"x\ny",,,,\n\n1,z,,,,\n')
    assert table.columns == ("column_1", "question", "case_id", "ground_truth", "ndcg@10", "a.b")
    assert [row.number for row in table.rows] == [4, 6]


def test_json_is_flattened_and_kept_as_typed(read):
    table = read(
        '{"a": {"B c": 1.10}, "l": [1.50, "é", null]}\n\n{"t": true, "l": NaN, "s": "\\ud800\\u0000"}',
        ".jsonl",
    )
    assert [(row.number, row.cells) for row in table.rows] == [
        (1, {"a.b_c": "1.10", "l": '[1.50, "é", null]', "t": "", "s": ""}),
        (3, {"a.b_c": "", "l": "", "t": "true", "s": "\ufffd"}),
    ]


def styled(value, style):
    return workbook([["answer"], [value]], change=lambda sheet: setattr(sheet["A2"], "number_format", style))


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (2.5, "0", "3"),
        (0.1 + 0.2, "General", "0.3"),
        (-1200, "General", "-1200"),
        (0.256, "0.0%", "25.6%"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (5, "#,##0.00\\ [$€-407]", "5.00 €"),
        (5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$5.00"),
        (12345, "0.00E+00", "1.23E+04"),
        (True, "General", "TRUE"),
        ("a_x000D_\nb", "@", "a\nb"),
        (datetime.date(1999, 3, 4), "mm-dd-yy", "1999-03-04"),
        (datetime.date(1999, 3, 1), "mmm-yy", "1999-03"),
        (datetime.date(2026, 3, 4), "d-mmm", "4 March"),
        (datetime.datetime(1999, 3, 4, 9, 30), "m/d/yy h:mm", "1999-03-04 09:30"),
        (datetime.time(9, 30), "h:mm", "09:30"),
        (datetime.timedelta(hours=26, seconds=5), "[h]:mm:ss", "26:00:05"),
    ],
)
def test_a_workbook_cell_reads_as_shown(read, value, style, shown):
    assert read(styled(value, style), ".xlsx").rows[0].cells == {"answer": shown}


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    table = read(workbook(SHEET, change=lambda sheet: sheet.merge_cells("B4:B5")), ".xlsx")
    assert [row.cells["answer"] for row in table.rows[2:]] == ["007", "007"]


REFUSED = [
    (".csv", "question,answer\na,b\nWho, me?,yes\n", "row 3: 3 cell.*double quotes"),
    (".csv", "question,answer,tags\na,b,\nWho, me?,yes,\n", "row 3: 4 cell"),
    (".csv", "question,answer,\nWho, me?,yes\n", "row 2: 3 cell"),
    (".csv", "question,answer\na\n", "row 2: 1 cell"),
    (".csv", 'question,answer\n"a\nb",c\nd,"e\nf,g\n', r"row 3 \(line 4\): a double quote is not closed"),
    (".csv", 'question,answer\na,"b\n"c",d\n', "row 2: a double quote"),
    (".csv", "question,Answer,answer\na,b,c\n", "row 1: 2 columns are called answer"),
    (".csv", "question\n" + "a\n" * 101, "limit of 100 rows"),
    (".csv", "question" + ",x" * 500, "limit of 500 columns"),
    (".csv", " \n", "is empty"),
    (".csv", workbook(SHEET), "name it .xlsx"),
    (".xls", "x", "Save it as CSV"),
    (".json", '[{"question": "a"},\n{"question" "b"}]', "line 2, column 13: not valid JSON"),
    (".json", '[{"question": "a"}', "not valid JSON"),
    (".json", '[{"question": "a"}] [{"question": "b"}]', "Extra data"),
    (".json", '[{"question": "a"}, "b"]', "row 2: this is not an object"),
    (".json", '[{"answer": 1, "answer": 2}]', "row 1: the key 'answer' comes twice"),
    (".json", '[{"answer": 1, "Answer": 2}]', "row 1: two keys both mean answer"),
    (".json", '{"question": ["a", "b"], "answer": ["c"]}', "differ in length"),
    (".json", '{"train": [{"question": "a"}], "test": [{"question": "b"}]}', "each hold rows"),
    (".json", "[" * 100_000, "nested too deeply"),
    (".jsonl", '{"question": "a"}\n' * 101, "limit of 100 rows"),
    (".xlsx", CLEAN, "not really .xlsx"),
    (".xlsx", workbook(SHEET, SHEET), "Hide or delete all but one"),
    (".xlsx", workbook([["question", "answer"], ["Sum?", "=1+1"]]), "row 2: the formula in column B"),
    (".xlsx", styled(0.5, "# ?/?"), "row 2: 0.5 has the number format"),
    (".xlsx", styled(5000, "#,##0,"), "Type it as text"),
    (".xlsx", repacked(workbook(SHEET), b"</sheetData>", b""), "cannot be read as a workbook"),
]


@pytest.mark.parametrize(("suffix", "content", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_doubtful_file_is_refused_with_the_cause(read, suffix, content, message):
    with pytest.raises(InputError, match=rf"t\{suffix}.*{message}"):
        read(content, suffix)


def test_files_past_the_limits_are_refused_quickly(read, tmp_path):
    row = b'<row><c t="inlineStr"><is><t>Why?</t></is></c><c><v>1</v></c></row>'
    long = repacked(workbook(SHEET[:1]), b"</sheetData>", row * 50_001 + b"</sheetData>")
    with (tmp_path / "big.csv").open("wb") as big:
        big.truncate(MAX_TABLE_BYTES + 1)
    start = time.process_time()
    with pytest.raises(InputError, match="limit of 50,000 rows"):
        read(long, ".xlsx", max_rows=50_000)
    with pytest.raises(InputError, match="limit of 200 MB"):
        read_table(tmp_path / "big.csv", (), 1)
    assert time.process_time() - start < 2


@SEEDED
@given(st.sampled_from([".csv", ".json"]), st.text('[]{}",;:\n 1a\\', max_size=30) | st.binary(max_size=30))
def test_any_content_gives_a_table_or_a_message(read, suffix, content):
    try:
        table = read(content, suffix)
    except InputError:
        return
    assert all(tuple(row.cells) == table.columns for row in table.rows)


def written(columns, rows):
    write_csv(out := io.StringIO(newline=""), columns, rows)
    return out.getvalue()


def test_only_text_that_could_run_is_escaped():
    row = [None, float("nan"), pd.NA, -5, -0.5, "-5", "+1e3", "-5+A1", "@a", "a=b"]
    assert written(["=x"], [row]) == "'=x\r\n,,,-5,-0.5,-5,+1e3,'-5+A1,'@a,a=b\r\n"


def test_a_typed_quotation_is_not_an_escape(read):
    assert read("question,answer\n'--force' does what?,'+'\n").rows[0].cells == {
        "question": "'--force' does what?",
        "answer": "'+'",
    }


@settings(SEEDED, max_examples=400)
@given(
    st.lists(st.text("'=+-@\t\n \",;5a") | st.text(st.characters(codec="utf-8", exclude_characters="\0\r")))
)
@example(["=a'b", "'=a", " '=a", "'-5", "\t", "'\tx", '"  \nx', 'a" ,b'])
def test_what_is_written_cannot_run_and_reads_back(read, texts):
    content = written(["question", "answer"], [["x", text] for text in texts])
    for _, cell in csv.reader(io.StringIO(content, newline="")):
        if cell.lstrip().startswith(("=", "+", "-", "@")):
            float(cell)
    assert [row.cells["answer"] for row in read(content.encode("utf-8-sig")).rows] == [
        t.strip() for t in texts
    ]
