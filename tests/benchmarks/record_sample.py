"""Record data/sample.json.xz with real models. Run it on an otherwise idle machine: it ships its latencies."""

import os
import subprocess

from harness import BAKEOFF, scratch

from bakeoff.agents.models.embedded import DEFAULT_MODEL
from bakeoff.evals.storage.sample import SAMPLE, write_sample
from bakeoff.evals.storage.store import Store

# About five minutes on two cores.
COMMAND = (
    f"run --suite workshop --model embedded:{DEFAULT_MODEL} --model embedded:HuggingFaceTB/SmolLM2-135M-Instruct"
    " --arch react --arch chain --arch corrective_rag --limit 20 --replicates 1 --max-tokens 100 --max-calls 10"
)

if __name__ == "__main__":
    with scratch():
        subprocess.run([BAKEOFF, *COMMAND.split()], check=True)
        store = Store()
        hardware = f"{os.cpu_count()} CPU cores with no GPU"
        write_sample(store, store.all()[0], f"A recorded real run, on {hardware}: bakeoff {COMMAND}.", SAMPLE)
    print(f"{SAMPLE.stat().st_size:,} bytes")
