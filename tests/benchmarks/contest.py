"""Does the default model make a real contest? Give it suites by name or folder: contest.py workshop ../xquad"""

import argparse
from pathlib import Path

from harness import finish, scratch

from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.evals import api

ARCHITECTURES = ("react", "corrective_rag", "chain")
# grader.py chooses the grader's wording on the questions after these.
QUESTIONS = 24
# The bundled suite's documents are far apart. In another, the wrong ones may be on the same subject.
GRADER_TARGETS = {"workshop": 0.75}
GRADER_TARGET = 0.65
SCORES = ("answer", "trajectory", "procedure", "grader_recall", "grader_specificity")


def run(suite, questions):
    # No trial may fail because the machine is busy.
    patience = {"deadline_s": 1800, "timeout_s": 900}
    return api.run(
        suite, f"embedded:{DEFAULT_MODEL}", ARCHITECTURES, limit=questions, replicates=1, **patience
    )


def targets(name, trials):
    trials["web"] = trials.trajectory.str.contains("web_search", na=False)
    trials["searched"] = trials.web | trials.trajectory.str.contains("retrieve_documents", na=False)
    columns = [*(f"{score}_score" for score in SCORES), "searched", "web"]
    table = (
        trials.groupby("architecture")[columns]
        .mean()
        .rename(columns=lambda name: name.removesuffix("_score"))
    )
    print(name, table.round(2).to_string(), sep="\n")
    graph = table.loc["corrective_rag"]
    grader = (graph.grader_recall + graph.grader_specificity) / 2
    floor = GRADER_TARGETS.get(name, GRADER_TARGET)
    return {
        f"{name}: react searches in 80% of trials": table.searched["react"] >= 0.8,
        f"{name}: the grader's {grader:.2f} is at least {floor}": grader >= floor,
        f"{name}: corrective_rag takes each route": 0 < graph.web < 1,
        f"{name}: no trajectory score is 0 or 1": table.trajectory.between(0, 1, "neither").all(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=["workshop"])
    parser.add_argument("--questions", type=int, default=QUESTIONS)
    chosen = parser.parse_args()
    suites = [Path(name).resolve() if Path(name).exists() else name for name in chosen.suites]
    met = {}
    with scratch():
        for suite in suites:
            met |= targets(Path(suite).name, run(suite, chosen.questions).trials)
    finish(met)
