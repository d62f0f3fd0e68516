"""How often `improve` claims a gain that is not there, and how often it confirms one that is."""

from statistics import fmean

from harness import finish

from support.improving import simulate

RUNS = 200

targets = {}
for shared in (0.0, 0.5):
    equal = [simulate(seed, 0.0, shared=shared) for seed in range(RUNS)]
    better = [simulate(seed, 0.2, shared=shared) for seed in range(RUNS)]
    claimed = fmean(comparison.gain_confirmed for _, comparison, _ in equal)
    found = fmean(picked for picked, _, _ in better)
    confirmed = fmean(picked and comparison.gain_confirmed for picked, comparison, _ in better)
    trials = fmean(used for _, _, used in better)
    print(f"Luck shared on {shared:.0%} of questions: false gains {claimed:.1%}, found {found:.1%}, ", end="")
    print(f"found and confirmed {confirmed:.1%}, in {trials:.0f} trials on average.")
    targets[f"a false gain in at most 5%, with {shared:.0%} shared"] = claimed <= 0.05
    targets[f"found and confirmed in at least 70%, with {shared:.0%} shared"] = confirmed >= 0.7
finish(targets)
