"""A run's checks for a CI service: JUnit XML, and Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from xml.etree import ElementTree

from bakeoff.evals.gates.checks import QUESTIONS_NAMED, Check, Movement
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.text import counted, excerpt
from bakeoff.evals.reporting.losses import Answered
from bakeoff.evals.reporting.wording import dollars, duration, name_of

# With these, a summary stays under the 65,536 characters that GitHub allows a comment.
MAX_CHARACTERS = 60_000
LONGEST_TEXT = 600
# Of that, the most that answers may take.
_FOR_ANSWERS = 35_000
_LONGEST_ANSWER = 300
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKS = {"passed": "✅", "failed": "❌", "skipped": "⏭️"}


def junit(title: str, checks: Sequence[Check]) -> str:
    """Write the checks as JUnit XML, with a test case for each gate and cell."""
    outcomes = Counter(check.outcome for check in checks)
    counts = {
        "tests": len(checks),
        "failures": outcomes["failed"],
        "errors": 0,
        "skipped": outcomes["skipped"],
    }
    totals = {name: str(count) for name, count in counts.items()}
    root = ElementTree.Element("testsuites", totals, name="bakeoff")
    suite = ElementTree.SubElement(root, "testsuite", totals, name=title)
    for check in sorted(checks, key=lambda check: not check.movement):
        group = name_of(check.cell) if check.cell else "bakeoff"
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=check.gate)
        text = "\n".join([check.message, *(_account(check.movement) if check.movement else ())])
        if not check.passed:
            tag = "skipped" if check.passed is None else "failure"
            ElementTree.SubElement(case, tag, message=check.message).text = text
        ElementTree.SubElement(case, "system-out").text = text
    ElementTree.indent(root)
    written = _NOT_XML.sub("", ElementTree.tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{written}\n'


def explain(check: Check, cases: Mapping[str, Case]) -> str:
    """A check as plain text, with the questions that brought it down."""
    if check.movement:
        return "\n".join([check.message, *_account(check.movement)])
    lines = [f"  {id}: {_short(cases[id].question)}" for id in check.questions[:QUESTIONS_NAMED]]
    more = len(check.questions) - len(lines)
    return "\n".join([check.message, *lines, *([f"  And {more:,} more."] if more else [])])


def _account(moved: Movement) -> Iterator[str]:
    for title, ids in (("Broke", moved.broke), ("Mended", moved.mended)):
        if ids:
            yield f"\n{title}: {counted(len(ids), 'question')}"
        for first, *rest in _questions(moved, ids):
            yield from (f"  {first}", *(f"    {line}" for line in rest))
    yield f"\nCost a trial: {_before_and_after(moved.cost_usd, dollars)}"
    yield f"Median time: {_before_and_after(moved.median_s, duration)}"


def _questions(moved: Movement, ids: Sequence[str]) -> Iterator[list[str]]:
    """For each that has its answers kept: the question, and then the lines that go under it."""
    for change in (moved.answers[id] for id in ids if id in moved.answers):
        yield [
            f"{change.case_id}: {_short(change.question)}",
            *([f"Reference: {_short(change.reference)}"] if change.reference else []),
            f"Before, {_answer(change.a)}",
            f"After, {_answer(change.b)}",
        ]


def _answer(answered: Answered) -> str:
    why = ": ".join(filter(None, (answered.cause, answered.reason)))
    said = f"{answered.score:.2f}: {_short(answered.answer) or 'No answer.'}"
    return f"{said} ({_short(why)})" if why else said


def _short(text: str) -> str:
    return excerpt(text, _LONGEST_ANSWER)


def _before_and_after(pair: tuple[float | None, float | None], written: Callable[[float | None], str]) -> str:
    old, new = pair
    change = f" ({new / old - 1:+.0%})" if old and new is not None else ""
    return f"{written(old)} → {written(new)}{change}"


def _against_baseline(checks: Sequence[Check]) -> list[str]:
    """Before and after for each cell, the questions that changed, and then cost and time."""
    ordered = sorted(checks, key=lambda check: check.passed is not False)
    cells = [
        (name_of(each.cell), each.outcome, each.movement) for each in ordered if each.cell and each.movement
    ]
    if not cells:
        return []
    scores = [
        {
            "Cell": name,
            "Before": f"{moved.scores[0]:.2f}",
            "After": f"{moved.scores[1]:.2f}",
            "Change": f"{moved.scores[1] - moved.scores[0]:+.2f}",
            "Gate": f"{_MARKS[outcome]} {outcome}",
        }
        for name, outcome, moved in cells
    ]
    answers = []
    for title in ("Broke", "Mended"):
        for name, _, moved in cells:
            if ids := moved.broke if title == "Broke" else moved.mended:
                answers += [f"#### {title}: {counted(len(ids), 'question')}, for {_text(name)}", ""]
                for first, *rest in (listed := list(_questions(moved, ids))):
                    answers += [f"- {_text(first)}", *(f"  - {_text(line)}" for line in rest)]
                if more := len(ids) - len(listed):
                    answers.append(f"- And {more:,} more.")
                answers.append("")
    spent = [
        {
            "Cell": name,
            "Cost a trial": _before_and_after(moved.cost_usd, dollars),
            "Median time": _before_and_after(moved.median_s, duration),
        }
        for name, _, moved in cells
    ]
    return [*_table(scores), "", _cut("\n".join(answers), _FOR_ANSWERS), "", *_table(spent), ""]


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return text[:most].rpartition("\n")[0] + "\n\nThe rest is left out, for length."


def markdown(
    title: str, checks: Sequence[Check], notes: Sequence[str] = (), rows: Sequence[Mapping[str, str]] = ()
) -> str:
    """Write the summary for a pull request. Failed checks come first, so that a long summary never loses them."""
    failed = [check for check in checks if check.passed is False]
    made = counted(sum(check.passed is not None for check in checks), "check")
    outcome = f"❌ {len(failed):,} of {made} failed" if failed else f"✅ {made} passed"
    lines = [f"### {outcome}: {_text(title)}", "", *_against_baseline(checks)]
    listed = [*failed, *(check for check in checks if check.passed is not False)]
    lines += [
        f"- {_MARKS[check.outcome]} **{_text(check.gate)}**: {_text(check.message)}" for check in listed
    ]
    for note in notes:
        lines += ["", _text(note)]
    if rows:
        lines += ["", *_table(rows), "", "Ranges are 95% intervals over questions."]
    return _cut("\n".join(lines), MAX_CHARACTERS) + "\n"


def _table(rows: Sequence[Mapping[str, str]]) -> Iterator[str]:
    yield f"| {' | '.join(map(_text, rows[0]))} |"
    yield "|---" * len(rows[0]) + "|"
    for row in rows:
        yield f"| {' | '.join(map(_text, row.values()))} |"


def _text(text: str) -> str:
    """Escape text so that nothing in it can become markup, a link or a mention."""
    text = excerpt(_NOT_XML.sub("", text), LONGEST_TEXT)
    text = re.sub(r"[\\`*_\[\]<>|~#$&]|^[-+=]|(?<=^\d)[.)](?= )", r"\\\g<0>", text)
    # A backslash does not stop GitHub from linking these. A space with no width does.
    return re.sub(r"@|\\#(?=\d)|:(?=//)|www(?=\.)", r"\g<0>&#8203;", text)
