"""A function in another interpreter, as one that the usual adapter can read and call."""

from collections.abc import Awaitable, Callable
from inspect import Signature
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

from bakeoff.agents.adapters.answers import joined
from bakeoff.agents.adapters.choosing import Adapter, adapt
from bakeoff.agents.adapters.options import Options
from bakeoff.agents.adapters.signatures import Parameters
from bakeoff.agents.processes import functions
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.toolbox import Toolbox

_HOW = "With @python, name a function such as `def answer(question, base_url, api_key)`."


def adapt_foreign(
    signature: Signature | None, name: str, options: Options, run: Callable[..., Awaitable[Any]] | None = None
) -> Adapter:
    """Adapt a function in another interpreter. It can be called only if given `run`, which calls into the child."""

    async def function(**given: Any) -> Any:
        if isinstance(tools := given.get("tools"), Toolbox):
            offered = (convert_to_openai_tool(tool)["function"] for tool in tools)
            given["tools"] = [
                functions.Tool(it["name"], it.get("description", ""), it["parameters"]) for it in offered
            ]
        if given.get("options") is options:
            given["options"] = dict(Options(options.given))
        assert run
        result, streamed = await run(functions.answer, given, options.text("answer_key"))
        return joined(result) if streamed else result

    if signature is None:
        raise InputError(f"{name} is not a function. {_HOW}")
    # The model itself cannot cross, so a parameter of that name gets its name.
    parameters = [
        it.replace(annotation=str) if it.name == "model" else it for it in signature.parameters.values()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    read = Parameters(function, name)
    if not read.answers or (
        "model" in read.required and "base_url" not in read.named and "model" not in options.given
    ):
        raise InputError(f"{name} takes a model object, which cannot cross to another interpreter. {_HOW}")
    return adapt(function, name, options)
