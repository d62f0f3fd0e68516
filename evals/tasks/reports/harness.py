"""How a reports suite is run: as a suite of documents, with passages that can be cited."""

from bakeoff.agents.tools.rag.reports import ReportTools
from bakeoff.evals.tasks.rag.harness import RagHarness


class ReportsHarness(RagHarness):
    toolbox = ReportTools
