"""Roughly what a run will cost, and what gap it can show, before it starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from bakeoff.agents.adapters.user_code import OwnArchitecture
from bakeoff.agents.models.billing import pages_in
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.spans import Usage
from bakeoff.agents.runtime.values import PDF
from bakeoff.agents.tools.rag.contextual import unwritten
from bakeoff.agents.tools.rag.passages import CHARACTERS_A_TOKEN, Retrieval, split
from bakeoff.evals.analysis.ranking import fewest_questions, level_at, visible_gap
from bakeoff.evals.jobs.preflight import architectures_of
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.copies import count_compared
from bakeoff.evals.records.experiment import Experiment
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import call_cost, is_free, prices_of
from bakeoff.evals.records.suite import Suite, sample
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.wording import dollars, rough
from bakeoff.evals.scoring.optional import Coverage, facts_in
from bakeoff.evals.storage.store import Store
from bakeoff.evals.tasks import find_task_type

# An ordinary call, for a cell that has never been run. Thinking models write far more.
USUAL_CALL = Usage(input_tokens=600, output_tokens=60)
# An image, or a page of a PDF.
USUAL_PAGE_TOKENS = 1500
JUDGE_CALLS_A_SCORE = 2
USER_CALLS = 5
ENOUGH_TRIALS = 3


@dataclass(frozen=True)
class Estimate:
    agents_usd: float
    judge_usd: float
    # Whether every paid cell's figure comes from its own earlier trials on this suite.
    measured: bool
    unpriced: list[str]
    contexts_usd: float = 0.0
    user_usd: float = 0.0
    cached: bool = False

    def __str__(self) -> str:
        basis = (
            "from earlier runs" if self.measured else "a rough guess; thinking models cost several times more"
        )
        judge = f", and {dollars(rough(self.judge_usd))} for the judge" if self.judge_usd else ""
        if self.user_usd:
            judge += f", and {dollars(rough(self.user_usd))} for the simulated user"
        if self.contexts_usd:
            judge += f", and {dollars(rough(self.contexts_usd))} for writing chunk contexts"
        less = ", less whatever the cache replays" if self.cached else ""
        known = f"Estimated cost: {dollars(rough(self.agents_usd))}{judge} ({basis}){less}."
        unknown = f"No price is known for {', '.join(self.unpriced)}."
        return f"{known if self.agents_usd or judge else ''} {unknown if self.unpriced else ''}".strip()


def estimate(
    store: Store, plan: Plan, suite: Suite, to_run: Mapping[CellKey, int] | None = None
) -> Estimate | None:
    """Estimate a run's cost, or None if it is free. `to_run` has each cell's trials, if not the whole plan's."""
    rows = [
        model
        for model in plan.row_models
        if to_run is None or any(to_run[key] for key in to_run if key[0] == model)
    ]
    paid = [model for model in (*rows, *plan.helpers) if not is_free(model, plan.prices)]
    contexts = _context_costs(store, plan, suite)
    if not paid and all(usd == 0 for usd in contexts.values()):
        return None
    per_call: dict[str, float | None] = {model: call_cost(model, USUAL_CALL, plan.prices) for model in paid}
    if to_run is None:
        to_run = {cell.key: plan.count_trials(suite) // len(plan.cells()) for cell in plan.cells()}
    trials = sum(to_run.values())
    agents = 0.0
    measured = True
    architectures = architectures_of(plan)
    for cell in plan.cells():
        each = to_run.get(cell.key)
        if each and (price := per_call.get(cell.model)):
            past, mean = store.trials.past_cost(suite.name, *cell.key)
            measured &= past >= ENOUGH_TRIALS
            architecture = architectures[cell.label]
            guess = architecture.usual_calls * price + _given_cost(plan, suite, cell.model)
            # A user's own file is not run to find out whether it takes tools.
            if not architecture.uses_tools or isinstance(architecture, OwnArchitecture):
                guess += _reading_cost(plan, suite, cell.model)
            agents += each * (mean if past >= ENOUGH_TRIALS else guess)
    judge = per_call.get(plan.judge or "") or 0
    if judge and plan.judge:
        judge = trials * _judge_calls(plan, suite) * (judge + _given_cost(plan, suite, plan.judge))
    user = trials * USER_CALLS * (per_call.get(plan.user or "") or 0) * find_task_type(suite.kind).has_user
    unpriced = [model for model, cost in (per_call | contexts).items() if cost is None]
    return Estimate(
        agents,
        judge,
        measured and agents > 0,
        unpriced,
        sum(filter(None, contexts.values())),
        user,
        plan.cache,
    )


def reach(plan: Plan, suite: Suite, look: int = 1) -> str:
    """Say how large a lead this run could confirm. Empty for one cell."""
    cells = len(plan.cells())
    if cells < 2:
        return ""
    questions = count_compared(sample(suite.cases, plan.limit, plan.seed))
    level = level_at(look)
    gap = visible_gap(questions, cells, plan.replicates, level)
    size = counted(questions, "question")
    if gap is None:
        fewest = fewest_questions(cells, level)
        return f"With {size}, no cell can be a confirmed winner: {cells} cells need at least {fewest}."
    lead = round(gap * 20) / 20 if gap > 0.2 else gap
    return f"With {size}, a cell needs a lead of roughly {lead:.2f} to be a confirmed winner."


def _context_costs(store: Store, plan: Plan, suite: Suite) -> dict[str, float | None]:
    """The cost, by model, of the chunk contexts not yet written. Each call reads a whole document."""
    prompts: dict[str, set[str]] = {}
    for label in plan.architectures:
        variant = plan.variant(label)
        options = find_task_type(suite.kind).column_options(suite, variant, label)
        if isinstance(options, Retrieval) and (model := options.context_model):
            with TrialContext(prompts=variant.prompts).active():
                left = unwritten(split(suite.corpus, options), suite.corpus, model, store.home)
            prompts.setdefault(model, set()).update(left)
    costs: dict[str, float | None] = {}
    for model, texts in prompts.items():
        if texts:
            usual = Usage(round(fmean(map(len, texts)) / CHARACTERS_A_TOKEN), USUAL_CALL.output_tokens)
            each = call_cost(model, usual, prices_of(plan))
            costs[model] = each and each * len(texts)
    return costs


def _reading_cost(plan: Plan, suite: Suite, model: str) -> float:
    """The cost of reading the text that comes with the average question."""
    kind = find_task_type(suite.kind)
    cases = sample(suite.cases, plan.limit, plan.seed)
    size = fmean(sum(len(passage.text) for passage in kind.harness.handed(suite, case)) for case in cases)
    return call_cost(model, Usage(round(size / CHARACTERS_A_TOKEN), 0), plan.prices) or 0.0


def _given_cost(plan: Plan, suite: Suite, model: str) -> float:
    """The cost of reading the suite's instructions and the average question's files."""
    pages = fmean(
        sum(file.media_type != PDF or pages_in(file.base64) or 1 for file in case.files)
        for case in sample(suite.cases, plan.limit, plan.seed)[:20]
    )
    tokens = len(suite.instructions) / CHARACTERS_A_TOKEN + pages * USUAL_PAGE_TOKENS
    return call_cost(model, Usage(round(tokens), 0), plan.prices) or 0.0


def _judge_calls(plan: Plan, suite: Suite) -> float:
    """How many judge calls the average trial takes."""
    cases = sample(suite.cases, plan.limit, plan.seed)
    calls = 1.0 + sum(len(rubric.criteria) for rubric in plan.rubrics.values())
    calls += fmean(len(case.rubric) for case in cases)
    for score in plan.scores:
        if score == Coverage.name:
            calls += fmean(sum(len(facts_in(text)) for text in case.answers) for case in cases)
        else:
            calls += JUDGE_CALLS_A_SCORE
    return calls


def describe_cost(experiment: Experiment, judge: str, calls: int) -> str:
    judge = ModelRef.parse(judge)
    prices = prices_of(experiment.scoring_plan)
    each = call_cost(judge, USUAL_CALL, prices)
    if is_free(judge, prices):
        cost = "at no cost"
    else:
        cost = "at an unknown price" if each is None else f"very roughly {dollars(rough(each * calls))}"
    return f"{counted(calls, 'call')} to the judge, {cost}"
