"""Run the commands behind the manual's figures on real models, and print their reports.

Name sections to run only those.
"""

import subprocess
import sys
from pathlib import Path

from harness import BAKEOFF, scratch

GRANITE, SMOL = "embedded:ibm-granite/granite-4.0-350m", "embedded:HuggingFaceTB/SmolLM2-135M-Instruct"
# No trial may fail because the machine is busy.
RUN = f"run --model {GRANITE} --replicates 1 --deadline 1800 --timeout 900"
RETRIEVAL = f"retrieval --suite {Path(__file__).parents[3]}/shared/data/xquad --set parent=true --retriever"
SECTIONS = {
    "retrievers": [
        *(f"{RETRIEVAL} {name}" for name in ("dense", "bm25", "hybrid")),
        f"{RETRIEVAL} hybrid --set reranker=cross-encoder/ms-marco-MiniLM-L6-v2",
    ],
    "injection": [f"{RUN} --suite injection --arch closed_book"],
    "extraction": [f"{RUN} --suite extraction --arch closed_book"],
    "triage": [f"{RUN} --suite triage --arch closed_book"],
    "needles": [f"{RUN} --suite needles --limit 18 --arch closed_book --arch chain"],
    "race": [
        f"{RUN} --suite workshop --model {SMOL} --arch chain --arch chain@k=1 --arch closed_book --max-tokens 40 --race"
    ],
    "improve": [
        f"{RUN} poor.toml --name poor",
        f"improve poor --prompt grade --teacher {GRANITE} --candidates 4 --max-trials 100",
    ],
}
POOR_GRADER = """
suite = "workshop"
architectures = ["poor"]

[variants.poor]
architecture = "corrective_rag"

[variants.poor.prompts]
grade = "Document:\\n$document\\n\\nQuestion: $question\\n\\nIs the document written in English? Answer Yes or No."
"""

if __name__ == "__main__":
    with scratch():
        Path("poor.toml").write_text(POOR_GRADER)
        for section in sys.argv[1:] or SECTIONS:
            for command in SECTIONS[section]:
                print(f"$ bakeoff {command}", flush=True)
                subprocess.run([BAKEOFF, *command.split()], check=True)
