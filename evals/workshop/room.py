"""A workshop, the people in it, and what each may do. Pages ask here; hiding a widget is not the guard."""

import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.models.credentials import ADDRESSES, KEYS, Credentials
from bakeoff.agents.models.providers import PROVIDERS, provider_of
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import write_whole
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.locations import bundled_suites, named_suites
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.suite import Suite
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS
from bakeoff.evals.storage.spending import Allowance
from bakeoff.evals.suites.loading import current_suite
from bakeoff.evals.tasks import find_task_type

MAX_TRIALS = 400
# The most that an attendee may ask for. They bound how long one trial can hold a shared model.
CEILINGS = {"max_calls": 20, "concurrency": 8, "deadline_s": 300, "timeout_s": 120, "retries": 3}
MAX_CAP = 2048
# These name a model or a download, or make the host build an index.
HOST_OPTIONS = ("embedder", "context_model", "reranker", "chunk_size", "chunk_overlap")
# No 0, O, 1, I or L, which are misread from a projector.
_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
_CODES_FILE = "workshop.json"


@dataclass(frozen=True)
class Rights:
    """What a page may offer. The workspace checks each request again."""

    # To name paths and Python files on the server, and see its settings.
    files: bool = True
    generated_code: bool = True
    prices: bool = True
    rescoring: bool = True
    fixed_options: tuple[str, ...] = ()


ATTENDEE = Rights(
    files=False, generated_code=False, prices=False, rescoring=False, fixed_options=HOST_OPTIONS
)


@dataclass(frozen=True)
class Visitor:
    # A chosen name, then # and a random part, since two people can choose one name. Empty outside a workshop.
    owner: str = ""
    is_host: bool = True

    def may_change(self, experiment: Experiment) -> bool:
        return self.is_host or experiment.owner == self.owner


def _hosts_alone(suite: Suite) -> str:
    """What running this suite would do that only the host may, if anything."""
    kind = find_task_type(suite.kind)
    if kind.runs_code:
        return "run generated code"
    return "run a suite's own code or MCP server" if kind.starts_programs(suite) else ""


def loads_python(plan: Plan) -> bool:
    own_agent = any(plan.variant(label).architecture not in ARCHITECTURES for label in plan.architectures)
    return own_agent or any(score not in OPTIONAL_SCORERS for score in plan.scores)


def display_name(owner: str) -> str:
    return owner.rpartition("#")[0]


@dataclass(frozen=True)
class Codes:
    join: str
    host: str = field(repr=False)
    signing: str = field(repr=False)

    @classmethod
    def kept_in(cls, home: Path, renew: bool = False) -> "Codes":
        """Read the saved codes, or make new ones. They are saved so that a restart does not lock the room out."""
        file = home / _CODES_FILE
        if renew or not file.exists():
            cls(_new_code(6), _new_code(12), secrets.token_hex(32))._save(home)
        return cls(**json.loads(file.read_text()))

    def retire_host_code(self, home: Path) -> None:
        """Gives the room's next start another host code."""
        replace(self, host=_new_code(12))._save(home)

    def _save(self, home: Path) -> None:
        write_whole(home / _CODES_FILE, json.dumps(asdict(self)), mode=0o600)


def _new_code(length: int) -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(length))


