"""Questions made from a seed. A case holds its needles and where they go, and never the long text itself."""

import random
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.validation import Record

MAX_LENGTH = 128_000
MAX_CASES = 2000
# Each text has an index of its own, and these take about 400 MB.
MAX_TOKENS = 20_000_000
# A needle has up to 25 tokens, and should be rare among the filler.
TOKENS_A_NEEDLE = 50
# Each of the two counts that make a total is below these, so that copying a needle earns nothing.
TOTALS = range(501, 900)

_STARTS = "Bran Cor Dal Fen Gal Hes Jor Kel Lum Mor Nev Pim Ros Tav Wil".split()  # noqa: SIM905
_MIDDLES = ("a", "e", "i", "o", "u")
_ENDS = ("bex", "dok", "fin", "gar", "lop", "mund", "nix", "pel", "rask", "tum", "vik", "zor")

_with_commas = BeforeValidator(
    lambda given: given.replace(",", " ").split() if isinstance(given, str) else given
)
_sorted = AfterValidator(lambda values: tuple(sorted(set(values))))


class Recipe(Record):
    lengths: Annotated[tuple[Annotated[int, Field(ge=100, le=MAX_LENGTH)], ...], _with_commas, _sorted] = (
        Field((500, 1500, 3000), min_length=1, max_length=12, description=f"In tokens, up to {MAX_LENGTH}.")
    )
    needles: Annotated[tuple[Annotated[int, Field(ge=1)], ...], _with_commas, _sorted] = Field(
        (1, 3, 5), min_length=1, description="How many facts a text hides."
    )
    depths: Annotated[tuple[Annotated[int, Field(ge=0, le=100)], ...], _with_commas, _sorted] = Field(
        default=(0, 25, 50, 75, 100),
        min_length=1,
        max_length=21,
        description="From 0, the start, to 100, the end.",
    )
    tasks: Annotated[tuple[Literal["list", "reason"], ...], _with_commas, _sorted] = Field(
        ("list", "reason"), min_length=1, description="list, reason, or both."
    )
    texts: int = Field(5, ge=1, description="For each task, length and number of needles.")
    seed: int = 0

    @model_validator(mode="after")
    def _fits(self) -> Self:
        most = self.needles[-1]
        if most > len(self.depths):
            raise ValueError(
                f"each needle of a text has a depth of its own, so {most} needles need {most} depths"
            )
        if self.lengths[0] < most * TOKENS_A_NEEDLE:
            raise ValueError(f"{most} needles need lengths of at least {most * TOKENS_A_NEEDLE}")
        count = len(self.lengths) * len(self.needles) * len(self.tasks) * self.texts
        if count > MAX_CASES:
            raise ValueError(
                f"that makes {count:,} questions, and the limit is {MAX_CASES:,}. Use fewer texts"
            )
        tokens = count // len(self.lengths) * sum(self.lengths)
        if tokens > MAX_TOKENS:
            raise ValueError(
                f"that makes {tokens:,} tokens, and the limit is {MAX_TOKENS:,}. Use fewer texts"
            )
        return self


class Needle(Record):
    sentence: str
    depth: int
    name: str
    # What the reasoning task must work out. It stands nowhere in the needles.
    total: int | None = None

    @property
    def expected(self) -> str:
        return self.name if self.total is None else f"{self.name} {self.total}"


def needles_of(case: Case) -> list[Needle]:
    return [Needle(**needle) for needle in case.details["needles"]]


def make_cases(recipe: Recipe, filler_version: str) -> list[Case]:
    """Make a recipe's questions. Other filler gives other facts, so two suites are never taken for the same."""
    cases = []
    for task, length, count, text in product(
        recipe.tasks, recipe.lengths, recipe.needles, range(recipe.texts)
    ):
        id = f"{task}-{length}-{count}-{text + 1}"
        chance = random.Random(f"{recipe.seed} {filler_version} {id}")
        place, *names = chance.sample(NAMES, count + 1)
        depths = _depths(recipe.depths, count, text)
        question, needles = _TASKS[task](place, names, depths, chance)
        details: dict[str, Any] = {"task": task, "length": length, "start": chance.random()}
        cases.append(
            Case(
                id=id,
                question=question,
                answers=(", ".join(needle.expected for needle in needles),),
                tags=(task, f"{length} tokens", f"{count} hidden"),
                details=details | {"needles": [needle.model_dump() for needle in needles]},
            )
        )
    return cases


def _depths(offered: tuple[int, ...], count: int, text: int) -> list[int]:
    """Choose one text's depths: spread out, and moved on by one for each text, so that every depth has its turn."""
    return sorted(offered[(text + place * len(offered) // count) % len(offered)] for place in range(count))


def _list(place: str, names: list[str], depths: list[int], chance: random.Random) -> tuple[str, list[Needle]]:
    return f"What are the secret ingredients of {place} stew? List them all.", [
        Needle(sentence=f"One secret ingredient of {place} stew is {name}.", depth=depth, name=name)
        for name, depth in zip(names, depths, strict=True)
    ]


def _reason(
    place: str, names: list[str], depths: list[int], chance: random.Random
) -> tuple[str, list[Needle]]:
    needles = []
    for name, depth, total in zip(names, depths, chance.sample(TOTALS, len(names)), strict=True):
        first = chance.randint(total - 499, 499)
        sentence = f"At the {place} fair, {name} sold {first} red kites and {total - first} blue kites."
        needles.append(Needle(sentence=sentence, depth=depth, name=name, total=total))
    return (
        f"How many kites did each seller at the {place} fair sell in all? Give each name and total.",
        needles,
    )


NAMES = ["".join(parts) for parts in product(_STARTS, _MIDDLES, _ENDS)]
_TASKS = {"list": _list, "reason": _reason}
