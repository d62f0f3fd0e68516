"""The verdict, the Compare page, overruling, and the pages that teach and measure."""

import re
import zlib

import pytest
from playwright.sync_api import expect

from support.app import choose, fill, heatmap, heatmap_values, press, settle, unfold, wait_for
from support.island import competent


@pytest.fixture
def uneven(server, island):
    """Twelve questions. The higher a model's number, the more of them it gets wrong."""
    rows = "".join(f"q{n},How many ride island ferry {n}?,140,index,ferry.md\n" for n in range(10))
    rows += "".join(f"w{n},Island {n} aside: which country has Lima?,Peru,web,lima.md\n" for n in range(2))
    (island / "questions.csv").write_text(f"id,question,answer,route,sources\n{rows}")

    def script(request):
        reply = competent(request)
        slips = zlib.crc32(request.text.encode()) % 9 < 3 * int(request.model[-1])
        return "It is 7." if slips and isinstance(reply, str) and reply.startswith("It is") else reply

    server.script = script


def test_verdict_compare_and_overrule_with_two_cells(serve, page, grid, uneven, shot):
    id = grid.run(
        models=["openai:m0"], architectures=["corrective_rag", "closed_book"], replicates=2
    ).experiment.id
    page.goto(f"{serve().url}/results")
    expect(page.get_by_text("corrective_rag on m0 wins:")).to_be_visible()
    shot(page, "verdict-2")

    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_text("A is better: corrective_rag on m0.")).to_be_visible()
    expect(page.get_by_text("B improves on 0 and regresses on 12")).to_be_visible()
    expect(page.locator(".waterfall")).to_have_count(2)
    shot(page, "compare-2", 1700)
    page.get_by_role("tab", name="Paths").click()
    expect(page.get_by_text("Questions for the web: 4 trials").first).to_be_visible()
    expect(page.locator(".edge", has_text="grade_documents->web_search").nth(1)).to_contain_text("100%")
    shot(page, "compare-paths")
    page.get_by_role("tab", name="Failures").click()
    expect(page.get_by_role("cell", name="a step was skipped")).to_be_attached()
    page.get_by_role("tab", name="Settings").click()
    expect(page.get_by_role("cell", name="closed_book")).to_be_attached()

    page.get_by_role("tab", name="By question").click()
    page.get_by_role("link", name="Open trace").first.click()
    press(page, "Label as wrong")
    expect(page.get_by_text("Answer score 0, by a person")).to_be_visible()
    expect(page.get_by_text("Also scored 1 by rule-based reference match")).to_be_visible()
    page.get_by_role("link", name="Results").click()
    expect(heatmap(page, "answer")).to_contain_text("0.96")
    page.get_by_text("Scoring: agreement with people").click()
    expect(page.get_by_text("against 1 labelled by people: accuracy 0.00")).to_be_visible()

    choose(page, "With the judge", "openai:judge0")
    choose(page, "Give these scores", "groundedness")
    press(page, "Score again")
    wait_for(lambda: "groundedness" in grid.store.trials.score_names(id) and not grid.store.get(id).running)
    page.reload()
    choose(page, "Score", "Groundedness")
    expect(heatmap(page, "groundedness")).to_contain_text("1.00")


def test_twenty_four_cells_and_the_other_pages(serve, page, grid, uneven, island, bakeoff, tmp_path, shot):
    models = [f"openai:some-model-{number}" for number in range(4)]
    architectures = ["react", "corrective_rag", "chain", "closed_book", "self_rag", "adaptive_rag"]
    prices = {model: {"input": 4 - number, "output": 8} for number, model in enumerate(models)}
    results = grid.work(grid.create("wide", models=models, architectures=architectures, prices=prices))
    app = serve()
    page.goto(f"{app.url}/results")
    expect(page.get_by_text("Too close to call: the best guess is")).to_be_visible()
    expect(page.get_by_text(re.compile("The model matters"))).to_be_attached()
    expect(heatmap(page, "answer")).to_contain_text("0.00")
    assert heatmap_values(page, "answer") == [f"{cell.scores['answer'].mean:.2f}" for cell in results.cells]
    shot(page, "verdict-24", 2700)
    page.set_viewport_size({"width": 390, "height": 664})
    for part in (page.locator(".verdict h2"), page.locator(".verdict tr:not(.titles)").nth(1)):
        expect(part).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 1440, "height": 900})
    page.get_by_role("link", name="Compare").click()
    choose(page, "Cell B", "self_rag on some-model-1")
    page.reload()
    page.get_by_role("tab", name="Paths").click()
    expect(page.get_by_role("tabpanel", name="Paths")).to_contain_text("B: self_rag on some-model-1")
    shot(page, "compare-24", 1100)

    page.goto(f"{app.url}/learn?architecture=self_rag")
    expect(page.get_by_text("async def check_grounding")).to_be_visible()
    expect(page.get_by_text("In its latest experiment, wide")).to_be_visible()
    shot(page, "learn", 1100)

    page.get_by_role("link", name="Retrievers").click()
    settle(page)
    choose(page, "Suite", str(island))
    fill(page, "embedder", "openai:embedder")
    press(page, "Measure")
    expect(page.get_by_role("cell", name="hybrid, embedder openai:embedder")).to_be_attached()
    shot(page, "retrievers")

    page.get_by_role("link", name="Run", exact=True).click()
    settle(page)
    choose(page, "Suite", str(island))
    choose(page, "Models", "openai:good0")
    unfold(page.get_by_text("Add a variant"))
    choose(page, "Based on", "chain")
    choose(page, "Prompt to change", "generate")
    fill(page, "Its new text", "Briefly. $documents\n\nQuestion: $question")
    press(page, "Add this variant")
    expect(page.get_by_text("36 trials")).to_be_visible()
    unfold(page.get_by_text("More settings"))
    shot(page, "run-settings", 2500)
    press(page, "Run")
    expect(page.get_by_text("Finished 36 trials")).to_be_visible()
    expect(heatmap(page, "answer")).to_contain_text("chain with")

    bakeoff("report", "wide", "--html")
    page.goto((tmp_path / "wide.html").as_uri())
    expect(heatmap(page, "answer")).to_contain_text("some-model-3")
    shot(page, "report", 1500)
