"""Nothing is cut off at the side, on a laptop or a phone."""

from playwright.sync_api import expect

from support.app import heatmap, settle

CUT_OFF = "all => all.filter(it => it.scrollWidth > it.clientWidth + 1).map(it => it.innerText.slice(0, 60))"
MODELS = ["openai:good", "openai:Qwen3_235B_A22B_Instruct_2507_FP8@temperature=0.7"]


def test_heatmaps_fit_on_the_page_and_in_the_report(serve, page, grid, bakeoff, tmp_path):
    url = serve().url
    for columns in (3, 9):
        architectures = ["closed_book", *(f"chain@k={k},retriever=bm25" for k in range(1, columns))]
        run = grid.run(models=MODELS, architectures=architectures, limit=2).experiment
        bakeoff("report", run.name, "--html")
        for address in (f"{url}/results?experiment={run.id}", (tmp_path / f"{run.name}.html").as_uri()):
            for width in (1280, 900, 390):
                page.set_viewport_size({"width": width, "height": 720})
                page.goto(address)
                expect(heatmap(page, "trajectory")).to_be_visible()
                cut = page.locator("html, .heat :is(.scroll, .tile, th)").evaluate_all(CUT_OFF)
                assert cut == [], (columns, address, width)


def test_learn_wraps_long_lines_of_code(serve, page):
    page.goto(f"{serve().url}/learn?architecture=injection")
    expect(page.get_by_text("class Defences")).to_be_visible()
    settle(page)
    assert page.locator("pre").evaluate_all(CUT_OFF) == []
