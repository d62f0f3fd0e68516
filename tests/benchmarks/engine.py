"""Tokens a second of the embedded engine and of Ollama, on the same file of weights and as many threads."""

import statistics
import sys

import httpx
from harness import finish, scratch

from bakeoff.agents.models import embedded
from bakeoff.agents.runtime.progress import silent
from bakeoff.evals.suites.loading import load_suite
from support import ollama

ROUNDS = 5
CONTEXT = 4096
PROMPT_CHARACTERS = 1600
OUTPUT_TOKENS = 40
TOLERANCE = 0.85


def post(url, body, **options):
    return httpx.post(url, json=body, timeout=600, trust_env=False, **options).raise_for_status().json()


def embedded_speeds(engine, prompt):
    body = {"prompt": prompt, "n_predict": OUTPUT_TOKENS, "temperature": 0}
    key = {"Authorization": f"Bearer {engine.key}"}
    timings = post(f"{engine.server.listening_address}/completion", body, headers=key)["timings"]
    return timings["prompt_per_second"], timings["predicted_per_second"]


def ollama_speeds(host, prompt):
    options = {"num_predict": OUTPUT_TOKENS, "temperature": 0, "num_ctx": CONTEXT}
    if threads := embedded._threads():
        options["num_thread"] = threads
    body = {"model": "same", "prompt": prompt, "raw": True, "stream": False, "options": options}
    reply = post(f"http://{host}/api/generate", body)
    return [reply[f"{part}_count"] / reply[f"{part}_duration"] * 1e9 for part in ("prompt_eval", "eval")]


if __name__ == "__main__":
    if not ollama.PROGRAM:
        sys.exit("This needs Ollama on the PATH.")
    text = " ".join(load_suite("workshop").corpus.values())
    speeds = {"embedded": [], "Ollama": []}
    with scratch() as folder:
        weights = embedded._fetch(embedded.DEFAULT_MODEL, folder / "models", silent)
        engine = embedded._start(weights, CONTEXT)
        with ollama.serving(folder, "same", f"FROM {weights}\n") as host:
            # They take turns, and each prompt starts differently, so that neither can reuse the last.
            for number in range(ROUNDS):
                prompt = f"{number}. {text[number * PROMPT_CHARACTERS :][:PROMPT_CHARACTERS]}\n\nIn summary,"
                speeds["embedded"].append(embedded_speeds(engine, prompt))
                speeds["Ollama"].append(ollama_speeds(host, prompt))
    medians = {
        name: list(map(statistics.median, zip(*rounds, strict=True))) for name, rounds in speeds.items()
    }
    print(f"{embedded.DEFAULT_MODEL}, threads: {embedded._threads()}, median of {ROUNDS}, tokens a second")
    for name, (reading, writing) in medians.items():
        print(f"{name:9} prompt {reading:.0f}, output {writing:.1f}")
    finish(
        {
            f"{part} at least {TOLERANCE:.0%} of Ollama's speed": ours >= TOLERANCE * theirs
            for part, ours, theirs in zip(("prompt", "output"), *medians.values(), strict=True)
        }
    )
