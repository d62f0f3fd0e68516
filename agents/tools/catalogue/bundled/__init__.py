"""The bundled tools: services of the invented Varrow Coast. A docstring is what the model is told."""

import inspect
import json
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import validate_call

from bakeoff.agents.tools.catalogue.bundled import library, restaurants, shop, sums, travel
from bakeoff.agents.tools.catalogue.definitions import Definition


@cache
def bundled_tools() -> tuple[Definition, ...]:
    """Every public function of each domain's module."""
    return tuple(
        _define(function, module.__name__.rpartition(".")[2])
        for module in (restaurants, travel, shop, library, sums)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    )


def _define(function: Callable[..., Any], domain: str) -> Definition:
    from langchain_core.utils.function_calling import convert_to_openai_function

    checked = validate_call(function)

    async def run(arguments: dict[str, Any]) -> str:
        result = checked(**arguments)
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)

    return Definition(**convert_to_openai_function(function), domain=domain, run=run)
