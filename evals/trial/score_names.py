"""Which scores each of the user's functions gives. One that returns a dict tells only by being called."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from bakeoff.evals.records.trial import Score
from bakeoff.evals.scoring.custom import ScoreSet, function_of
from bakeoff.evals.scoring.scorer import STATUS


@dataclass
class ScoreNames:
    # Every name in use, with the user's function that gives it, or "" for any other scorer.
    owners: dict[str, str]
    # By function, the names that it has given a score under.
    given: dict[str, list[str]] = field(default_factory=dict)

    def recall(self, stored: Mapping[str, Collection[str]]) -> None:
        """Learn the names from an experiment's stored scores. `stored` has each name's scorer labels."""
        for name, labels in stored.items():
            function = max(map(function_of, labels))
            if self.owners.setdefault(name, function) == function != "":
                self.given.setdefault(function, []).append(name)

    def unpack(self, name: str, score: Score) -> dict[str, Score]:
        """The scores that the scorer of this name has just given."""
        if not isinstance(score, ScoreSet):
            return {name: score}
        if taken := [key for key in score.named if self.owners.setdefault(key, name) != name]:
            return {
                name: Score(None, f"There is already a score called {taken[0]}. Rename it.", score.scorer)
            }
        return {key: replace(each, scorer=score.scorer) for key, each in score.named.items()}

    def learn(self, scores: Mapping[str, Score]) -> list[tuple[str, str]]:
        """Note the names that are new. Returns each with the name under which its function's failures are stored."""
        new = []
        for name, score in scores.items():
            function = function_of(score.scorer)
            known = self.given.setdefault(function, [])
            if function and name not in known and (name != function or score.value is not None):
                new.append((name, known[0] if known else function))
                known.append(name)
        return new

    def with_failures(self, scores: Mapping[str, Score]) -> dict[str, Score]:
        """The scores, with a failure of the agent or a function repeated under each name that the function gives."""
        return {
            key: score
            for name, score in scores.items()
            for key in ((score.value is None or score.scorer == STATUS) and self.given.get(name)) or [name]
        }
