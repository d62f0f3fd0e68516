"""What model calls cost, from the price list that genai-prices ships. Unknown is None, never zero."""

from collections.abc import Mapping, Sequence

from bakeoff.agents.runtime.spans import Usage
from bakeoff.evals.records.plan import Price

_LISTED = ("openai", "fireworks")
# Some models charge more for a very long prompt.
ONE_RATE_BELOW = 30_000


def is_free(model: str, prices: Mapping[str, Price]) -> bool:
    local = model.startswith(("embedded:", "ollama:")) and not model.endswith("cloud")
    return local and model not in prices


def call_cost(model: str, usage: Usage, prices: Mapping[str, Price]) -> float | None:
    if is_free(model, prices):
        return 0.0
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached = min(usage.cached_tokens or 0, usage.input_tokens)
    if price := prices.get(model):
        cached_rate = price.input if price.cached is None else price.cached
        fresh = usage.input_tokens - cached
        return (fresh * price.input + cached * cached_rate + usage.output_tokens * price.output) / 1e6
    provider, _, name = model.partition(":")
    if provider not in _LISTED:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens, cache_read_tokens=cached or None, output_tokens=usage.output_tokens
    )
    try:
        return float(genai_prices.calc_price(counts, name, provider_id=provider).total_price)
    except LookupError:
        return None


def total_cost(calls: Sequence[tuple[str, Usage]], prices: Mapping[str, Price]) -> float | None:
    models = {model for model, _ in calls}
    together = Usage.total([usage for _, usage in calls])
    # Looking up a price takes longer than the rest of a trial's scoring, so do it once where that is the same.
    if len(models) == 1 and (together.input_tokens or 0) < ONE_RATE_BELOW:
        calls = [(models.pop(), together)]
    costs = [call_cost(model, usage, prices) for model, usage in calls]
    return None if None in costs else float(sum(cost or 0.0 for cost in costs))
