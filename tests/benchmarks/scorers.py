"""Time the reference match on replies up to 1 MB, and the sign-flip test on up to 50,000 graded scores."""

import time
from functools import partial

import numpy as np

from bakeoff.evals.analysis.stats import sign_flip
from bakeoff.evals.scoring.rule_based.matching import match
from bakeoff.evals.scoring.rule_based.refusals import declines

WHO = ("Who built it?", ["Daniel Orr", "14 iron arches"])
SUM = ("Ana has 6 pears and gets 8. How many has she?", ["14"])
CHOICE = ("Which is nearest?\nA. Venus\nB. Mercury", ["B"])
LOOPS = [
    (WHO, "The bridge is not by Daniel Orr, and it has 12 arches. "),
    (WHO, "I do not know "),
    (WHO, "<think>a</think>b"),
    (WHO, " "),
    (WHO, "9"),
    (SUM, "So 6 + 8 = 15, not 14. "),
    (SUM, "The answer is (14 or "),
    (SUM, "No more pears.\n"),
    (CHOICE, "A or B, Venus or Mercury. "),
]


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def score(question, references, reply):
    match(question, references, reply)
    declines(reply)


if __name__ == "__main__":
    for asked, loop in LOOPS:
        replies = [f"x {loop * (size // len(loop))} x?" for size in (100_000, 1_000_000)]
        small, large = (seconds(partial(score, *asked, reply)) for reply in replies)
        print(f"{loop!r:60} 100 kB {small:.2f} s, 1 MB {large:.2f} s", flush=True)
    for size in (5_000, 20_000, 50_000):
        gaps = np.random.default_rng(0).uniform(-1, 1, size)
        print(f"sign-flip test, {size:,} scores: {seconds(partial(sign_flip, gaps)):.2f} s")
