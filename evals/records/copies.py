"""The one meaning of "the same question": cases that give an agent the same input are copies of each other."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.records.suite import Case

# A word processor's punctuation does not make a new question.
STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
# These fields and details label a case or say what is right, and no agent sees them. Any other, including one
# that is added later, tells apart two questions that have the same text.
_UNSEEN = {"id", "answers", "route", "sources", "tags", "paths", "rubric", "metadata"}
_UNSEEN_DETAILS = {"actions", "calls", "facts", "must_say", "ordered", "sql", "test"}


def wording(question: str) -> str:
    """The text, without differences of case, spacing, quotation marks or closing punctuation."""
    text = unicodedata.normalize("NFC", question).translate(STRAIGHT).casefold()
    return " ".join(text.split()).rstrip("?.\uff1f\u3002 ") or text.strip()


def question_key(case: Case) -> str:
    """A key that copies of a question share. A case with no text, as in some imported files, is a copy of nothing."""
    given = case.model_dump(mode="json", exclude={"question", *_UNSEEN})
    given["details"] = {
        name: value for name, value in given["details"].items() if name not in _UNSEEN_DETAILS
    }
    given["files"] = [file.sha256 for file in case.files]
    given["control_for"] = bool(case.control_for)
    given = {name: value for name, value in given.items() if value}
    return fingerprint(wording(case.question) or [case.id], given)


def same_question(a: Case, b: Case, *, text_only: bool = False) -> bool:
    """Whether two runs asked the same. `text_only` is for an imported run, which has at most the text."""
    if text_only:
        return len({wording(a.question), wording(b.question)} - {""}) <= 1
    return a == b or question_key(a) == question_key(b)


def sharing_text(cases: Iterable[Case]) -> list[Case]:
    """The cases whose text another case has too. Only these can be copies."""
    by_text = defaultdict(list)
    for case in cases:
        by_text[wording(case.question)].append(case)
    return [case for text, alike in by_text.items() if text and len(alike) > 1 for case in alike]


def find_copies(cases: Iterable[Case], *, imported: bool = False) -> dict[str, str]:
    """The id of each case that repeats an earlier one, with the id of the first.

    An imported file may not say all that the agent was given. Then another reference means another question.
    """
    first: dict[object, str] = {}
    originals = {
        case.id: first.setdefault(
            (question_key(case), imported and not case.details and case.answers), case.id
        )
        for case in sharing_text(cases)
    }
    return {id: original for id, original in originals.items() if id != original}


def merge_copies(scores: Mapping[str, Sequence[float]], copies: Mapping[str, str]) -> dict[str, list[float]]:
    """Scores by case become scores by question, under the id of its first copy."""
    merged: dict[str, list[float]] = {}
    for id, replicates in scores.items():
        merged.setdefault(copies.get(id, id), []).extend(replicates)
    return merged


def count_compared(cases: Iterable[Case]) -> int:
    """How many questions a comparison of answers rests on. Copies and controls add none."""
    asked = [case for case in cases if not case.control_for]
    return len(asked) - len(find_copies(asked))
