"""Is one answer better than another? Asked in both orders, since judges favour a position."""

from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.evals.records.suite import Case
from bakeoff.evals.scoring.judge import JudgedScorer, with_history

USUAL_STANDARD = "It is correct, and gives the person what they asked for."


def first_is_better(
    case: Case, instructions: str, first: str, second: str, standard: str
) -> tuple[str, dict[str, str]]:
    """The question that asks a judge whether the first answer is better, and the material to show with it."""
    material = ({"instructions": instructions} if instructions else {}) | {"question": with_history(case)}
    if case.answers:
        material["reference"] = " | ".join(case.answers)
    question = (
        f"What makes an answer good: {standard.strip() or USUAL_STANDARD}\n"
        "Is the first answer better than the second? Say no if they are equally good. "
        "Their order and their length are no reason to prefer either."
    )
    return question, material | {"first_answer": first, "second_answer": second}


def verdict_key(judge: str, case: Case, instructions: str, first: str, second: str, standard: str) -> str:
    """The key of a stored verdict. It repeats only if the same judge would be sent the same words and files."""
    words = first_is_better(case, instructions, first, second, standard)
    return fingerprint([judge, JudgedScorer.version, *words, *(file.sha256 for file in case.files)])
