"""A run's checks for a CI service: JUnit XML, and Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from xml.etree import ElementTree

from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.checks import Check
from bakeoff.evals.reporting.wording import name_of

# With these, a summary stays under the 65,536 characters that GitHub allows a comment.
MAX_CHARACTERS = 60_000
LONGEST_TEXT = 600
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKS = {"passed": "✅", "failed": "❌", "skipped": "⏭️"}


def junit(title: str, checks: Sequence[Check]) -> str:
    """A test case for each gate and cell."""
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
    for check in checks:
        group = name_of(check.cell) if check.cell else "bakeoff"
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=check.gate)
        if not check.passed:
            tag = "skipped" if check.passed is None else "failure"
            ElementTree.SubElement(case, tag, message=check.message).text = check.message
        ElementTree.SubElement(case, "system-out").text = check.message
    ElementTree.indent(root)
    written = _NOT_XML.sub("", ElementTree.tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{written}\n'


def markdown(
    title: str, checks: Sequence[Check], notes: Sequence[str] = (), rows: Sequence[Mapping[str, str]] = ()
) -> str:
    """Failures come first, so that they are never what a long summary loses."""
    failed = [check for check in checks if check.passed is False]
    made = counted(sum(check.passed is not None for check in checks), "check")
    outcome = f"❌ {len(failed):,} of {made} failed" if failed else f"✅ {made} passed"
    lines = [f"### {outcome}: {_text(title)}", ""]
    listed = [*failed, *(check for check in checks if check.passed is not False)]
    lines += [
        f"- {_MARKS[check.outcome]} **{_text(check.gate)}**: {_text(check.message)}" for check in listed
    ]
    for note in notes:
        lines += ["", _text(note)]
    if rows:
        lines += ["", *_table(rows), "", "Ranges are 95% intervals over questions."]
    written = "\n".join(lines)
    if len(written) > MAX_CHARACTERS:
        written = written[:MAX_CHARACTERS].rpartition("\n")[0] + "\n\nThe rest is left out, for length."
    return f"{written}\n"


def _table(rows: Sequence[Mapping[str, str]]) -> Iterator[str]:
    yield f"| {' | '.join(map(_text, rows[0]))} |"
    yield "|---" * len(rows[0]) + "|"
    for row in rows:
        yield f"| {' | '.join(map(_text, row.values()))} |"


def _text(text: str) -> str:
    """Nothing in it can become markup, a link or a mention."""
    text = " ".join(_NOT_XML.sub("", text).split())
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}…"
    text = re.sub(r"[\\`*_\[\]<>|~#$&]|^[-+=]|(?<=^\d)[.)](?= )", r"\\\g<0>", text)
    # A backslash does not stop GitHub from linking these. A space with no width does.
    return re.sub(r"@|\\#(?=\d)|:(?=//)|www(?=\.)", r"\g<0>&#8203;", text)
