"""All of one trial's scores, and the rule for which failures count as 0 and which as missing."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from time import perf_counter

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.errors import InputError, MalformedToolCall, OutOfRoom, ProviderError
from bakeoff.agents.runtime.events import CutOff, Retrieved, SearchedWeb, WroteFrom
from bakeoff.agents.runtime.messages import worded
from bakeoff.agents.runtime.stoppable import on_its_own_loop
from bakeoff.agents.runtime.tracing import Tracer
from bakeoff.evals.records.plan import Plan
from bakeoff.evals.records.pricing import exact_or_estimate
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import JudgedAnswer, MatchedAnswer, MatchedIfShort
from bakeoff.evals.scoring.custom import CustomScorer, JudgedCustomScorer
from bakeoff.evals.scoring.groundedness import Groundedness
from bakeoff.evals.scoring.judge import JudgedScorer, judging, open_judge
from bakeoff.evals.scoring.labels import SameLabel
from bakeoff.evals.scoring.objects import Fields, SameObject
from bakeoff.evals.scoring.optional import OPTIONAL_SCORERS, needs_judge
from bakeoff.evals.scoring.pasting import PASTED, Sources, own_words
from bakeoff.evals.scoring.rubric import QuestionRubric, RubricScorer
from bakeoff.evals.scoring.scorer import STATUS, Scorer
from bakeoff.evals.scoring.trajectory import (
    Trajectory,
    count_repeats,
    path_unseen,
    skipped_a_step,
    steps_taken,
)
from bakeoff.evals.tasks import find_task_type
from bakeoff.evals.trial.score_names import ScoreNames

GUESSED = "guessed at an unanswerable question"
# Reading this many characters takes long enough to hold up other trials.
LONG_ANSWER = 5000


@dataclass(frozen=True)
class Scored:
    trial: Trial
    # Set when the judge can no longer be used, so that the run must stop.
    fatal: ProviderError | None = None
    # Why the judge gave no verdict, if it failed or its reply could not be read.
    judge_failure: str = ""


def chosen_scorers(plan: Plan, suite: Suite, judge: ChatModel | None = None) -> list[type[Scorer] | Scorer]:
    """The plan's scorers. Of two with one name, the first that applies to a case scores it.

    With no `judge`, the user's own scores that need one are only checked.
    """
    kind = find_task_type(suite.kind)
    own_names = {reference.name for reference in plan.scores if reference.is_custom}
    # A rule is exact about objects and labels, so a judge takes them over only with the user's own wording.
    by_shape = () if plan.judge_prompt else (SameObject, SameLabel)
    matched = MatchedIfShort if own_names else MatchedAnswer
    usual: tuple[type[Scorer], ...] = (Trajectory, *kind.scorers, *by_shape, Fields, JudgedAnswer, matched)
    # A user's function stands in for a built-in score of its name, apart from the two that every run has.
    replaced = own_names - {"answer", "trajectory"}
    scorers: list[type[Scorer] | Scorer] = [scorer for scorer in usual if scorer.name not in replaced]
    taken = {scorer.name for scorer in scorers}
    taken |= (OPTIONAL_SCORERS.keys() - replaced) | (OPTIONAL_SCORERS.keys() & set(plan.scores))

    def claim(name: str, what: str) -> None:
        if name in taken:
            raise InputError(f"There is already a score called {name}. Rename the {what}.")
        taken.add(name)

    for reference in plan.scores:
        if scorer := OPTIONAL_SCORERS.get(reference):
            if needs_judge(reference):
                require_judge(plan, f"The score {reference}")
            scorers.append(scorer)
            continue
        if not reference.is_custom:
            raise InputError(
                f"'{reference}' is not a score. Use {', '.join(OPTIONAL_SCORERS)} or file.py:function."
            )
        claim(reference.name, "function")
        own = CustomScorer.load(reference, Path(plan.folder), plan.deadline_s)
        if "judge" not in own.wanted:
            scorers.append(own)
            continue
        require_judge(plan, f"The score {own.name}")
        if judge:
            scorers.append(JudgedCustomScorer(judge, own.name, own))
    for name, rubric in plan.rubrics.items():
        claim(name, "rubric")
        require_judge(plan, f"The rubric {name}")
        if judge:
            scorers.append(RubricScorer(judge, name, rubric, kind.reference))
    if plan.judge_prompt:
        require_judge(plan, "A judge's prompt")
    if any(case.rubric for case in suite.cases):
        if QuestionRubric.name in plan.rubrics:
            raise InputError("The questions' rubric column gives the score called rubric. Rename the rubric.")
        if QuestionRubric.name not in taken:
            scorers.append(QuestionRubric)
    return scorers


def require_judge(plan: Plan, what: str) -> None:
    if not plan.judge:
        raise InputError(
            worded(f"{what} needs a judge.", terminal="Choose one, or pass --judge.", page="Choose one.")
        )


class Scorecard:
    def __init__(self, suite: Suite, plan: Plan, judge: ChatModel | None) -> None:
        self._suite = suite
        self._plan = plan
        self.judge = judge
        self.kind = find_task_type(suite.kind)
        self._rule = plan.trajectory_rule(suite)
        usual_paths = self._rule.accepted == self.kind.rule.accepted
        sources = suite.corpus or suite.web or any(case.route for case in suite.cases)
        if usual_paths and self.kind.has_documents and not sources:
            # With nothing to retrieve, the usual paths expect nothing.
            self._rule = self._rule.model_copy(update={"accepted": {}})
        given = {"suite": suite, "plan": plan, "rule": self._rule, "steps": self.kind.steps, "judge": judge}
        given["prompt"] = plan.judge_prompt
        given["attempts"] = {
            label: {
                step: self.kind.column_options(suite, plan.variant(label), label).attempts
                for step in self.kind.one_try
            }
            for label in (plan.architectures if usual_paths else ())
        }
        self._labels = SameLabel(suite)
        self.scorers: list[Scorer] = []
        for scorer in chosen_scorers(plan, suite, judge):
            if isinstance(scorer, Scorer):
                self.scorers.append(scorer)
            elif judge or not issubclass(scorer, JudgedScorer):
                self.scorers.append(scorer(**{need.name: given[need.name] for need in fields(scorer)}))
        own = {reference.name: reference.name for reference in plan.scores if reference.is_custom}
        reserved = [*(scorer.name for scorer in self.scorers), *OPTIONAL_SCORERS, *plan.rubrics]
        self.names = ScoreNames(dict.fromkeys(reserved, "") | own)

    @classmethod
    async def open(
        cls, suite: Suite, plan: Plan, resources: Resources, *, judged: bool = True
    ) -> "Scorecard":
        for reference in plan.scores:
            if reference.is_custom:
                await CustomScorer.description(reference, Path(plan.folder), plan.deadline_s).fetch()
        judge = await open_judge(plan.judge, resources) if plan.judge and judged else None
        scorecard = cls(suite, plan, judge)
        for scorer in scorecard.scorers:
            own = scorer.own if isinstance(scorer, JudgedCustomScorer) else scorer
            if isinstance(own, CustomScorer):
                resources.closers.insert(0, own.pool.close)
        # A large corpus takes seconds to read, which would stall the trials running by then.
        await asyncio.to_thread(lambda: scorecard._documents)
        return scorecard

    @cached_property
    def _documents(self) -> Sources:
        return Sources([*self._suite.corpus.values(), *self._suite.web.values()])

    async def score(
        self, case: Case, trial: Trial, wanted: Callable[[Scorer], bool] = lambda _: True
    ) -> Scored:
        """Score a trial. The result carries the scores of the `wanted` scorers alone."""
        began = perf_counter()
        trial = self._with_path(case, trial)
        in_charge: dict[str, Scorer] = {}
        for scorer in self.scorers:
            if scorer.name not in in_charge and scorer.applies(case):
                in_charge[scorer.name] = scorer
        scores: dict[str, Score] = {}
        # A context of its own keeps the judge's calls out of the trial's budget, time and cost.
        tracer = Tracer(judging(case, self.kind.instructions(self._suite)))
        with tracer.active():
            for scorer in filter(wanted, in_charge.values()):
                if score := await self._score(scorer, case, trial):
                    scores |= self.names.unpack(scorer.name, score)
        answer = (trial.scores | scores).get("answer")
        if answer and answer.value == 1 and trial.cause in self.kind.causes_if_wrong:
            trial = replace(trial, cause="")
        if answer and answer.value == 0 and case.unanswerable and trial.status == "ok":
            trial = replace(trial, cause=GUESSED)
        judged = [call for call in tracer.calls() if call[0] == self._plan.judge]
        trial = replace(
            trial,
            scores=scores,
            scoring_s=round(perf_counter() - began, 6),
            judge_cost_usd=exact_or_estimate(judged, tracer.context.uncounted_calls(), self._plan.prices)[0],
        )
        outage = tracer.context.outage
        return Scored(trial, outage if outage and outage.fatal else None, tracer.context.judge_failure)

    async def _score(self, scorer: Scorer, case: Case, trial: Trial) -> Score | None:
        if trial.status == "provider_error":
            due = scorer.needs_answer or isinstance(scorer, Trajectory)
            return Score(None, trial.error, STATUS) if due else None
        # A rule-based scorer uses no client of this event loop, so it can have one of its own.
        if len(trial.answer) >= LONG_ANSWER and not isinstance(scorer, JudgedScorer | CustomScorer):
            return await on_its_own_loop(lambda: self._score_served(scorer, case, trial))
        return await self._score_served(scorer, case, trial)

    async def _score_served(self, scorer: Scorer, case: Case, trial: Trial) -> Score | None:
        if scorer.cannot_score(case):
            return await scorer.score(case, trial)
        if trial.status != "ok" and scorer.needs_answer:
            return Score(0.0, trial.error, STATUS)
        trial = self._as_shown(scorer, case, trial)
        quotes = scorer.quotes_allowed(case)
        own = trial.answer if quotes is None else own_words(trial.answer, self._sources(case, trial), quotes)
        if own == trial.answer:
            return await scorer.score(case, trial)
        if not own:
            return scorer.scored(0, f"{PASTED} It has none.")
        score = await scorer.score(case, replace(trial, answer=own))
        return score and replace(score, reason=f"{score.reason} {PASTED}")

    def _as_shown(self, scorer: Scorer, case: Case, trial: Trial) -> Trial:
        """Where the work is a whole dialogue, its last reply may be only a goodbye, so a judge gets the rest."""
        if not (dialogue := self.kind.dialogue(trial)):
            return trial
        if isinstance(scorer, Groundedness):
            replies = [each.text for each in dialogue if each.role == "assistant" and not each.calls]
            return replace(trial, answer="\n".join(replies[len(case.history) // 2 :]))
        if isinstance(scorer, JudgedScorer) and not isinstance(scorer, JudgedCustomScorer):
            return self.kind.as_judged(trial)
        return replace(trial, messages=tuple(dialogue))

    def _sources(self, case: Case, trial: Trial) -> Iterator[Sources]:
        yield self._documents
        events = [each for each in trial.evidence if isinstance(each, Retrieved | SearchedWeb | WroteFrom)]
        seen = {
            *self.kind.harness.handed(self._suite, case),
            *(each for event in events for each in event.passages),
        }
        yield Sources(passage.text for passage in seen)

    def _with_path(self, case: Case, trial: Trial) -> Trial:
        """The trial with the steps that it took, what it chose, and the first thing that went wrong."""
        ok = trial.status == "ok"
        steps = [
            step.name for step in steps_taken(trial.spans, case, self._rule, self.kind.steps, answered=ok)
        ]
        cause = self._cause(case, trial, steps)
        choice = self._labels.choice if self._labels.applies(case) else self.kind.choice
        expected, chosen = (trial.status != "provider_error" and choice(case, trial)) or ("", "")
        repeats = count_repeats(steps, self._rule)
        return replace(
            trial, trajectory=tuple(steps), repeats=repeats, cause=cause, expected=expected, chosen=chosen
        )

    def _cause(self, case: Case, trial: Trial, steps: list[str]) -> str:
        if trial.status not in ("ok", "agent_error"):
            return trial.cause
        if any(event.last for event in trial.events(CutOff)):
            return OutOfRoom.cause
        particular = self.kind.cause(self._suite, case, trial)
        if particular in self.kind.root_causes:
            return particular
        if trial.failed_calls:
            return MalformedToolCall.cause
        if trial.status != "ok":
            return trial.cause
        if particular or path_unseen(trial, steps, case, self._rule, self.kind.steps):
            return particular
        return "a step was skipped" if skipped_a_step(steps, case, self._rule) else ""
