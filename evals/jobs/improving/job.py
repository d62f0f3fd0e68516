"""Ask a teacher for candidates, race them, and compare the best with the original. Both runs are experiments."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from bakeoff.agents.models.chat import ChatModel
from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.resources import Shared
from bakeoff.agents.models.spec import AUTOMATIC
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import CapReached, InputError, KnownError, TrialEnded
from bakeoff.agents.runtime.reply_facts import usage_of
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.jobs.experiment_job import ExperimentJob
from bakeoff.evals.jobs.experiments import create_experiment, runnable
from bakeoff.evals.jobs.grid import run_trials
from bakeoff.evals.jobs.improving import method, teacher
from bakeoff.evals.jobs.improving.starting import ORIGINAL, plan_for
from bakeoff.evals.jobs.improving.texts import Text, Unusable
from bakeoff.evals.jobs.job import Job, JobStatus, Stopped
from bakeoff.evals.jobs.ledger import Account
from bakeoff.evals.records.cell import Variant
from bakeoff.evals.records.improvement import Improvement, Spending
from bakeoff.evals.records.pricing import call_cost, prices_of
from bakeoff.evals.scoring.scorer import NOTHING_TO_JUDGE
from bakeoff.evals.storage.improvements import Improvements
from bakeoff.evals.storage.store import Store

TEACHER_TEMPERATURE = 0.9
# A proposal may be unusable or a repeat, so the teacher is asked up to this many times for each.
TRIES_A_CANDIDATE = 2
# If services lose more of a stage's scores than this, it waits to be resumed.
MOST_MISSING = 0.1


def label_of(candidate: int) -> str:
    return f"candidate {candidate + 1}"


class ImproveJob(Job):
    """A job that holds an improvement's lease from its creation, which may raise Busy. It stores each step."""

    def __init__(self, store: Store, id: str, credentials: Credentials, shared: Shared) -> None:
        self._store = store
        self._kept = Improvements(store)
        self._stage: ExperimentJob | None = None
        with self._kept.lease(id) as lease:
            self.now = self._kept.get(id)
            self._request = self.now.request
            self._source = store.get(self._request.experiment_id)
            self._plan = runnable(self._source)
            super().__init__(shared, credentials, self._plan.call_settings)
            self._ledger = self.charge_to(store, self._account(id))
            self._lease = lease.pop_all()

    def _account(self, payer: str) -> Account:
        """The account of the teacher or of one experiment. All three share one cap."""
        now = self.now
        return Account(payer, prices_of(self._plan), now.max_cost_usd, (now.id, now.race_id, now.held_out_id))

    def status(self) -> JobStatus:
        status = super().status()
        if not (stage := self._stage):
            return status
        return replace(status, doing=self.doing, experiment=stage.status().experiment)

    async def improve(self) -> None:
        if self.now.finished:
            return
        if self.now.best is None and not self.now.race_id:
            await self._teach()
        best = self.now.best
        if best is None:
            best = await self._race() if len(self.now.candidates) > 1 else 0
            self._note(best=best)
        await self._compare(best)

    @property
    def _race_budget(self) -> int:
        return method.race_budget(self._request.max_trials, len(self.now.held_out))

    async def _teach(self) -> None:
        request = self._request
        wanted = method.candidates_wanted(self.now)
        suite = await asyncio.to_thread(self._store.suite, self._source)
        cases = {case.id: case for case in suite.cases}
        failed = await asyncio.to_thread(teacher.failed_trials, self._store, request, self.now.practice)
        if not failed:
            raise InputError("The cell no longer has a failed trial for the teacher to read.")
        text = Text(self.now.original, self.now.is_option)
        settings = replace(self.resources.settings, temperature=TEACHER_TEMPERATURE, max_tokens=AUTOMATIC)
        model = await self.resources.model(request.teacher, settings, "teacher")
        fault = ""
        for _ in range(TRIES_A_CANDIDATE * wanted):
            if len(self.now.candidates) >= wanted:
                break
            self.report("The teacher is reading failed trials", len(self.now.candidates) / wanted)
            trials = [
                self._store.trials.get(id).trial for id in teacher.turn_of(failed, self.now.teaching.count)
            ]
            failures = [
                teacher.describe_failure(suite.kind, cases[trial.case_id], trial, request.score, text)
                for trial in trials
            ]
            try:
                await self._ask(model, text, failures)
            except Unusable as why:
                fault = str(why)
        await self._ledger.close()
        # Nothing was measured, so this is not "no gain".
        if not self.now.candidates:
            raise Stopped(
                f"The teacher gave no new text, and a stronger one may be needed. Its last reply {fault}"
            )

    async def _ask(self, model: ChatModel, text: Text, failures: Sequence[str]) -> None:
        before = self.now.teaching
        try:
            with TrialContext().active():
                reply = await teacher.ask(model, self._request.prompt, text, failures, before.count)
        except CapReached:
            raise
        except TrialEnded as error:
            raise Stopped(f"The teacher failed. {error}") from None
        unknown = before.unknown or call_cost(model.label, usage_of(reply), prices_of(self._plan)) is None
        self._note(teaching=Spending(count=before.count + 1, unknown=unknown))
        proposal = teacher.proposal_in(reply, text, self.resources.credentials)
        if proposal.split() in [each.split() for each in (self.now.original, *self.now.candidates)]:
            raise Unusable("was the same text again.")
        self._note(candidates=(*self.now.candidates, proposal))

    async def _race(self) -> int:
        now = self.now
        if now.race_id not in self._store.listing():
            columns = {label_of(place): now.variant_with(text) for place, text in enumerate(now.candidates)}
            source = await asyncio.to_thread(Results, self._store, self._source)
            id = await self._create(
                "race",
                columns,
                now.practice,
                "These are a teacher's candidates, on the questions that it learnt from, so the best score runs high.",
                limit=self._race_budget // len(columns),
                replicates=1,
                # A race drops cells by the score that leads, which may not be the one to improve.
                race=source.lead_score == self._request.score,
            )
            self._note(race_id=id)
        results = await self._run(self.now.race_id, "racing", "Racing the candidates")
        by_cell = results.by_case(self._request.score)
        model = self._request.cell[0]
        scores = {place: by_cell.get((model, label_of(place)), {}) for place in range(len(now.candidates))}
        best = method.best_of(scores, list(results.cases))
        if best is None:
            raise InputError(f"No trial of the race has a {self._request.score} score. Choose another score.")
        return best

    async def _compare(self, best: int) -> None:
        """Run the best candidate on the held-out questions, and the original too, whose first run may be unlucky."""
        now = self.now
        if now.held_out_id not in self._store.listing():
            left = self._request.max_trials - min(now.racing.count, self._race_budget)
            questions, replicates = method.held_out_size(left, len(now.held_out), self._plan.replicates)
            id = await self._create(
                "held-out",
                {ORIGINAL: now.variant, label_of(best): now.variant_with(now.candidates[best])},
                now.held_out,
                "Neither the teacher nor the race saw these questions.",
                limit=questions,
                replicates=replicates,
            )
            self._note(held_out_id=id, earlier_tries=sum(map(self._shares_held_out, self._kept.all())))
        results = await self._run(self.now.held_out_id, "comparing", "Comparing on held-out questions")
        model = self._request.cell[0]
        distinct = [id for id in results.cases if id not in results.copies]
        found = {}
        for score in results.score_names:
            by_cell = results.by_question(score)
            original, candidate = (by_cell.get((model, label), {}) for label in (ORIGINAL, label_of(best)))
            if comparison := method.compare(original, candidate, distinct):
                found[score] = comparison
        asked = found.pop(self._request.score, None)
        # One score can be raised at another's expense, as by declining every question.
        losses = {score: comparison for score, comparison in found.items() if comparison.high < 0}
        self._note(comparison=asked, losses=losses, finished=True)

    def _shares_held_out(self, other: Improvement) -> bool:
        same_suite = other.suite_hash == self.now.suite_hash
        return (
            bool(other.held_out_id) and same_suite and not set(other.held_out).isdisjoint(self.now.held_out)
        )

    async def _create(
        self, stage: str, columns: dict[str, Variant], ids: Sequence[str], about: str, **settings: Any
    ) -> str:
        """Store one stage's experiment. Its suite has only these questions, so extending it cannot reach others."""
        self._ledger.account = self._account(self.now.id)
        await self._ledger.wait_for_room()
        store = self._store
        plan = plan_for(self._plan, self.now, columns).model_copy(update=settings)
        whole = await asyncio.to_thread(store.suite, self._source, documents=True, whole=True)
        wanted = set(ids)
        suite = whole.model_copy(update={"cases": tuple(case for case in whole.cases if case.id in wanted)})
        name = store.unused_name(f"{self._source.name[:80]}-{stage}")
        experiment = await asyncio.to_thread(
            create_experiment, store, plan, suite, self.resources.credentials, name, self._source.owner
        )
        conditions = [about, *experiment.provenance.conditions]
        store.update(experiment.id, provenance=experiment.provenance.changed(conditions=conditions))
        return experiment.id

    async def _run(self, id: str, account: str, doing: str) -> Results:
        """Run one stage's experiment. `account` is the improvement's field for what it spends."""
        store = self._store
        self.report(doing, None)
        self._stage = ExperimentJob(store, id, self.resources.credentials, self.resources.shared)
        self._stage.ledger.account = self._account(id)
        try:
            ending = await self._stage.run(partial(run_trials, retry_errors=True))
        finally:
            self._stage = None
        experiment = store.get(id)
        spent = Spending(count=experiment.done, usd=experiment.counted_usd)
        self._note(**{account: spent})
        results = await asyncio.to_thread(Results, store, experiment)
        unknown = bool(results.unknown_costs or experiment.estimated_usd)
        self._note(**{account: spent.model_copy(update={"unknown": unknown})})
        if ending:
            raise ending
        gaps = [
            gap for gap in store.trials.gaps(id, self._request.score) if gap.scorer not in NOTHING_TO_JUDGE
        ]
        missing = sum(gap.trials for gap in gaps)
        if missing > MOST_MISSING * experiment.done:
            raise Stopped(
                f"{missing} of {experiment.done} trials of {experiment.name} have no score. "
                f"The first: {gaps[0].reason}"
            )
        return results

    def _note(self, **changes: Any) -> None:
        usd, estimated = self._store.spending.by_role(self.now.id).get("teacher", (0.0, 0.0))
        teaching = changes.get("teaching", self.now.teaching)
        unknown = teaching.unknown or bool(estimated)
        changes["teaching"] = Spending(count=teaching.count, usd=usd - estimated, unknown=unknown)
        self.now = self.now.model_copy(update=changes)
        self._kept.put(self.now)

    def _finish(self) -> None:
        try:
            with suppress(KnownError):
                self._note(message=self.status().error)
        finally:
            self._lease.close()
            super()._finish()
