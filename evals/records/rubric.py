"""What a good answer does, as criteria that a judge answers yes or no."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from bakeoff.evals.records.validation import Record

# How many stored answers a rubric is tried on.
PREVIEWED = 5
# Each is a call to the judge for every answer.
MAX_CRITERIA = 30

Criterion = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


def _checked_name(name: str) -> str:
    # As an export's column, it must read back under the same name.
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise ValueError("a rubric's name is one word of up to 40 small letters, digits and underscores")
    return name


RubricName = Annotated[str, AfterValidator(_checked_name)]


class Rubric(Record):
    criteria: tuple[Criterion, ...] = Field(min_length=1, max_length=MAX_CRITERIA)
    # One for each criterion. With none, they count alike.
    weights: tuple[Annotated[float, Field(gt=0, le=1e6)], ...] = ()
    # What the judge sees beside the conversation and the answer.
    reference: bool = False
    documents: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_criteria(cls, value: Any) -> Any:
        return {"criteria": value} if isinstance(value, str | list | tuple) else value

    @field_validator("criteria", mode="before")
    @classmethod
    def _from_one(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if self.weights and len(self.weights) != len(self.criteria):
            raise ValueError(
                f"give one weight for each criterion: {len(self.criteria)}, not {len(self.weights)}"
            )
        return self

    @property
    def weighted(self) -> list[tuple[str, float]]:
        return list(zip(self.criteria, self.weights or [1.0] * len(self.criteria), strict=True))
