import contextlib
import io
import json
import os
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pptx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.documents import MAX_DOCUMENT_BYTES, read_documents

TEXT = "Zoë’s café is 38 m tall.\n\nIt opened in 1999."
WORDS = "BT /F1 12 Tf 20 100 Td (The light is 38 m tall.) Tj ET"
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
PICTURE = "100 0 0 100 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"


def pdf(*pages):
    font = "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for n, page in enumerate(pages):
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]{font}/Contents {4 + 2 * n} 0 R>>")
        objects.append(f"<</Length {len(page)}>>stream\n{page}\nendstream")
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def docx(body):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("word/document.xml", f'<document xmlns="{WORD}"><body>{body}</body></document>')
    return out.getvalue()


def paragraph(text):
    return f"<p><r><t>{text}</t></r></p>"


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        documents, problems = read_documents(folder)
        if not documents:
            raise InputError(*problems)
        return documents[name]

    return read


SAME = {
    **{f"{name}.txt": TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    "windows.MD": TEXT.replace("\n", "\r\n") + "\0\r\n",
    "mac.txt": TEXT.replace("\n", "\r").replace("é", "e\u0301"),
    "page.html": "<style>p{}</style><p>Zo&euml;’s <a href=x>café</a> is <b>38</b> m tall.<p>It opened in 1999."
    "<script>no()</script><!-- no -->",
    "word.docx": docx("".join(map(paragraph, TEXT.split("\n\n")))),
}


@pytest.mark.parametrize("name", SAME)
def test_a_document_reads_the_same_however_it_was_saved(read, name):
    assert read(name, SAME[name]) == TEXT


def test_word_tables_and_tracked_changes_are_read_in_order(read):
    table = f"<tbl><tr><tc>{paragraph('Height')}</tc><tc>{paragraph('38')}</tc></tr></tbl>"
    changed = "<p><del><r><delText>Old</delText></r></del><ins><r><t>New</t></r></ins></p>"
    assert read("a.docx", docx(table + changed)) == "| Height | 38 |\n| --- | --- |\n\nNew"


def test_html_keeps_numbers_apart(read):
    assert read("a.html", "<header>1</header><main>2</main>10<sup>3</sup>").split() == [
        "1",
        "2",
        "10<sup>3</sup>",
    ]


@pytest.mark.parametrize("depth", [100, 300, 3000])
def test_deep_html_is_never_cut_short(read, depth):
    with contextlib.suppress(InputError):
        assert read("a.html", "start" + "<font>x " * depth + "<p>end").endswith("end")


def test_a_folder_reports_each_bad_file_and_goes_on(tmp_path):
    files = {
        "b/cafe\u0301.txt": b"one",
        "a.pdf": pdf(WORDS, "", PICTURE),
        "scan.pdf": pdf(PICTURE),
        "broken.pdf": b"%PDF-1.4",
        "broken.docx": b"text",
        "renamed.txt": pdf(WORDS),
        "blank.md": b" \n",
        "photo.png": b"x",
        **dict.fromkeys([".DS_Store", ".git/a.txt", "~$a.docx", "Thumbs.db", "__MACOSX/a.txt"], b"x"),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "huge.txt").open("wb") as huge:
        huge.truncate(MAX_DOCUMENT_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.txt")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.txt").symlink_to(tmp_path / "nothing")

    documents, warnings = read_documents(tmp_path)

    assert list(documents.items()) == [("a.pdf", "The light is 38 m tall."), ("b/café.txt", "one")]
    expected = [
        "a.pdf was read without its image-only pages (3)",
        "blank.md has no text",
        "broken.docx is damaged",
        "broken.pdf cannot be read",
        "gone.txt cannot be read",
        "huge.txt is over the limit of 50 MB",
        "loop is a folder or a link",
        "photo.png is not a supported document",
        "pipe.txt is not an ordinary file",
        "renamed.txt is not really .txt",
        "scan.pdf has no text",
    ]
    assert [warning[: len(start)] for warning, start in zip(warnings, expected, strict=True)] == expected


def test_a_missing_folder_gives_nothing(tmp_path):
    assert read_documents(tmp_path / "none") == ({}, [])


def test_a_zip_bomb_is_refused_unopened(read):
    data = bytearray(docx(paragraph("x")))
    size = data.rindex(b"PK\x01\x02") + 24
    data[size : size + 4] = (2**30).to_bytes(4, "little")
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read("a.docx", data)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*SAME, "a.pdf"]), st.integers(0, 500), st.binary(max_size=8))
def test_a_damaged_document_gives_clean_text_or_a_message(read, name, place, junk):
    content = SAME.get(name) or pdf(WORDS)
    content = content.encode() if isinstance(content, str) else content
    with contextlib.suppress(InputError):
        assert not set(read(name, content[:place] + junk + content[place + 4 :]).encode()) & set(b"\0\r")


def saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


TABLE = "| Isle | Port |\n| --- | --- |\n| Quarn | North |\n| Quarn | South |"


@pytest.mark.parametrize("name", ["a.rst", "a.mdx"])
def test_markup_is_read_as_text(read, name):
    assert read(name, TEXT) == TEXT


@pytest.mark.parametrize("mark", ",;\t")
def test_a_csv_document_is_a_table(read, mark):
    assert read("a.csv", "Isle,Port\nQuarn,North\nQuarn,South\n".replace(",", mark)) == TABLE


def test_a_workbook_gives_each_visible_sheet_and_names_what_it_lacks(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Isle", "Port"], ["Quarn", "North"], [None, "South", "=1+1"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.create_sheet("Share").cell(1, 1, 0.5).number_format = "# ?/?"
    book.create_sheet("Old").append(["gone"])
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    documents, (warning,) = read_documents(tmp_path)
    assert documents["a.xlsx"] == f"# Sheet\n\n{TABLE}\n\n# Share\n\n| 0.5 |\n| --- |"
    assert "without the results of its formulas" in warning


def test_slides_give_titles_groups_tables_and_notes(read):
    deck = pptx.Presentation()
    slide, hidden = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    slide.shapes.title.text = "Ports"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    table = slide.shapes.add_table(3, 2, 0, 0, 9, 9).table
    for cell, text in zip(table.iter_cells(), ["Isle", "Port", "Quarn", "North", "", "South"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    slide.notes_slide.notes_text_frame.text = "Noted"
    hidden.shapes.title.text = "Hidden"
    hidden.element.set("show", "0")
    assert read("a.pptx", saved(deck)) == f"# Ports\n\nGrouped\n\n{TABLE}\n\nNoted"


def test_a_notebook_gives_its_cells_and_printed_text(read):
    outputs = [{"text": ["38\n"]}, {"data": {"image/png": "AAAA"}}]
    cells = [
        {"cell_type": "markdown", "source": ["# Light\n", "Tall."]},
        {"cell_type": "code", "source": "print(height)", "outputs": outputs},
    ]
    assert read("a.ipynb", json.dumps({"cells": cells})) == "# Light\nTall.\n\n```\nprint(height)\n```\n\n38"


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("<td rowspan=2>1<td>2<td>3<tr><td>4<td>5", ["1 | 2 | 3", "1 | 4 | 5"]),
        (
            "<td>1<td rowspan=0>2<td rowspan=2>3<tr><td>4<tr><td>5<td>6",
            ["1 | 2 | 3", "4 | 2 | 3", "5 | 2 | 6"],
        ),
        ("<td rowspan=2 colspan=2>1<td>2<tr><td>3", ["1 | | 2", "1 | | 3"]),
    ],
)
def test_cells_stay_under_their_headings(read, rows, lines):
    text = read("a.html", f"<table><tr><th>a<th>b<th>c<tr>{rows}</table>")
    assert text.splitlines()[2:] == [f"| {line} |" for line in lines]


def test_a_merged_word_cell_belongs_to_each_of_its_rows(read):
    merges = ["", f'<vMerge xmlns:w="{WORD}" w:val="restart"/>', "<vMerge/>"]
    rows = "".join(
        f"<tr><tc><tcPr>{merge}</tcPr>{paragraph(isle)}</tc><tc>{paragraph(port)}</tc></tr>"
        for merge, isle, port in zip(merges, ["Isle", "Quarn", ""], ["Port", "North", "South"], strict=True)
    )
    assert read("a.docx", docx(f"<tbl>{rows}</tbl>")) == TABLE


@pytest.mark.parametrize(
    ("equation", "text"),
    [
        ("[E=m]<sSup><e>[c]</e><sup>[2]</sup></sSup>", "E=mc^2"),
        ("<f><num>[a+b]</num><den><rad><deg/><e>[2]</e></rad></den></f>", "(a+b)/(√2)"),
        ("<sSub><e><d><e>[x+1]</e></d></e><sub>[i]</sub></sSub>", "(x+1)_i"),
        (
            '<nary><naryPr><chr val="∑"/></naryPr><sub>[i=1]</sub><sup>[n]</sup><e>[i]</e></nary>',
            "∑_(i=1)^n i",
        ),
    ],
)
@pytest.mark.parametrize("tags", [["oMath"], ["oMathPara", "oMath"]])
def test_a_word_equation_is_kept(read, equation, text, tags):
    inside = equation.replace("[", "<r><t>").replace("]", "</t></r>")
    for tag in reversed(tags):
        inside = f'<{tag} xmlns="http://schemas.openxmlformats.org/officeDocument/2006/math">{inside}</{tag}>'
    assert read("a.docx", docx(f"<p><r><t>So:</t></r>{inside}</p>")) == f"So:{text}"


@pytest.mark.parametrize(
    "page",
    [
        '<p>seen<p style="color: red; DISPLAY : none">old',
        "<p>seen<div hidden><p>old</div><span style='visibility:hidden'>old</span>",
        "<style>.old, #x { display: none }</style><p>seen<p class=old>old",
        "<style>@media print { p { display: none } } i { display: none }</style><p>seen<i>old</i>",
        "<style>body, p {display:none} .open {display:block} ::x {display:none}</style><p class=open>seen<p>old",
    ],
)
def test_what_a_page_hides_is_left_out(read, page):
    assert read("a.html", page) == "seen"


def test_a_formula_in_a_page_keeps_its_shape(read):
    square = "<msup><mi>x</mi><mn>2</mn></msup>"
    fraction = f"<mfrac><mn>1</mn><msqrt>{square}<mo>+</mo><mn>3</mn></msqrt></mfrac>"
    assert read("a.html", f"<math>{fraction}<annotation>tex</annotation></math>") == "1/(√(x^2+3))"


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        ("Use the extin-", "guisher now.", "Use the extinguisher now."),
        ("A well-lit and well-", "lit room.", "A well-lit and well-lit room."),
        ("Pages 10-", "12 say so.", "Pages 10-12 say so."),
        ("The Anglo-", "Saxon port.", "The Anglo-Saxon port."),
    ],
)
def test_a_word_broken_at_the_end_of_a_line_is_joined(read, first, second, text):
    assert read("a.pdf", pdf(f"BT /F1 12 Tf 20 100 Td ({first}) Tj 0 -14 Td ({second}) Tj ET")) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("İstanbul şehri Türkiye'nin en büyük şehridir.", "cp1254"),
        ("İstanbul şehri çok güzel. Boğaz sakin, güneş doğuyor.", "cp1254"),
        ("Þetta er íslenskur texti með ð og þ", "cp1252"),
        ("מהי בירת ישראל", "cp1255"),
        ("ما هي عاصمة مصر؟", "cp1256"),
        ("Rīga ir Latvijas galvaspilsēta un lielākā pilsēta", "cp1257"),
        ("กรุงเทพเป็นเมืองหลวงของประเทศไทย", "cp874"),
    ],
)
def test_windows_text_keeps_its_letters(read, text, encoding):
    assert read("a.txt", text.encode(encoding)) == text
