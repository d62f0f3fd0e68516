import contextlib
import io
import os
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.formats.documents import MAX_DOCUMENT_BYTES, read_documents

TEXT = "Zoë’s café is 38 m tall.\n\nIt opened in 1999."
WORDS = "BT /F1 12 Tf 20 100 Td (The light is 38 m tall.) Tj ET"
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
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("word/document.xml", f'<document xmlns="{space}"><body>{body}</body></document>')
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
