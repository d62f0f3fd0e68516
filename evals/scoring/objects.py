"""Score a reply against a reference that is a JSON object, field by field."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from bakeoff.agents.models.replies import after_thinking
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.values import parsed
from bakeoff.evals.records.suite import Case, FieldRules, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import Answer
from bakeoff.evals.scoring.rule_based.conclusions import ANSWER_FIELDS
from bakeoff.evals.scoring.rule_based.normalising import fold, tokenise
from bakeoff.evals.scoring.scorer import Scorer

MAX_DEPTH = 50
# Every pair of an unordered list's items is compared, so a reply's items beyond this many are simply extra.
MAX_PAIRED = 200

_ABSENT: Any = object()
_OPENING = re.compile(r"""\{\s*["'}]|\{\s*\w+\s*:""")
_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]]', re.DOTALL)
_NUMBER = re.compile(r"[$£€¥₹]? ?(-?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?) ?[$£€¥₹]?")
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


class Unreadable(ValueError):
    """The reply has no one valid object."""


class Leaf(NamedTuple):
    # Where it is, as in items[2].price, and its field, as in items.price.
    path: str
    field: str
    wanted: Any
    given: Any
    agrees: bool

    @property
    def difference(self) -> str:
        if self.given is _ABSENT:
            return f"{self.path} is missing, and should be {_shown(self.wanted)}"
        if self.wanted is _ABSENT:
            return f"{self.path} is extra: {_shown(self.given)}"
        return f"{self.path} is {_shown(self.given)}, not {_shown(self.wanted)}"


def reference_objects(case: Case) -> list[dict[str, Any]]:
    """The references as objects, if all are. One that only wraps an `answer` counts as a plain answer."""
    if case.unanswerable or not all(text.startswith("{") for text in case.answers):
        return []
    try:
        found = [_parsed(text) for text in case.answers]
    except Unreadable:
        return []
    alone = [item for each in found if len(each) == 1 for item in each.items()]
    wraps = any(key.lower() in ANSWER_FIELDS and not isinstance(value, dict) for key, value in alone)
    return [] if wraps else found


def object_in(reply: str, keys: set[str]) -> dict[str, Any]:
    """Find the reply's JSON object, in a fence or among prose. Of several, take the one with most of these keys."""
    found: list[dict[str, Any]] = []
    problem = Unreadable("The reply has no JSON object.")
    for text in _braced(after_thinking(reply)):
        try:
            found.append(_parsed(text))
        except Unreadable as error:
            problem = error
    if not found:
        raise problem
    most = max(len(keys & each.keys()) for each in found)
    first, *others = [each for each in found if len(keys & each.keys()) == most]
    if any(other != first for other in others):
        raise Unreadable(f"The reply has {len(others) + 1} objects, and settles on none.")
    return first


def compare(wanted: Any, given: Any, rules: FieldRules, path: str = "", field: str = "") -> Iterator[Leaf]:
    """Compare two values, and yield each leaf that either has. An empty list or object is a leaf."""
    if field and field in rules.ignore:
        return
    shape: Any = next(
        (type(side) for side in (wanted, given) if isinstance(side, dict | list) and side), None
    )
    if shape is None:
        yield Leaf(path, field, wanted, given, _agree(wanted, given, rules.tolerance.get(field)))
        return
    ours, theirs = (side if isinstance(side, shape) else shape() for side in (wanted, given))
    if shape is dict:
        for key in [*ours, *sorted(theirs.keys() - ours.keys())]:
            inner = (f"{outer}.{key}" if outer else key for outer in (path, field))
            yield from compare(ours.get(key, _ABSENT), theirs.get(key, _ABSENT), rules, *inner)
    else:
        if field in rules.unordered:
            theirs = _arranged(ours, theirs, rules, field)
        for place, pair in enumerate(zip_longest(ours, theirs, fillvalue=_ABSENT)):
            yield from compare(*pair, rules, f"{path}[{place}]", field)
    # Something else stands where the other side has a list or an object.
    if wanted is not _ABSENT and not isinstance(wanted, shape):
        yield from compare(wanted, _ABSENT, rules, path, field)
    if given is not _ABSENT and not isinstance(given, shape):
        yield from compare(_ABSENT, given, rules, path, field)


def fields_of(reference: dict[str, Any], rules: FieldRules) -> list[str]:
    return list(dict.fromkeys(leaf.field for leaf in compare(reference, _ABSENT, rules)))


def check_rules(rules: FieldRules, cases: Sequence[Case]) -> None:
    """Raises InputError for a rule that would do nothing, or would let every reply pass.

    A field that no reference has may be ignored, since replies may add it.
    """
    references = [each for case in cases for each in reference_objects(case)] if rules != FieldRules() else []
    leaves = [leaf for each in references for leaf in compare(each, _ABSENT, FieldRules())]
    numbers = {
        leaf.field
        for leaf in leaves
        if isinstance(leaf.wanted, str | Decimal) and isinstance(_value(leaf.wanted), Decimal)
    }
    lists = {field_of(leaf.path[: at.start()]) for leaf in leaves for at in re.finditer(r"\[", leaf.path)}
    if rules.ignore and not references:
        raise InputError(
            "[fields] applies to references that are JSON objects, and there is none. Delete it."
        )
    for names, known, what in ((rules.tolerance, numbers, "number"), (rules.unordered, lists, "list")):
        if stray := sorted({*names} - known):
            raise InputError(
                f"[fields] names {stray[0]}, and no reference has such a {what}. Correct the name."
            )
    if any(each and not fields_of(each, rules) for each in references):
        raise InputError("[fields] ignores every field of a reference. Leave one to be compared.")


