"""Everything a user chooses about an experiment. It is stored with it, and is also its TOML file."""

from dataclasses import replace
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from bakeoff.agents.adapters.secrets import refuse_secrets
from bakeoff.agents.models.spec import AUTOMATIC, USUAL_TEMPERATURE, CallSettings, ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.runtime.refs import ScorerRef
from bakeoff.evals.records.cell import OWN_MODEL, Cell, Variant
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.rubric import Rubric, RubricName
from bakeoff.evals.records.settings import ModelName, Price, find_credentials
from bakeoff.evals.records.suite import Suite, TrajectoryRule
from bakeoff.evals.records.validation import Record, read_toml, validated

# As a judge's name when scoring again, this asks for the rule-based reference match.
RULE_BASED = "match"
MAX_TRIALS = 200_000
RACE_MARGIN = 0.05
USUAL_TURNS = 40
MAX_TURNS = 100


_distinct = AfterValidator(lambda names: tuple(dict.fromkeys(names)))
_Stripped = Annotated[str, AfterValidator(str.strip)]


class Plan(Record):
    suite: str
    models: Annotated[tuple[ModelRef, ...], _distinct] = ()
    architectures: Annotated[tuple[_Stripped, ...], _distinct] = Field(min_length=1)
    replicates: int = Field(default=3, ge=1, le=100)
    limit: int | None = Field(default=None, ge=1)
    seed: int = 0
    # Drop cells as the evidence rules them out, and end once one is confirmed to be within `margin` of the best.
    race: bool = Field(default=False, exclude_if=not_)
    margin: float = Field(default=RACE_MARGIN, ge=0, lt=1, exclude_if=lambda margin: margin == RACE_MARGIN)
    judge: ModelRef | None = None
    # The model that plays the user in a conversation, and how many turns it may take.
    user: ModelRef | None = Field(default=None, exclude_if=not_)
    max_turns: int = Field(
        default=USUAL_TURNS, ge=1, le=MAX_TURNS, exclude_if=lambda turns: turns == USUAL_TURNS
    )
    # Further scores: a reference-free one by name, or the user's own as file.py:function.
    scores: Annotated[tuple[ScorerRef, ...], _distinct] = ()
    # Each is a further score, under its name.
    rubrics: dict[RubricName, Rubric] = Field(default={}, max_length=20)
    # What the judge is asked in place of whether the answer is correct.
    judge_prompt: _Stripped = ""

    # None is the usual one, or a model's own where its maker advises that.
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
    # Where max_tokens is not given, each row's cap as it was when the experiment was made.
    default_caps: dict[ModelName, Annotated[int, Field(ge=1)]] = {}
    context_tokens: int = Field(default=4096, ge=256)
    max_calls: int = Field(default=20, ge=1, le=1000)
    deadline_s: float = Field(default=300, gt=0)

    concurrency: int = Field(default=8, ge=1, le=64)
    # None allows for each model's output cap.
    timeout_s: float | None = Field(default=None, gt=0)
    retries: int = Field(default=3, ge=0, le=20)
    # Replay the model calls that have been made before.
    cache: bool = Field(default=False, exclude_if=not_)

    web: Literal["offline", "tavily"] = "offline"
    web_rule: Literal["none_relevant", "any_irrelevant"] = "none_relevant"
    allow_code: bool = False
    # Consent to run generated code where nothing isolates it. It is one person's, so no file carries it.
    unprotected: bool = Field(default=False, exclude_if=not_)
    options: dict[str, Any] = {}
    prompts: dict[str, str] = {}
    variants: dict[str, Variant] = {}
    # Changes to the suite's trajectory rule, such as `mode` or `step_map`.
    trajectory: dict[str, Any] = {}
    columns: dict[str, str] = {}

    prices: dict[ModelName, Price] = {}
    max_cost_usd: float | None = Field(default=None, gt=0)
    # Where relative paths to the user's own Python files start.
    folder: str = ""
    # The columns that cannot take a row's model, and so run once. It is worked out for each new run.
    own_model: tuple[str, ...] = Field(default=(), exclude_if=not_)

    @model_validator(mode="after")
    def _check_variants(self, info: ValidationInfo) -> Self:
        """Check the columns of new input, but not a stored plan's or those that a revision leaves unchanged."""
        if info.mode == "json":
            return self
        before: Plan | None = info.context
        for label in (*self.architectures, *self.variants):
            variant = self.variant(label)
            if variant.architecture.is_custom:
                known = before and label in (*before.architectures, *before.variants)
                if not (before and known and before.variant(label) == variant):
                    refuse_secrets(variant.architecture, variant.options)
            elif not self.models and label in self.architectures:
                raise InputError(f"models needs at least 1 item, for {label}.")
        return self

    def revised(self, **changes: Any) -> "Plan":
        """The same plan with some settings changed, and those checked."""
        return validated(Plan, vars(self) | changes, "The run's settings", context=self, form=True)

    @property
    def row_models(self) -> tuple[ModelRef, ...]:
        """The models that some column meets."""
        return () if all(map(self._runs_once, self.architectures)) else self.models

    @property
    def helpers(self) -> tuple[ModelRef, ...]:
        """The judge and the simulated user, where it has them."""
        return tuple(filter(None, (self.judge, self.user)))

    @property
    def may_shrink(self) -> bool:
        """Whether it may need fewer trials, since a user's agent may turn out not to take the row's model."""
        unloaded = (self.variant(cell.label).architecture for cell in self.cells() if cell.model != OWN_MODEL)
        return len(self.models) > 1 and any(agent.is_custom for agent in unloaded)

    def _runs_once(self, label: str) -> bool:
        """Whether a column takes no row's model. That is known of a URL even before any file is loaded."""
        return label in self.own_model or not self.models or self.variant(label).architecture.is_url

    def cells(self) -> list[Cell]:
        """The grid's cells, row by row. Nothing else may assume that every model meets every architecture."""
        return [
            Cell(model, self.settings_of(model), label, self.variant(label))
            for model in self.models
            for label in self.architectures
            if not self._runs_once(label)
        ] + [
            Cell(OWN_MODEL, self.call_settings, label, self.variant(label))
            for label in self.architectures
            if self._runs_once(label)
        ]

    @property
    def further_scores(self) -> list[str]:
        """The names of the scores that it asks for."""
        return [*(score.name for score in self.scores), *self.rubrics]

    def count_trials(self, suite: Suite) -> int:
        return min(self.limit or len(suite.cases), len(suite.cases)) * self.replicates * len(self.cells())

    def variant(self, label: str) -> Variant:
        """A column's full settings. Its label names a variant, or reads `architecture@name=value,...`."""
        own = self.variants.get(label) or Variant.parse(label)
        return Variant(
            architecture=own.architecture,
            options=self.options | own.options,
            prompts=self.prompts | own.prompts,
            version=own.version,
        )

    def trajectory_rule(self, suite: Suite) -> TrajectoryRule:
        return validated(
            TrajectoryRule, suite.trajectory.model_dump() | self.trajectory, "The trajectory settings"
        )

    def settings_of(self, model: str) -> CallSettings:
        """A row's full settings. They depend on no other row."""
        cap = self.max_tokens or self.default_caps.get(model, AUTOMATIC)
        row = ModelRef.stored(model)
        settings = row.settings(replace(self.call_settings, max_tokens=cap))
        # A stored plan has its caps written down, and so does not depend on today's endpoints.
        if settings.max_tokens:
            return settings
        # Imported here, so that reading a stored plan loads no HTTP client.
        from bakeoff.agents.models.providers import settings_for

        return settings_for(row, settings, find_credentials())

    def with_default_caps(self, most: int | None = None) -> "Plan":
        """The same plan, with the cap written down for each row that was given none."""
        caps = {
            model: self.settings_of(model).max_tokens
            for model in self.models
            if not self.max_tokens and "max_tokens" not in model.own
        }
        return self.model_copy(
            update={"default_caps": {model: min(cap, most or cap) for model, cap in caps.items()}}
        )

    @property
    def call_settings(self) -> CallSettings:
        """What the models share, before their own settings."""
        return CallSettings(
            USUAL_TEMPERATURE if self.temperature is None else self.temperature,
            self.max_tokens or AUTOMATIC,
            self.context_tokens,
            self.timeout_s,
            self.retries,
            temperature_chosen=self.temperature is not None,
        )

    def require_consent(self, to: str) -> None:
        """Raises InputError unless the user has let code run. `to` says what would happen."""
        if not self.allow_code:
            raise InputError(
                worded(
                    to,
                    terminal="To allow that, pass --allow-code, or tick the box on the page.",
                    page="To allow that, tick the box.",
                )
            )

    def anchored(self) -> "Plan":
        """The same plan, able to run from any working folder."""
        names = [*self.scores, *(self.variant(label).architecture for label in self.architectures)]
        folder = str(Path(self.folder).resolve()) if any(name.is_custom for name in names) else ""
        is_path = self.suite not in named_suites() and Path(self.suite).exists()
        return self.model_copy(
            update={"folder": folder, "suite": str(Path(self.suite).resolve()) if is_path else self.suite}
        )

    def to_toml(self) -> str:
        settings = self.model_dump(mode="json", exclude_none=True, exclude={"unprotected"})
        return tomli_w.dumps(settings, multiline_strings=True)


def make_plan(**settings: Any) -> Plan:
    return validated(Plan, settings, "The run's settings", form=True)


def read_plan(path: Path, folder: Path, /, **overrides: Any) -> Plan:
    """Read an experiment's TOML file, whose paths are relative to `folder`."""
    settings = read_toml(path)
    if "unprotected" in settings:
        raise InputError(f"{path.name}: a file cannot ask to run code unprotected. Delete that line.")
    if isinstance(suite := settings.get("suite"), str) and (folder / suite).exists():
        settings["suite"] = str(folder / suite)
    settings["folder"] = str((folder / str(settings.get("folder", ""))).resolve())
    for name, value in overrides.items():
        both_tables = isinstance(value, dict) and isinstance(settings.get(name), dict)
        settings[name] = settings[name] | value if both_tables else value
    return validated(Plan, settings, path.name)
