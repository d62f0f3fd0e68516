"""Compare wordings of the grader's prompt on the default model: grader.py workshop ../xquad

Choose here, then check with contest.py, whose questions come earlier in the same seeded order. Each question's
three retrieved passages are graded at temperature 0, and a passage is relevant if it is from the question's sources.
"""

import asyncio
import statistics
import sys
from pathlib import Path

from harness import scratch

from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.agents.models.replies import YES_OR_NO, ask_yes_no
from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.agents.tools.rag.toolbox import GRADE
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.records.suite import sample
from bakeoff.evals.suites.loading import load_suite

HELD_OUT = 24
QUESTIONS = 10
SHOWN = "Document:\n$document\n\nQuestion: $question\n\n"
WORDINGS = {
    "in use": GRADE.text,
    "can be answered": f"{SHOWN}Can the question be answered from the document? {YES_OR_NO}",
    "says anything": f'Document:\n$document\n\nDoes the document say anything about "$question" {YES_OR_NO}',
    "relevant, in JSON": f"{SHOWN}Is the document relevant to answering the question? "
    'Reply in JSON: {"score": "yes"} or {"score": "no"}.',
}


async def compare(suite, home):
    resources = Resources(Shared(home), find_credentials())
    model = await resources.model(f"embedded:{DEFAULT_MODEL}")
    retriever = await Retriever.open(suite.corpus, Retrieval(), resources)
    cases = [case for case in sample(suite.cases, None, seed=0)[HELD_OUT:] if case.route][:QUESTIONS]
    right = {name: {True: [], False: []} for name in WORDINGS}
    for case in cases:
        for passage in await retriever.search(case.question):
            relevant = passage.source in case.sources
            for name, wording in WORDINGS.items():
                with TrialContext(prompts={GRADE.name: wording}).active():
                    verdict = await ask_yes_no(model, GRADE(document=passage.text, question=case.question))
                right[name][relevant].append(verdict.yes == relevant)
    await resources.close()
    for name, grades in right.items():
        recall = statistics.mean(grades[True])
        specificity = statistics.mean(grades[False])
        print(f"{suite.name}, {name}: recall {recall:.2f}, specificity {specificity:.2f}", end=", ")
        print(f"mean {(recall + specificity) / 2:.2f}")


if __name__ == "__main__":
    suites = [load_suite(name) for name in sys.argv[1:] or ["workshop"]]
    with scratch() as folder:
        for suite in suites:
            asyncio.run(compare(suite, Path(folder)))