def field_of(path: str) -> str:
    return re.sub(r"\[\d+\]", "", path)


@dataclass(frozen=True)
class _OfObjects(Scorer):
    suite: Suite
    method = "fields"

    def applies(self, case: Case) -> bool:
        return bool(reference_objects(case))

    async def score(self, case: Case, trial: Trial) -> Score:
        """Score against whichever alternative reference the reply is closest to."""
        references = reference_objects(case)
        # The text of a returned object may be only one of its fields. Either may be the object that is meant.
        reply = trial.answer
        if isinstance(trial.output, dict):
            reply = json.dumps(trial.output) + (reply if isinstance(parsed(reply), dict) else "")
        try:
            given = object_in(reply, {key for each in references for key in each})
        except Unreadable as error:
            return self.scored(0, str(error))
        return self.of_leaves(
            max((list(compare(each, given, self.suite.fields)) for each in references), key=_share)
        )

    def of_leaves(self, leaves: list[Leaf]) -> Score:
        parts = [(leaf.path, leaf.agrees) for leaf in leaves]
        agreed = sum(leaf.agrees for leaf in leaves)
        return self.scored(_share(leaves), f"{agreed} of {len(leaves)} fields agree.", parts)


class Fields(_OfObjects):
    name = "fields"
    meaning = "The share of the object's fields that agree. Missing and extra ones count against it."


class SameObject(_OfObjects, Answer):
    def of_leaves(self, leaves: list[Leaf]) -> Score:
        wrong = [leaf for leaf in leaves if not leaf.agrees]
        if not wrong:
            return self.scored(1, "Every field agrees.")
        names = ", ".join(list(dict.fromkeys(leaf.field for leaf in wrong))[:10])
        return self.scored(0, f"It differs in {names}.", [(leaf.difference, False) for leaf in wrong[:100]])


def _share(leaves: list[Leaf]) -> float:
    return sum(leaf.agrees for leaf in leaves) / len(leaves) if leaves else 1.0


def _braced(text: str) -> Iterator[str]:
    """Each outermost stretch in braces. One that is never closed runs to the end, with all that is inside it."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 0
        position = len(text)
        for mark in _STRUCTURE.finditer(text, opening.start()):
            depth += (mark[0] in "{[") - (mark[0] in "}]")
            if depth > MAX_DEPTH:
                raise Unreadable(f"The reply's object is nested more than {MAX_DEPTH} deep.")
            if not depth:
                position = mark.end()
                break
        yield text[opening.start() : position]


def _parsed(text: str) -> dict[str, Any]:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key comes twice")
        return dict(pairs)

    try:
        return dict(json.loads(text, object_pairs_hook=once_each, parse_float=Decimal, parse_int=Decimal))
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise Unreadable(f"The reply's object is not valid JSON: {error}.") from None


def _arranged(wanted: list[Any], given: list[Any], rules: FieldRules, field: str) -> list[Any]:
    """The given items, each in the place of the wanted one that it agrees with best."""
    from scipy.optimize import linear_sum_assignment

    if not wanted or not given:
        return given
    paired = given[: max(MAX_PAIRED, len(wanted))]
    shares = [[_share(list(compare(a, b, rules, field, field))) for b in paired] for a in wanted]
    places = dict(zip(*linear_sum_assignment(shares, maximize=True), strict=True))
    taken = set(places.values())
    placed = [given[places[place]] if place in places else _ABSENT for place in range(len(wanted))]
    return placed + [item for place, item in enumerate(given) if place not in taken]


def _agree(wanted: Any, given: Any, tolerance: float | None) -> bool:
    sides = (wanted, given)
    if any(isinstance(side, bool) for side in sides):
        return _TRUTH.get(str(wanted).lower()) == _TRUTH.get(str(given).lower())
    if not all(isinstance(side, str | Decimal) for side in sides):
        return bool(wanted == given)
    ours, theirs = map(_value, sides)
    if isinstance(ours, Decimal) and isinstance(theirs, Decimal):
        currencies = set(re.findall("[$£€¥₹]", f"{wanted}{given}"))
        with suppress(ArithmeticError):
            return len(currencies) <= 1 and abs(ours - theirs) <= Decimal(str(tolerance or 0))
    return ours == theirs


@lru_cache(maxsize=10_000)
def _value(leaf: str | Decimal) -> object:
    """What is compared: a number, a date, a time or an amount however it is spelled, or else the text."""
    if isinstance(leaf, Decimal):
        # Adding floats leaves noise beyond 15 digits, as in 0.30000000000000004.
        return leaf if leaf == leaf.to_integral_value() or abs(leaf) > 10**12 else Decimal(f"{leaf:.15g}")
    text = fold(leaf).strip()
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return _value(text[:10]) if moment.timetz() == time() else moment
    if number := _NUMBER.fullmatch(text):
        return Decimal(number[1].replace(",", ""))
    tokens = tokenise(text) if len(text) < 50 else []
    first, rest = next(iter(tokens), None), tokens[1:]
    if first and first.number and not (first.ordinal or first.gap) and all(token.unit for token in rest):
        if rest or first.date:
            return first.key, *(token.unit for token in rest)
        # In digits it is a code, such as 007.
        if not re.search(r"\d", text):
            return Decimal(first.key)
    # In an address or a path every mark counts, as does one beside a digit.
    if not re.search(r"[@/\\]", text):
        text = re.sub(r"(?<=[^\W\d])(?:[.,']+(?!\d)|[_-](?=[^\W\d]))|\.$", " ", text)
    return " ".join(text.casefold().split())


def _shown(value: Any) -> str:
    return (str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False))[:200]
