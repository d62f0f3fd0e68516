"""Scores that need a judge but no reference answer. A new one is a function and a line at the end."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.keyless.matching import declines

if TYPE_CHECKING:
    from bakeoff.evals.scoring.judge import Judge

# Not after an initial or a short title, and not before a word in lower case.
_SENTENCE_END = re.compile(r"(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<=[.!?])\s+(?![a-z])|(?<=[。！？])|\n+")  # noqa: RUF001


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if re.search(r"\w", part)]


def context_of(trial: Trial) -> list[str]:
    """What the answer was written from: the generator's documents, or else all that the agent saw."""
    for kinds in (("context",), ("retrieved", "searched")):
        if events := [event for event in trial.evidence if event["kind"] in kinds]:
            return list(dict.fromkeys(passage["text"] for event in events for passage in event["passages"]))
    results = [
        f"{event['query']}\n{event['result']}"
        for event in trial.evidence
        if "result" in event and "query" in event
    ]
    return results or [span.output for span in trial.spans if span.kind == "tool" and not span.error]


def _calls(trial: Trial) -> list[str]:
    """Read from the evidence where there is any, so that a graph's nodes count as ReAct's calls do."""
    tools = {"retrieved": "retrieve_documents", "searched": "web_search", "queried": "run_query"}
    searches = [
        f"{tools[event['kind']]}: {event['query']}" for event in trial.evidence if event["kind"] in tools
    ]
    others = [f"{span.name}: {span.input}" for span in trial.spans if span.kind == "tool"]
    return list(dict.fromkeys(searches or others))


def _asked(case: Case) -> str:
    return "".join(f"{role}: {text}\n" for role, text in case.history) + case.question


async def context_relevance(judge: "Judge", suite: Suite, case: Case, trial: Trial) -> Score:
    if not (passages := context_of(trial)):
        return Score(0.0, "It had no context.", judge.name)
    return await judge.share(
        "Is the passage relevant to the question?", "passage", passages, question=_asked(case)
    )


async def groundedness(judge: "Judge", suite: Suite, case: Case, trial: Trial) -> Score:
    claims = sentences(trial.answer)
    context = "\n\n".join(context_of(trial))
    if declines(trial.answer) or not claims:
        return Score(None, "It made no claim to check.", "no claim")
    if not context:
        return Score(0.0, "It had no context.", judge.name, tuple((claim, False) for claim in claims))
    criterion = "Read as an answer to the question, is the sentence supported by the documents alone?"
    return await judge.share(criterion, "sentence", claims, documents=context, question=_asked(case))


async def answer_relevance(judge: "Judge", suite: Suite, case: Case, trial: Trial) -> Score:
    criterion = "Does the answer address the question, whether or not it is true? Declining does not."
    return await judge.score(criterion, question=_asked(case), answer=trial.answer)


async def tool_choice(judge: "Judge", suite: Suite, case: Case, trial: Trial) -> Score:
    calls = "\n".join(_calls(trial)) or "(no tool was called)"
    setting = (
        f"retrieve_documents covers {suite.subject}; web_search covers the rest. " if suite.corpus else ""
    )
    return await judge.score(
        f"{setting}Were these the right tools to use for the question?", question=_asked(case), calls=calls
    )


async def query_faithfulness(judge: "Judge", suite: Suite, case: Case, trial: Trial) -> Score:
    if not (calls := _calls(trial)):
        return Score(None, "It sent no query.", "no query")
    criterion = "Does the call ask for what the question needs, without changing or inventing any detail?"
    return await judge.share(criterion, "call", calls, question=_asked(case))


@dataclass(frozen=True)
class ReferenceFree:
    score: Callable[["Judge", Suite, Case, Trial], Awaitable[Score]]
    meaning: str


REFERENCE_FREE = {
    measure.score.__name__: measure
    for measure in (
        ReferenceFree(context_relevance, "The share of the answer's passages that bear on the question."),
        ReferenceFree(groundedness, "The share of the answer's sentences that its passages support."),
        ReferenceFree(answer_relevance, "Whether the answer addresses the question, true or not."),
        ReferenceFree(tool_choice, "Whether the tools called suited the question."),
        ReferenceFree(query_faithfulness, "The share of queries that were faithful to the question."),
    )
}
