"""What model calls cost, from the price list that genai-prices ships. Unknown is None, never zero."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import mul
from typing import Any

from bakeoff.agents.models.providers import PROVIDERS, providers
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.spans import BilledUsage, Usage
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.settings import RESERVED, Price, find_credentials, read_settings

_USUAL_TIERS = ("", "default", "auto", "standard", "on_demand")
# Some models charge more for a very long prompt.
ONE_RATE_BELOW = 30_000
# Some charge less at night, from the hour or half hour.
RATES_LAST_S = 1800

# The name and value of an argument by which the price list finds a provider.
_Seller = tuple[str, Any]


def prices_of(plan: Plan | None) -> dict[str, Price]:
    """The plan's prices, over those in the user's settings."""
    return read_settings().prices | (plan.prices if plan else {})


def own_price(model: str, prices: Mapping[str, Price]) -> Price | None:
    """The price that the user gave for this row, or else for its model."""
    return prices.get(model) or prices.get(ModelRef.stored(model).plain)


def is_free(model: str, prices: Mapping[str, Price]) -> bool:
    """Whether calls to this model cost nothing, as a local model's do."""
    row = ModelRef.stored(model)
    if own_price(model, prices) or (row.provider in RESERVED and PROVIDERS[row.provider].seller):
        return False
    try:
        credentials = find_credentials()
    except InputError:  # a file is being edited during a run
        return False
    provider = providers(credentials).get(row.provider)
    return bool(provider and provider.is_free(row.name, credentials))


def call_cost(model: str, usage: Usage, prices: Mapping[str, Price]) -> float | None:
    if is_free(model, prices):
        return 0.0
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached = min(usage.cached_tokens or 0, usage.input_tokens)
    if price := own_price(model, prices):
        cached_rate = price.input if price.cached is None else price.cached
        fresh = usage.input_tokens - cached
        return (fresh * price.input + cached * cached_rate + usage.output_tokens * price.output) / 1e6
    row = ModelRef.stored(model)
    seller = _seller(row.provider)
    # An alias costs what the model behind it costs, and a router's could be any.
    name = row.own.get("answered_by", row.name)
    if seller is None or name == "any":
        return None
    written, tier = _surcharges(usage)
    written = min(written, usage.input_tokens - cached)
    tokens = (usage.input_tokens - cached - written, cached, written, usage.output_tokens)
    if usage.input_tokens >= ONE_RATE_BELOW:
        return _listed_cost(name, seller, tier, tokens)
    rates = _listed_rates(name, seller, tier, time.time() // RATES_LAST_S)
    return None if rates is None else sum(map(mul, rates, (1, *tokens)))


@lru_cache(maxsize=256)
def _listed_rates(name: str, seller: _Seller, tier: str, period: float) -> list[float] | None:
    """Dollars for a request, and for a token of each sort. The list is too slow to ask about every call."""
    request = _listed_cost(name, seller, tier, (0, 0, 0, 0))
    if request is None:
        return None
    thousands = ([1000 * (sort == each) for each in range(4)] for sort in range(4))
    return [
        request,
        *(((_listed_cost(name, seller, tier, each) or 0) - request) / 1000 for each in thousands),
    ]


def _listed_cost(name: str, seller: _Seller, tier: str, tokens: Sequence[int]) -> float | None:
    """Ask the price list for a call's cost. `tokens` are fresh input, cache reads, cache writes and output."""
    import genai_prices

    fresh, cached, written, output = tokens
    counts = genai_prices.Usage(
        input_tokens=fresh + cached + written,
        cache_read_tokens=cached or None,
        cache_write_tokens=written or None,
        output_tokens=output,
    )
    context = {"service_tier": tier} if tier else None
    try:
        return float(
            genai_prices.calc_price(counts, name, price_context=context, **dict([seller])).total_price
        )
    except LookupError:
        return None


def _seller(provider: str) -> _Seller | None:
    """How the price list finds who is paid: a built-in provider by its name, a named endpoint by its host."""
    listed = PROVIDERS[provider].seller if provider in PROVIDERS else ""
    if listed and provider in RESERVED:
        return "provider_id", listed
    try:
        server = read_settings().endpoints.get(provider)
    except InputError:  # the file is being edited during a run
        return None
    if server:
        return "provider_api_url", server.base_url
    return ("provider_id", listed) if listed else None


def _surcharges(usage: Usage) -> tuple[int, str]:
    """The tokens written to the prompt cache, and the service tier if it has prices of its own."""
    if not isinstance(usage, BilledUsage):
        return 0, ""
    return usage.cache_write_tokens, "" if usage.tier in _USUAL_TIERS else usage.tier


def exact_or_estimate(
    calls: Sequence[tuple[str, Usage]], uncounted: Sequence[tuple[str, Usage]], prices: Mapping[str, Price]
) -> tuple[float | None, float | None]:
    """Return the exact cost of the calls and None or, if some gave no count, None and an upper bound."""
    if not uncounted or total_cost(uncounted, prices) == 0:
        return total_cost(calls, prices), None
    return None, total_cost([*(call for call in calls if call[1].counted), *uncounted], prices)


def total_cost(calls: Sequence[tuple[str, Usage]], prices: Mapping[str, Price]) -> float | None:
    costs = [call_cost(model, usage, prices) for model, usage in calls]
    return None if None in costs else float(sum(cost or 0.0 for cost in costs))
