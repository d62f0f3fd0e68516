"""Topics to write a report on, from documents, with a citation for each sentence."""

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.suite import Case, Suite, TrajectoryRule
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.tasks.rag.task import Rag
from bakeoff.evals.tasks.reports.facts import COLUMN, MAX_FACTS, facts_of
from bakeoff.evals.tasks.reports.scorers import SCORERS, CitedSentences, reading_unseen, sources_read
from bakeoff.evals.tasks.task_type import Lesson, Source, TracePanel

MISSED = "retrieval missed a source"
IDEA = """A report has no one right answer, so it is scored by the share of expected facts that it states.

Its citations are checked apart from that. Was the source really retrieved? Does each sentence have one?
Does the source say what the sentence says? A report that cites nothing scores 0 on all three.

storm plans and searches many times, and chain searches once. Give chain more documents to see whether the
planning earns its cost."""
EXAMPLE = """Request
  Write a report on the seabirds of the Ombrey Isles.

Expected facts
  There are *3,200* pairs of ashen skirls.
  There are *760* pairs of crested skirls.

Retrieved
  ashen-skirl.md

Report
  The ashen skirl has 3,200 pairs [ashen-skirl.md].
  The crested skirl has 900 pairs [crested-skirl.md].
  Both are noisy.

Scores
  answer            1 of 2 facts
  real_citations    1 of 2 citations
  cited_sentences   1 of 3 sentences"""


class Reports(Rag):
    name = "reports"
    takes_reply_schema = False
    harness_class = "bakeoff.evals.tasks.reports.harness:ReportsHarness"
    default_architectures = ("storm", "react", "chain")
    steps = (*Rag.steps, "write_outline", "choose_viewpoints", "ask_questions", "write_sections")
    scorers = SCORERS
    second_score = CitedSentences.name
    columns = (COLUMN,)
    last_cause = "right context, facts left out"
    causes_if_wrong = (MISSED,)
    blamed_steps = {MISSED: ("retrieve_documents",)}

    def read(self, source: Source) -> Suite:
        suite = super().read(source)
        for case in suite.cases:
            if not 1 <= len(facts_of(case)) <= MAX_FACTS:
                raise InputError(
                    f"{source.questions}: {case.id} has {len(facts_of(case))} facts. "
                    f"Give it 1 to {MAX_FACTS} in the column {COLUMN}, one a line."
                )
        # No one order of steps is the right way to research a report.
        return suite.model_copy(update={"kind": self.name, "trajectory": TrajectoryRule()})

    def reference(self, case: Case) -> str:
        return "\n".join(fact.text for fact in facts_of(case))

    def trace_panels(self, case: Case, trial: Trial) -> list[TracePanel]:
        return [TracePanel("Report", trial.answer), TracePanel("Expected facts", self.reference(case))]

    def cause(self, suite: Suite, case: Case, trial: Trial) -> str:
        unread = (set(case.sources) & suite.corpus.keys()) - sources_read(trial).keys()
        return MISSED if unread and not reading_unseen(trial) else ""

    def lesson(self) -> Lesson:
        command = "bakeoff run --suite reports --model MODEL --arch storm --arch chain --arch chain@k=8"
        return Lesson(IDEA, EXAMPLE, command=command)
