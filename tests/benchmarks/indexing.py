"""Indexing 1,000 and 10,000 chunks with the real MiniLM, and what hybrid retrieval adds to a trial."""

import asyncio
import json
import random
import resource
import statistics
import subprocess
import sys
import time

from harness import finish, scratch

WORDS_A_CHUNK = 40


async def measure(count):
    from bakeoff.agents.models.resources import Resources, Shared
    from bakeoff.agents.tools.rag.embedders import open_embedder
    from bakeoff.agents.tools.rag.passages import Retrieval
    from bakeoff.agents.tools.rag.retrieval import Retriever
    from bakeoff.evals.records.locations import home
    from bakeoff.evals.records.settings import find_credentials
    from bakeoff.evals.suites.loading import load_suite

    suite, chooser, shares = load_suite("workshop"), random.Random(0), []
    words = " ".join([*suite.corpus.values(), *suite.web.values()]).split()
    documents = {str(number): " ".join(chooser.choices(words, k=WORDS_A_CHUNK)) for number in range(count)}
    resources = Resources(
        Shared(home()), find_credentials(), progress=lambda doing, share: shares.append(share)
    )
    await open_embedder("local", resources)
    shares.clear()
    began = time.perf_counter()
    retriever = await Retriever.open(documents, Retrieval(retriever="hybrid"), resources)
    opened, searches = time.perf_counter() - began, []
    for case in suite.cases:
        began = time.perf_counter()
        await retriever.search(case.question)
        searches.append(1000 * (time.perf_counter() - began))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    found = {"chunks": len(retriever.chunks), "seconds": opened, "peak_mb": peak, "reports": len(shares)}
    print(json.dumps(found | {"query_ms": statistics.median(searches)}))


def in_a_new_process(count):
    found = json.loads(subprocess.check_output([sys.executable, __file__, str(count)]))
    print({name: round(value, 1) for name, value in found.items()}, flush=True)
    return found


if __name__ == "__main__" and sys.argv[1:]:
    asyncio.run(measure(int(sys.argv[1])))
elif __name__ == "__main__":
    with scratch():
        small, large, again = map(in_a_new_process, (1_000, 10_000, 10_000))
    finish(
        {
            "shows progress": large["reports"] > 100,
            "under 1.5 GB": large["peak_mb"] < 1500,
            "about ten times as long as 1,000": large["seconds"] < 12 * small["seconds"],
            "not repeated": again["reports"] == 0,
            "a hybrid query takes under 30 ms": again["query_ms"] < 30,
        }
    )
