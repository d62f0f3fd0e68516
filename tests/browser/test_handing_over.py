"""An experiment's zip, out of and into the Experiments page, and two experiments on Compare."""

from playwright.sync_api import expect

from support.app import choose, fill, press
from support.deciding import Row, finished, share


def test_a_downloaded_zip_is_uploaded_and_read(serve, page, grid, store, shot, tmp_path):
    grid.run(name="first")
    page.goto(f"{serve().url}/experiments")
    with page.expect_download() as download:
        press(page, "Settings TOML")
    assert download.value.path().read_text() == store.named("first").plan.to_toml()
    with page.expect_download() as download:
        press(page, "Everything, as a zip")
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    page.get_by_text("Import logged answers or an experiment").click()
    page.locator("input[type=file]").set_input_files(file)
    press(page, "Import")
    expect(page.get_by_text("There is already an experiment called 'first'")).to_be_visible()
    shot(page, "zip-upload", 1200)
    fill(page, "Name", "theirs")
    press(page, "Import")
    expect(page.get_by_text("Imported theirs.")).to_be_visible()
    expect(page.get_by_role("button", name="Run again")).to_have_count(0)
    page.get_by_role("link", name="Open results").click()
    expect(page.get_by_text("Score with a rubric")).to_be_visible()
    assert store.named("theirs").done == store.named("first").done


def test_compare_lists_the_cells_of_two_experiments_and_pairs_like_with_like(serve, page, grid, shot):
    finished(grid, {"good": Row(share(20, 20)), "poor": Row(share(18, 20))}, "main")
    finished(grid, {"good": Row(share(13, 20)), "poor": Row(share(8, 20))}, "pr")
    page.goto(f"{serve().url}/compare")
    choose(page, "Experiment A", "main")
    expect(page.get_by_role("row", name="chain on poor 0.90 0.40")).to_be_visible()
    expect(page.get_by_role("row", name="chain on good 1.00 0.65")).to_be_visible()
    expect(page.get_by_text("B improves on 0 and regresses on 7")).to_be_visible()
    choose(page, "Cell A", "chain on poor")
    expect(page.get_by_text("B improves on 0 and regresses on 10")).to_be_visible()
    shot(page, "compare-experiments", 1200)
