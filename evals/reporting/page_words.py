"""A message as a page words it. Messages are written once, and name the command line's flags and a file's fields.

So that this works, a flag goes in a sentence of its own, or after ", or" at the end of one.
"""

import re

# What the pages call each of a plan's settings.
LABELS = {
    "temperature": "Temperature",
    "max_calls": "Model calls a trial",
    "deadline_s": "Deadline, seconds",
    "concurrency": "Trials at once, for each hosted service",
    "seed": "Seed of the sample",
    "max_tokens": "Output cap, tokens",
    "output_cap": "Output cap",
    "max_cost_usd": "Spending cap, US$",
    "timeout_s": "Time allowed for a call",
    "context_tokens": "Context size",
    "chunk_size": "Chunk size",
    "chunk_overlap": "Chunk overlap",
    "context_model": "Context model",
    "hyde": "HyDE",
    "web_rule": "Turn to the web when",
}

# Ours alone: a question or an error that is quoted may hold others.
_COMMAND = re.compile(
    r"(?<![\w-])--(allow-code|arch|column|judge|max-cost|max-tokens|price|retry-errors|score|set)\b|`bakeoff "
)
# A whole command, in which a quoted name may hold anything.
_WORD = r"""(?:'[^']*'|"'"|[^\s'"])+"""
_RESCORE = re.compile(rf": bakeoff rescore {_WORD} --score {_WORD}")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z`])")
_FIELD = re.compile(rf"\b({'|'.join(name for name in LABELS if '_' in name)})\b(?!=)")
_REFUSED = re.compile(r"\b([\w.:/-]+): (?:Input|String) should (match pattern '.*?'(?=[;.](?: |$)))?")


def label_of(field: str) -> str:
    return LABELS.get(field, field.replace("_", " ").capitalize() if len(field) > 1 else field)


def for_page(message: str) -> str:
    message = _RESCORE.sub(", use “Score again” on the Results page.", message)
    if _COMMAND.search(message):
        message = " ".join(filter(None, map(_without_command, _SENTENCE_END.split(message))))
    if re.search(r"\.toml\b", message):
        # Whoever is mending a file needs the names that it uses.
        return message
    message = _REFUSED.sub(_refusal, message)
    return _FIELD.sub(lambda field: f"“{label_of(field[1])}”", message)


def _refusal(found: re.Match[str]) -> str:
    label = label_of(found[1].rpartition(".")[2])
    return f"“{label}” is not written as its help says" if found[2] else f"“{label}” must "


def _without_command(sentence: str) -> str:
    if not (command := _COMMAND.search(sentence)):
        return sentence
    rest = sentence[: command.start()].rpartition(", or ")[0]
    return rest and f"{rest}."
