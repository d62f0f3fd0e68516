"""A search for a better text for one of a cell's prompts: what was asked for, and how far it has got."""

from pydantic import Field

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.records.cell import CellKey, Variant
from bakeoff.evals.records.settings import ModelName
from bakeoff.evals.records.validation import Record

CANDIDATES = 8
MOST_CANDIDATES = 20
MAX_TRIALS = 700
# Half of it compares two texts on six questions, the fewest that can show a gain.
FEWEST_TRIALS = 24


class Request(Record):
    experiment_id: str
    cell: CellKey
    # A prompt's name, or that of an own agent's text option.
    prompt: str
    teacher: ModelName
    score: str
    candidates: int = Field(default=CANDIDATES, ge=1, le=MOST_CANDIDATES)
    max_trials: int = Field(default=MAX_TRIALS, ge=FEWEST_TRIALS)

    @property
    def id(self) -> str:
        """The same for the same request, so that asking again resumes and gets no second try at held-out questions."""
        return fingerprint("improve", self.model_dump(mode="json"))


class Comparison(Record):
    """The best candidate against the original, on the held-out questions."""

    questions: int
    # Those left out, since one of the two has no score there.
    missing: int
    original: float
    candidate: float
    gain: float
    low: float
    high: float
    p_value: float

    @property
    def gain_confirmed(self) -> bool:
        return self.low > 0


class Spending(Record):
    """One stage's model calls or trials, and what is known to have been paid for them."""

    count: int = 0
    usd: float = 0.0
    unknown: bool = False


class Improvement(Record):
    request: Request
    max_cost_usd: float | None = Field(default=None, gt=0)
    variant: Variant
    is_option: bool
    original: str
    # Question ids. The teacher and the race see only the first kind.
    practice: tuple[str, ...]
    held_out: tuple[str, ...]
    suite_hash: str

    candidates: tuple[str, ...] = ()
    # The experiments of the two stages that run trials.
    race_id: str = ""
    held_out_id: str = ""
    teaching: Spending = Spending()
    racing: Spending = Spending()
    comparing: Spending = Spending()
    # The place of the race's pick among the candidates.
    best: int | None = None
    comparison: Comparison | None = None
    # The other scores on which the new text is confirmed to be worse.
    losses: dict[str, Comparison] = {}
    # How many other improvements had been compared on some of the same held-out questions.
    earlier_tries: int = 0
    finished: bool = False
    # Why it stopped early.
    message: str = ""

    @property
    def id(self) -> str:
        return self.request.id

    @property
    def stages(self) -> tuple[Spending, ...]:
        return self.teaching, self.racing, self.comparing

    @property
    def spent_usd(self) -> float:
        return sum(stage.usd for stage in self.stages)

    @property
    def best_text(self) -> str | None:
        return None if self.best is None else self.candidates[self.best]

    def variant_with(self, text: str) -> Variant:
        table = "options" if self.is_option else "prompts"
        changed = getattr(self.variant, table) | {self.request.prompt: text}
        return self.variant.model_copy(update={table: changed})