@dataclass(frozen=True)
class Room:
    codes: Codes
    # Models that cost the host nothing, and those paid for with the host's keys.
    offered: tuple[str, ...]
    lent: tuple[str, ...] = ()
    each_usd: float = 0.0
    all_usd: float = 0.0
    # The host's saved suites that attendees may use, beside the bundled ones.
    suites: tuple[str, ...] = ()

    def suite_names(self) -> list[str]:
        """The suites that an attendee can run."""
        return [name for name in (*bundled_suites(), *self.suites) if not self.refusal(name)]

    def refusal(self, suite_name: str) -> str:
        """What an attendee would be doing by using this suite, if they may not."""
        if suite_name not in (*bundled_suites(), *self.suites) or suite_name not in named_suites():
            return "use a suite that the host has not offered"
        try:
            return _hosts_alone(current_suite(suite_name))
        except InputError:
            return "use a suite that cannot be read"

    def own_credentials(self, typed: Mapping[str, str], host: Credentials) -> Credentials:
        """The host's addresses with the attendee's own keys, and none of the host's."""
        addresses = {name: host.get(name) for name in ADDRESSES if host.get(name)}
        return Credentials(
            addresses | {name: key.strip() for name, key in typed.items() if name in KEYS and key.strip()},
            paired=host.paired,
        )

    def capped(self, plan: Plan) -> Plan:
        """The plan with the room's output cap, where the attendee chose none and the usual one is higher."""
        return plan.with_default_caps(MAX_CAP)

    def _above_ceilings(self, plan: Plan) -> dict[str, bool]:
        """Whether the rows or the judge pass each limit on size. A setting in the host's offer is not counted."""
        usual_context = Plan.model_fields["context_tokens"].default
        caps = [plan.max_tokens or 0, *plan.default_caps.values()]
        contexts = {plan.context_tokens}
        for model in (*plan.models, *plan.helpers):
            fixed = {name for offer in _covering((*self.offered, *self.lent), model) for name in offer.own}
            own = {name: value for name, value in model.own.items() if name not in fixed}
            caps += [int(own[name]) for name in ("max_tokens", "thinking") if own.get(name, "").isdecimal()]
            contexts.add(int(own.get("context_tokens", usual_context)))
        return {
            "change the context size": contexts != {usual_context},
            f"set output_cap above {MAX_CAP}": max(caps) > MAX_CAP,
        }

    def check(self, plan: Plan, suite: Suite) -> None:
        """Raises InputError for anything in an attendee's plan that is the host's alone."""
        variants = [plan.variant(label) for label in plan.architectures]
        refused = {
            "run generated code": plan.allow_code,
            "load Python files or call an agent by its URL": loads_python(plan),
            f"change {', '.join(HOST_OPTIONS)}": any(
                name in variant.options for variant in variants for name in HOST_OPTIONS
            ),
            **self._above_ceilings(plan),
            f"run more than {MAX_TRIALS} trials at a time": plan.count_trials(suite) > MAX_TRIALS,
            **{
                f"set {name} above {most}": (getattr(plan, name) or 0) > most
                for name, most in CEILINGS.items()
            },
        }
        what = self.refusal(plan.suite) or _hosts_alone(suite)
        if what := what or next((what for what, asked in refused.items() if asked), ""):
            raise InputError(f"In a workshop, attendees cannot {what}.")

    def pay_for(
        self, plan: Plan, visitor: Visitor, typed: Mapping[str, str], host: Credentials
    ) -> tuple[Credentials, Allowance | None]:
        """The keys that an attendee's run may use, and the allowance to charge if any is the host's."""
        own = self.own_credentials(typed, host)
        values = dict(own.values)
        servers = {}
        lent = set[str]()
        models = (*plan.models, *plan.helpers)
        for model in models:
            provider = model.provider
            offered = _covering((*self.offered, *self.lent), model)
            server = host.servers.get(provider) if offered else None
            if not server and provider in keyed(own):
                continue
            if not offered:
                raise InputError(
                    f"The host has not offered {model}. Choose a listed model, or add your own key."
                )
            if server:
                servers[provider] = server
            if _covering(self.lent, model):
                lent.add(provider)
                keys = server.variables if server else [provider_of(model, host).key_name]
                values |= {key: host.get(key) for key in keys if key}
        free = [
            model for model in models if not _covering(self.lent, model) and _covering(self.offered, model)
        ]
        allowance = (
            Allowance(visitor.owner, self.each_usd, self.all_usd, sorted(lent), free) if lent else None
        )
        return Credentials(values, servers, paired=host.paired), allowance


def keyed(credentials: Credentials) -> list[str]:
    """The hosted providers for which it has a key. Ollama's would open the host's own server."""
    return [name for name, each in PROVIDERS.items() if name != "ollama" and credentials.get(each.key_name)]


def _covering(offers: Iterable[str], row: ModelRef) -> list[ModelRef]:
    """The offers that cover a row. An attendee may add settings to an offer, but not change or drop the host's."""
    specs = map(ModelRef.parse, offers)
    return [offer for offer in specs if offer.plain == row.plain and offer.own.items() <= row.own.items()]


# Set once, by `bakeoff ui --workshop`, before the app starts in the same process.
OPEN: list[Room] = []
