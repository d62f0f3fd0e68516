"""What a user has chosen to decide an experiment by. It is stored with the experiment."""

from pydantic import Field

from bakeoff.evals.records.validation import Record


class Terms(Record):
    """None means the usual score or margin, and no limit."""

    score: str | None = None
    # How far below the best cell is still good enough.
    margin: float | None = Field(default=None, ge=0, le=1)
    # The most that a mean trial may cost, and that the median one may take.
    cost_usd: float | None = Field(default=None, ge=0)
    median_s: float | None = Field(default=None, ge=0)
