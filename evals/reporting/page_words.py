"""What the pages call each setting, and their wording of a message."""

from pydantic_core import ErrorDetails

from bakeoff.agents.models.spec import USUAL_TEMPERATURE
from bakeoff.agents.runtime.messages import Message
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.validation import InvalidFields, problem_text

# What the pages call each of a plan's settings.
LABELS = {
    "temperature": "Temperature",
    "max_calls": "Model calls a trial",
    "max_turns": "Turns that a simulated user may take",
    "deadline_s": "Deadline, seconds",
    "concurrency": "Trials at once, for each hosted service",
    "seed": "Seed of the sample",
    "max_tokens": "Output cap, tokens",
    "output_cap": "Output cap",
    "max_cost_usd": "Spending cap, US$",
    "cache": "Replay earlier model calls",
    "timeout_s": "Time allowed for a call",
    "context_tokens": "Context size",
    "chunk_size": "Chunk size",
    "chunk_overlap": "Chunk overlap",
    "context_model": "Context model",
    "hyde": "HyDE",
    "parent": "Return whole documents",
    "prices": "Own prices for",
    "scores": "Further scores",
    "web_rule": "Turn to the web when",
}
# The settings that a page folds away, or has no box for.
_FOLDED_AWAY = (
    "temperature", "max_tokens", "max_calls", "deadline_s", "concurrency", "seed", "web", "web_rule", "scores",
    "prompts", "max_cost_usd", "prices", "race", "margin", "max_turns", "cache",
)  # fmt: skip
# By pydantic's type of error: our words, and its name for the bound.
_RULES = {
    "greater_than": ("greater than", "gt"),
    "greater_than_equal": ("at least", "ge"),
    "less_than": ("less than", "lt"),
    "less_than_equal": ("at most", "le"),
}


def label_of(field: str) -> str:
    return LABELS.get(field, field.replace("_", " ").capitalize() if len(field) > 1 else field)


def unusual_settings(plan: Plan) -> str:
    """Name what a run sets apart from its suite and from the defaults. Empty if there is nothing."""
    usual = Plan.model_fields
    changed = {
        name: value
        for name in _FOLDED_AWAY
        if (value := getattr(plan, name)) != usual[name].get_default(call_default_factory=True)
    }
    if plan.temperature == USUAL_TEMPERATURE:
        del changed["temperature"]
    named = [f"{label_of(name)}: {_value(value)}" for name, value in (plan.options | changed).items()]
    return f"Changed settings. {' · '.join(named)}." if named else ""


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple | list | dict):
        return ", ".join(value)
    return f"{value:g}" if isinstance(value, float) else str(value)


def for_page(message: str | Exception) -> str:
    """A message as a page words it. Plain text may quote a user, and is returned as it is."""
    if isinstance(message, InvalidFields):
        return f"{message.where}: {'; '.join(map(_refusal, message.problems)).rstrip('.')}."
    text = str(message)
    return text.on_page if isinstance(text, Message) else text


def _refusal(problem: ErrorDetails) -> str:
    facts = problem.get("ctx", {})
    text = for_page(facts["error"]) if "error" in facts else problem_text(problem)
    if not (fields := [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]):
        return text
    label = f"“{label_of(fields[-1])}”"
    if problem["type"] in _RULES:
        rule, bound = _RULES[problem["type"]]
        return f"{label} must be {rule} {facts[bound]:g}"
    if problem["type"] == "string_pattern_mismatch":
        return f"{label} is not written as its help says"
    return f"{label}: {text}"
