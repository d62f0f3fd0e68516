"""A pydantic-ai agent beside react, from the page, on the real default model."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bakeoff.agents.models import embedded
from bakeoff.agents.runtime.errors import ProviderError
from bakeoff.agents.runtime.progress import silent
from bakeoff.evals.records.locations import ROOT
from support.app import choose, fill, heatmap, press

AGENT = "with_pydantic_ai.py:answer"


@pytest.fixture
def default_model(store):
    try:
        embedded._fetch(embedded.DEFAULT_MODEL, store.home / "models", silent)
    except ProviderError as error:
        pytest.skip(f"needs the model hub: {error}")
    return f"embedded:{embedded.DEFAULT_MODEL}"


def test_a_pydantic_ai_agent_answers_beside_react(default_model, serve, page, island, store, shot):
    guide = (ROOT / "docs/gateway.md").read_text("utf-8")
    Path("with_pydantic_ai.py").write_text(re.search(r"# with_pydantic_ai.py\n(.*?)```", guide, re.DOTALL)[1])
    (island / "questions.csv").write_text("id,question,answer\nq1,How many ride the island ferry?,140\n")
    page.goto(serve().url)
    choose(page, "Suite", str(island))
    architectures = page.get_by_test_id("stMultiSelect").filter(has_text="Architectures")
    architectures.get_by_role("button", name="Clear all").click()
    choose(page, "Architectures", "react", AGENT)
    choose(page, "Models", default_model)
    fill(page, "Replicates", 1)
    shot(page, "gateway-form")
    press(page, "Run")
    expect(page.get_by_text("Finished 2 trials")).to_be_visible(timeout=300_000)
    page.get_by_role("link", name="Open results").click()
    expect(heatmap(page, "answer")).to_contain_text("pydantic")
    shot(page, "gateway-results", 1600)
    trials = {each.trial.architecture: each.trial for each in store.trials.each(store.all()[0].id)}
    assert trials.keys() == {"react", AGENT}
    assert trials[AGENT].model == default_model
    assert (trials[AGENT].status, trials[AGENT].error) == ("ok", "")
    assert trials[AGENT].usage.output_tokens > 0
