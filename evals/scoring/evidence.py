"""What an agent read and asked for, whether through a graph's nodes or through tools."""

from collections.abc import Sequence

from bakeoff.agents.runtime.events import OwnAgent, RanQuery, Retrieved, SearchedWeb, WroteFrom
from bakeoff.agents.runtime.values import as_text
from bakeoff.evals.records.trial import Trial

UNSEEN = "The agent did not use the suite's tools for this, so what it read was not seen."


def used_own_tools(trial: Trial, tool: str = "") -> bool:
    """Whether a user's agent was not given the suite's tools, or this one, so that its work went unseen."""
    return any(tool not in own.tools if tool else not own.tools for own in trial.events(OwnAgent))


def context_of(trial: Trial) -> list[str]:
    """What the answer was written from: the generator's documents, or else all that the agent saw."""
    found: Sequence[WroteFrom | Retrieved | SearchedWeb] = trial.events(WroteFrom) or [
        e for e in trial.evidence if isinstance(e, Retrieved | SearchedWeb)
    ]
    if found:
        return list(dict.fromkeys(passage.text for event in found for passage in event.passages))
    results = [f"{event.query}\n{event.result}" for event in trial.events(RanQuery) if not event.error]
    return results or [as_text(call.result) for call in trial.calls if not call.error]


def calls_of(trial: Trial) -> list[str]:
    """The agent's searches and queries as text or, if it made none, its tool calls."""
    tools = {Retrieved: "retrieve_documents", SearchedWeb: "web_search", RanQuery: "run_query"}
    searches = [
        f"{tools[type(event)]}: {event.query}"
        for event in trial.evidence
        if isinstance(event, Retrieved | SearchedWeb | RanQuery)
    ]
    others = [f"{call.name}: {as_text(call.given)}" for call in trial.calls]
    return list(dict.fromkeys(searches or others))
