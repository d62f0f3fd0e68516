"""What an agent saw and decided on its way, for scoring afterwards. `kind` tells them apart in JSON."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Discriminator


@dataclass(frozen=True)
class Passage:
    source: str
    text: str


@dataclass(frozen=True)
class Retrieved:
    query: str
    passages: tuple[Passage, ...]
    kind: Literal["retrieved"] = "retrieved"


@dataclass(frozen=True)
class SearchedWeb:
    query: str
    passages: tuple[Passage, ...]
    kind: Literal["searched"] = "searched"


@dataclass(frozen=True)
class WroteFrom:
    passages: tuple[Passage, ...]
    kind: Literal["context"] = "context"


@dataclass(frozen=True)
class Handed:
    """The agent has no tools, so these texts came with the question. They may be long, and are only named."""

    sources: tuple[str, ...]
    kind: Literal["handed"] = "handed"


@dataclass(frozen=True)
class Graded:
    source: str
    # Here and below, None is a reply that could not be read.
    decision: bool | None
    kind: Literal["graded"] = "graded"


@dataclass(frozen=True)
class SelfChecked:
    decision: bool | None
    kind: Literal["checked"] = "checked"


@dataclass(frozen=True)
class Routed:
    decision: str | None
    # The tools that the route leaves in reach, if it narrows them.
    tools: tuple[str, ...] | None = None
    kind: Literal["routed"] = "routed"


@dataclass(frozen=True)
class SelectedTools:
    tools: tuple[str, ...]
    kind: Literal["selected"] = "selected"


@dataclass(frozen=True)
class CheckedQuery:
    query: str
    error: str = ""
    kind: Literal["query_checked"] = "query_checked"


@dataclass(frozen=True)
class RanQuery:
    query: str
    error: str = ""
    empty: bool = False
    result: str = ""
    kind: Literal["queried"] = "queried"


@dataclass(frozen=True)
class CheckedCode:
    error: str
    kind: Literal["imports_checked", "tested"]


@dataclass(frozen=True)
class CutOff:
    """Some of the model's replies ran into the output cap."""

    replies: int
    # Whether the last one did.
    last: bool
    kind: Literal["cut_off"] = "cut_off"


@dataclass(frozen=True)
class OwnAgent:
    """The agent is a user's, so what it did without the suite's tools was not seen."""

    # The suite's tools that it called, or offered to a model.
    tools: tuple[str, ...]
    # Its own tools and nodes, whether or not it used them.
    steps: tuple[str, ...] = ()
    kind: Literal["own_agent"] = "own_agent"


Event = Annotated[
    Retrieved
    | SearchedWeb
    | WroteFrom
    | Handed
    | Graded
    | SelfChecked
    | Routed
    | SelectedTools
    | CheckedQuery
    | RanQuery
    | CheckedCode
    | CutOff
    | OwnAgent,
    Discriminator("kind"),
]
