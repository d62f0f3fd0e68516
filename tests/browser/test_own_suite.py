"""From a spreadsheet and a PDF to a verdict."""

import json
import zipfile
from pathlib import Path

import openpyxl
from playwright.sync_api import expect

from bakeoff.evals.suites.loading import load_suite
from support.app import choose, fill, heatmap, heatmap_values, press, settle
from support.island import competent

PDF = """%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents 4 0 R
/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 102>>stream
BT /F1 12 Tf 20 100 Td (The lighthouse is 38 metres. The ferry takes 140. Ilsa Varn has the bakery.) Tj ET
endstream endobj
trailer<</Root 1 0 R>>
%%EOF"""


def script(request):
    if request.fields == ["questions"]:
        return json.dumps({"questions": ["Who has the bakery?"]})
    return json.dumps({"answers": ["Ilsa"]}) if request.fields == ["answers"] else competent(request)


def test_upload_edit_draft_and_run(serve, page, server, store, shot):
    server.script = script
    book = openpyxl.Workbook()
    for row in (
        ["Island quiz"],
        ["Question", "Answer", "Reference"],
        ["How tall is the lighthouse?", "38 metres", "page 1"],
        ["How many ride the ferry?", 999, "page 1"],
    ):
        book.active.append(row)
    book.save("quiz.xlsx")
    Path("guide.pdf").write_text(PDF)
    Path("torn.pdf").write_text("%PDF-1.4")

    app = serve()
    page.goto(f"{app.url}/suites")
    fill(page, "Name", "workshop")
    page.locator("input[type=file]").first.set_input_files("quiz.xlsx")
    expect(page.get_by_text("more than one column could be the answer")).to_be_visible()
    choose(page, "Which column holds the answer?", "answer")
    page.locator("input[type=file]").last.set_input_files(["guide.pdf", "torn.pdf"])
    expect(page.get_by_text("torn.pdf")).to_be_visible()
    settle(page)
    press(page, "Create suite")
    expect(page.get_by_text("is a bundled suite")).to_be_visible()
    shot(page, "suites-new")
    fill(page, "Name", "My island")
    press(page, "Create suite")
    expect(page.get_by_text("torn.pdf cannot be read")).to_be_visible()
    expect(page.get_by_text("2 questions, 1 document")).to_be_visible()
    settle(page)

    # The table is a canvas: walk to the second row's answer, and type over it.
    page.locator("[data-testid=stDataFrame] .dvn-scroller").click(position={"x": 80, "y": 88})
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        settle(page)
        page.keyboard.press(key)
    page.locator("#portal textarea").fill("140")
    page.keyboard.press("Enter")
    settle(page)
    shot(page, "suites-open")
    press(page, "Save changes")
    expect(page.get_by_text("Saved 2 questions.")).to_be_visible()
    assert [case.answers for case in load_suite("My island").cases] == [("38 metres",), ("140",)]

    page.get_by_role("tab", name="Chunks").click()
    expect(page.get_by_text("The ferry takes 140.")).to_be_visible()
    page.get_by_role("tab", name="Draft questions").click()
    choose(page, "Model", "openai:good")
    press(page, "Draft")
    expect(page.get_by_text("From guide.pdf")).to_be_visible()
    assert len(load_suite("My island").cases) == 2
    fill(page, "Answer", "Ilsa Varn")
    page.get_by_text("Keep", exact=True).click()
    shot(page, "suites-drafts")
    press(page, "Add the ticked questions")
    expect(page.get_by_text("3 questions, 1 document")).to_be_visible()
    drafted = load_suite("My island").cases[-1]
    assert (drafted.answers, drafted.sources, drafted.tags) == (
        ("Ilsa Varn",),
        ("guide.pdf",),
        ("model-written",),
    )

    with page.expect_download() as download:
        page.get_by_role("button", name="Download").first.click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.read("My island/corpus/guide.pdf") == Path("guide.pdf").read_bytes()

    # Keyword search, so that no embedding model is downloaded.
    with (store.home / "suites" / "My island" / "suite.toml").open("a") as settings:
        settings.write('[retrieval]\nretriever = "bm25"\n')
    page.get_by_role("link", name="Run this suite").click()
    choose(page, "Models", "openai:good", "openai:poor")
    press(page, "Run")
    expect(page.get_by_text("Finished 24 trials")).to_be_visible()
    expect(heatmap(page, "answer")).to_contain_text("0.33")
    assert heatmap_values(page, "answer") == ["1.00", "1.00", "0.33", "0.33"]

    page.get_by_role("link", name="Suites").click()
    page.get_by_text("Open a suite").click()
    choose(page, "Suite", "shop")
    fill(page, "Name of the copy", "My shop")
    press(page, "Save a copy to edit")
    expect(page.get_by_role("button", name="Save changes")).to_be_visible()
    assert load_suite("My shop").cases == load_suite("shop").cases
