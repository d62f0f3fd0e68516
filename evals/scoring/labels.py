"""Score a reply against one of a closed set of labels: it must name that label, and no other."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.copies import find_copies
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import Answer
from bakeoff.evals.scoring.objects import Unreadable, object_in
from bakeoff.evals.scoring.rule_based import conclusions, refusals
from bakeoff.evals.scoring.rule_based.normalising import fold, tokenise
from bakeoff.evals.scoring.rule_based.options import Options

# In place of a label, for a reply that chose no one of them.
NO_LABEL = "(none)"
SEVERAL = "(several)"
FAILED = "(failed)"

# References are a closed set if there are few, each has this many questions on average, and few occur only once.
MAX_FOUND = 200
_QUESTIONS_A_LABEL = 3
_SHARE_SEEN_ONCE = 0.1
_LABEL_WORDS = 6

_YES_OR_NO = {"yes", "no", "true", "false"}
_DENIAL = (
    r"(?:\b(?:not|no(?= \w)|non|never|neither|nor|rather than|instead of)|n't)[\W_]+"
    r"(?:(?:a|an|the|really|about|very|so|quite|at all) )*"
)
_REASON = r"(?:explanation|reason(?:s|ing)?|rationale|justification)"
# "Other" and "none" are common labels, and common words in a reply that has chosen another.
_ASIDE = re.compile(r"\b(?:no|any) other\b|\bnone of\b(?! the above)")


def label_key(text: str) -> str:
    """A label as it is compared: `Top-up` is `top_up`."""
    return " ".join(re.split(r"[\s_-]+", fold(text).casefold())).strip()


def find_labels(cases: Sequence[Case]) -> tuple[str, ...]:
    """The references as labels, if they are plainly a small closed set. Numbers, and yes and no, never are."""
    copies = find_copies(cases)
    asked = [case for case in cases if case.answers and not case.unanswerable and case.id not in copies]
    spellings = {label_key(text): text for case in asked for text in case.answers}
    if (
        not 2 <= len(spellings) <= min(MAX_FOUND, len(asked) / _QUESTIONS_A_LABEL)
        or {*spellings} <= _YES_OR_NO
    ):
        return ()
    sets = Counter(frozenset(map(label_key, case.answers)) for case in asked)
    # Alternatives that never stand alone are spellings of one answer, as in "Ilsa Varn | Varn".
    alone = {key for keys in sets if len(keys) == 1 for key in keys}
    once = sum(count == 1 for count in sets.values())
    if alone != {*spellings} or once > _SHARE_SEEN_ONCE * len(asked):
        return ()
    if not all(map(_could_be_label, spellings.values())) or any(Options.of(case.question) for case in asked):
        return ()
    return tuple(sorted(spellings.values()))


def check_labels(labels: Sequence[str], cases: Sequence[Case]) -> None:
    """Raises InputError unless the labels that a suite lists are distinct, and its references are among them."""
    keys = {*map(label_key, labels)}
    if len(keys) < len(labels) or "" in keys:
        raise InputError("one of the labels is empty, or two differ only in case or spacing. Change one.")
    for case in cases if labels else ():
        if stray := [text for text in case.answers if label_key(text) not in keys]:
            raise InputError(
                f"the reference {stray[0][:60]!r} of {case.id} is not among the labels. Correct it, or add it."
            )


def _could_be_label(text: str) -> bool:
    tokens = tokenise(text)
    return len(text.split()) <= _LABEL_WORDS and "{" not in text and not (tokens and tokens[0].number)


def _without_reasons(found: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_reasons(value) if isinstance(value, dict) else value
        for key, value in found.items()
        if not re.fullmatch(_REASON, key.lower())
    }


@dataclass(frozen=True)
class SameLabel(Answer):
    suite: Suite
    method = "labels"

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {label_key(label): label for label in self.suite.labels}

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        # The longest first, so that top_up_failed is not read as top_up. Nor is top_up_limit, which is no label.
        keys = sorted(self._labels, key=len, reverse=True)
        names = "|".join(r"[\s_-]+".join(map(re.escape, key.split())) for key in keys)
        return re.compile(rf"({_DENIAL})??(?<![a-z0-9])(?<![a-z0-9]_)({names})(?![a-z0-9+#]|_[a-z0-9]|\.\d)")

    def applies(self, case: Case) -> bool:
        keys = {*map(label_key, case.answers)}
        if not keys or case.unanswerable or not keys <= self._labels.keys() or {*self._labels} <= _YES_OR_NO:
            return False
        options = Options.of(case.question)
        return not (options and options.meant_by(fold(case.answers[0])))

    async def score(self, case: Case, trial: Trial) -> Score:
        expected, chosen = self.choice(case, trial)
        if chosen == expected:
            return self.scored(1, f"It names {expected}, and no other label.")
        named = self.named_in(trial.answer)
        said = " and ".join(named[:5]) or "none of the labels"
        return self.scored(0, f"It names {said}. The right label is {expected}.")

    def choice(self, case: Case, trial: Trial) -> tuple[str, str]:
        """The label expected and the label chosen. Of several right ones, the one chosen is the one expected."""
        named = self.named_in(trial.answer) if trial.status == "ok" else [FAILED]
        chosen = SEVERAL if len(named) > 1 else named[0] if named else NO_LABEL
        right = [self._labels[label_key(text)] for text in case.answers]
        return chosen if chosen in right else right[0], chosen

    def named_in(self, reply: str) -> list[str]:
        """The labels that a reply names."""
        text = conclusions.final_text(reply)
        if whole := self._labels.get(label_key(text)):
            return [whole]
        # Of {"label": "billing", "reason": "..."}, the reason is not read. Nor is one under a heading.
        with suppress(Unreadable):
            found = _without_reasons(object_in(text, set()))
            values = [label_key(value) for value in found.values() if isinstance(value, str)]
            if given := [self._labels[key] for key in dict.fromkeys(values) if key in self._labels]:
                return given
            if text.lstrip("`json \n").startswith("{"):
                text = json.dumps(found, ensure_ascii=False, default=str)
        if refusals.declines(text):
            return []
        said = (conclusions.marked(text) or text).casefold().replace("\\_", "_")
        choice = _ASIDE.sub("", re.split(rf"(?<=[\n.])\W{{0,4}}{_REASON}\W{{0,2}}:", said)[0])
        mentions = self._mention.findall(choice) or self._mention.findall(said)
        named = {self._labels[label_key(name)]: bool(denial) for denial, name in mentions}
        # "Not billing" chooses nothing, and "refund, not billing" still names two.
        return [] if all(named.values()) else list(named)
