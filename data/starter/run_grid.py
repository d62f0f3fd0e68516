"""The same grid from Python. Run with: python run_grid.py [MODEL ...]"""

import sys
from pathlib import Path

from my_agent import build
from my_scorer import concise

from bakeoff.evals import api

here = Path(__file__).parent
models = sys.argv[1:] or ["embedded:ibm-granite/granite-4.0-350m"]
report = api.run(here / "suite", models, [build, "corrective_rag"], scores=[concise], replicates=2)

print(report.summary[["model", "architecture", "answer_mean", "trajectory_mean", "concise_mean"]].to_string())
print(report.verdict().headline)
report.heatmap().write_html(here / f"{report.name}.html")
