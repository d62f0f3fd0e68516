import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.runtime.spans import BilledUsage
from bakeoff.evals.records.pricing import call_cost

MODELS = ["openai:gpt-4o", "openai:gpt-5", "openai:text-embedding-3-small"]
TOKENS = st.integers(0, 9000) | st.integers(0, 300_000)


@given(st.sampled_from(MODELS), st.sampled_from(["", "priority", "flex"]), TOKENS, TOKENS, TOKENS, TOKENS)
def test_a_call_costs_what_the_price_list_says(model, tier, fresh, cached, written, output):
    prompt = fresh + cached + written
    listed = genai_prices.calc_price(
        genai_prices.Usage(
            input_tokens=prompt, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output
        ),
        model.removeprefix("openai:"),
        provider_id="openai",
        price_context={"service_tier": tier} if tier else None,
    )
    usage = BilledUsage(prompt, output, cached, cache_write_tokens=written, tier=tier)
    assert call_cost(model, usage, {}) == pytest.approx(float(listed.total_price))
