"""The rule-based answer scorer. The cases here are made up; public data is read in place."""

import csv
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakeoff.evals.scoring.rule_based.matching import Match, is_prose, match
from bakeoff.evals.scoring.rule_based.refusals import declines

ROOT = Path(__file__).parents[3]
SHARED = Path(__file__).parents[4] / "shared/data"
seeded = settings(derandomize=True, deadline=None, database=None)

WHO = "Who designed the harbour bridge?"
WHEN = "When did the harbour bridge open?"
COUNT = "How many arches does the harbour bridge have?"
LENGTH = "How long is the harbour bridge?"
CITY = "Which city is the capital?"
WHERE = "Where is the foundry?"
WHAT = "What did the survey find?"

# question, references, answers that pass, answers that fail
CASES = [
    (
        COUNT,
        "14",
        ["14", "It has fourteen arches.", "**14**", "14.0", "It has 14 arches, 2 towers and 6 lanes."],
        ["140", "4", "1.4", "14.5", "-14", "14,000", "14 million", "the 14th", "It opened on 14 May 1901."],
    ),
    (
        COUNT,
        "14",
        ["Not 12 but 14.", "It has 14, not 12.", "Probably 14.", "There are no fewer than 14 arches."],
        [
            "13 or 14",
            "14 or 15 arches",
            "12, 13, 14",
            "12 13 14 15",
            "between 10 and 14",
            "10-14",
            "14 to 20",
        ],
    ),
    (
        COUNT,
        "1",
        ["Just one.", "It has one arch."],
        ["It is one of the longest.", "1. Nine arches", "Nine [1]"],
    ),
    (COUNT, "206", ["two hundred and six", "Two hundred six."], ["two hundred", "two hundred and sixty"]),
    (COUNT, "twenty-one", ["21", "twenty one"], ["twenty", "one", "twenty-two"]),
    (COUNT, "2,500,000", ["2.5 million", "2500000", "2 500 000", "two and a half million"], ["2.5", "2,500"]),
    (WHAT, "-7", ["−7", "minus 7", "minus seven"], ["7", "-70"]),
    (WHAT, "0.25", [".25", "0.250"], ["25", "0.025"]),
    (WHAT, "40%", ["40 percent", "forty per cent"], ["4%", "40 miles"]),
    (WHAT, "$3 million", ["three million dollars", "$3m", "$3,000,000"], ["$3 billion", "$3", "€3 million"]),
    (WHAT, "3–1", ["3-1", "It ended 3 to 1."], ["1-3", "3-2"]),
    (WHAT, "eighteenth century", ["the 18th century"], ["the 19th century"]),
    (LENGTH, "90 metres", ["90 m", "90m", "ninety meters", "90"], ["90 feet", "90 km", "900 metres"]),
    ("How many metres long is it?", "90", ["90 metres (295 feet)", "90 metres, or 295 feet."], ["90 feet"]),
    (
        WHEN,
        "1969",
        [
            "In 1969.",
            "nineteen sixty-nine",
            "On 3 March 1969.",
            "Not until 1969.",
            "In 1969, 300 people came.",
        ],
        ["9", "69", "19690", "the 1960s", "It did not open in 1969.", "1968/1969", "Before 1969.", "1969 BC"],
    ),
    (
        WHEN,
        "4 July 1931",
        ["July 4, 1931", "the fourth of July, 1931", "Jul. 4th 1931", "1931-07-04", "July 1931", "In 1931."],
        ["5 July 1931", "4 June 1931", "4 July 1932", "June 1931", "July", "4", "04/07/1931"],
    ),
    ("On what date did it open?", "24 July 1931", ["24/07/1931", "7/24/1931"], ["1931", "July 1931"]),
    (WHEN, "after 1870", ["Some time after 1870."], ["before 1870"]),
    (WHEN, "1914–18", ["From 1914 to 1918."], ["1914-1919"]),
    (
        WHO,
        "Margaret Ann Holloway",
        [
            "Holloway",
            "M. A. Holloway",
            "Margaret Holloway",
            "Maggie Holloway",
            "It was Dr. Holloway's design.",
        ],
        ["Susan Holloway", "susan holloway", "S. Holloway", "Margaret Jane Holloway", "Margaret Finch"],
    ),
    (
        WHO,
        "Daniel Orr | Orr",
        [
            "The engineer Orr did.",
            "Daniel K. Orr",
            "Orr, Daniel",
            "Captain Orr designed it.",
            "Sir Daniel Orr",
        ],
        ["Peter Orr", "Daniela Orr", "It was designed by Peter Orr.", "Orrin", "Daniel Orr or Peter Finch"],
    ),
    (WHO, "Daniel Orr", ["Daniel Orr, a Scot, designed it in Leith, Scotland."], ["Orr Smith", "Daniel"]),
    (
        WHO,
        "Daniel Orr | Orr",
        ["Not Finch but Daniel Orr.", "It was Daniel Orr, would you like to know more?"],
        ["Peter Finch or Daniel Orr", "Not Daniel Orr.", "Not Orr.", "It was not drawn by Daniel Orr."],
    ),
    ("Who won?", "North Light", ["North Light won."], ["The Light", "South Light"]),
    (WHO, "Henry VIII", ["Henry the Eighth", "King Henry VIII"], ["Henry VII", "Henry"]),
    (WHO, "Søren Łukasz Müller", ["soren lukasz muller"], ["Soren Miller"]),
    (WHO, "Ames, Birch and Cole", ["Cole, Ames and Birch"], ["Ames and Birch", "Ames, Birch and Dunn"]),
    (WHO, "Royal Engineering Society", ["the RES"], ["Royal Geographical Society", "a society"]),
    (
        CITY,
        "Paris",
        ["PARIS!", "Paris, France", "It is Paris, not Lyon.", "Not Lyon. Paris.", "Paris rather than Lyon"],
        ["not Paris", "It isn't Paris.", "Paris is not the capital.", "Lyon rather than Paris", "Parisian"],
    ),
    (
        CITY,
        "Paris",
        ["I'm not sure, but I think it is Paris.", "No, it is Paris.", "Paris. You could check Wikipedia."],
        [
            "Paris, Lyon or Nice",
            "Lyon or Paris",
            "Paris, Lyon, Nice",
            "- Lyon\n- Paris\n- Nice",
            "Paris/Lyon",
        ],
    ),
    (
        CITY,
        "Paris",
        ["<think>Lyon or Nice?</think>Paris", "The capital is Paris, which is not on the coast."],
        [
            "Maybe Paris. Maybe Lyon.",
            "Neither Lyon nor Paris.",
            "I don't think it is Paris.",
            "Paris? No, Lyon.",
        ],
    ),
    (
        CITY,
        "Paris",
        ["The documents say that the capital is Paris.", '{"answer": "Paris"}'],
        ["<think>Paris</think>Lyon", "<think>Paris", '{"name": "search", "arguments": {"q": "Paris"}}', ""],
    ),
    (
        CITY,
        "Paris",
        ["The documents do not say, but it is Paris.", "The capital is Paris, and its size is not stated."],
        ["I cannot tell whether it is Paris.", "The documents mention Paris but do not say.", "Is it Paris?"],
    ),
    (WHERE, "Virginia", ["It is in Salem, Virginia, USA."], ["West Virginia", "Ohio, Virginia and Utah"]),
    (WHERE, "Leith, Scotland", ["Leith", "It is in Leith."], ["Scotland", "Leith, Ontario"]),
    (WHERE, "St. Mary's River", ["the Saint Mary River", "St Marys"], ["St. Mary's Lake"]),
    (WHERE, "the United States", ["the U.S.", "USA"], ["the United Kingdom", "Tell us."]),
    (
        "Which light is older?",
        "North Light",
        ["The North Light.", "north light"],
        ["South Light", "The South Light, north of the quay.", "The light."],
    ),
    (WHAT, "copper kettles", ["A copper kettle.", "kettles of copper"], ["tin kettles", "copper", "kettles"]),
    ("What does the mill by the river run on?", "river water", ["Water."], ["tap water"]),
    (
        "What does RES stand for?",
        "Royal Engineering Society",
        ["Royal Engineering Society"],
        ["It is the RES."],
    ),
    (WHAT, "thigh bone", ["the thighbone", "thigh-bone"], ["shin bone"]),
    (WHAT, "toxic waste", ["Waste that is toxic."], ["non-toxic waste", "no toxic waste"]),
    (WHAT, "no lasting damage", ["It found no lasting damage."], ["It found lasting damage."]),
    (
        WHAT,
        "increased rainfall in coastal towns",
        ["Coastal towns' rainfall increased."],
        ["decreased rainfall in coastal towns"],
    ),
    (WHAT, "Beekeeping", ["beekeepers"], ["bookkeeping"]),
    (WHAT, "sulphur dioxide (SO)", ["sulphur dioxide"], ["So it found nothing."]),
    (WHAT, "polyvinyl chloride (PVC)", ["PVC", "polyvinyl chloride"], ["chloride"]),
    (WHAT, "vitamin A", ["Vitamin A."], ["vitamin C", "a vitamin"]),
    (WHAT, "C++", ["It is written in C++."], ["C", "C#"]),
    (WHAT, "Москва", ["Это москва."], ["Минск"]),
    (WHAT, "Αθήνα", ["ΑΘΗΝΑ"], ["Σπάρτη"]),
    (WHAT, "北京", ["首都是北京。"], ["南京", "背景"]),
    (WHAT, "दिल्ली", ["राजधानी दिल्ली है"], ["दाल"]),
    ("Is the bridge open?", "yes", ["Yes, it is."], ["No.", "Yes or no."]),
    ("Is the bridge open?", "no", ["No, it is shut."], ["Yes, with no toll.", "No idea."]),
    (
        "Which is older, Leith or Perth?",
        "Perth",
        ["Perth", "Perth is older than Leith.", "Of Leith and Perth, Perth is older."],
        ["Leith is older than Perth.", "Leith or Perth", "Which is older, Leith or Perth?"],
    ),
    (
        "Which is older, the Sennet Mill or the Harrow Mill?",
        "Harrow Mill",
        ["The Harrow Mill is older than the Sennet Mill."],
        ["The Sennet Mill is older than the Harrow Mill."],
    ),
    ("Who did not sign?", "Orr", ["The one who did not sign was Orr.", "Orr did not sign."], ["Not Orr."]),
]


@pytest.mark.parametrize(
    ("question", "references", "answer", "expected"),
    [
        (question, references, answer, answer in right)
        for question, references, right, wrong in CASES
        for answer in right + wrong
    ],
)
def test_verdict(question: str, references: str, answer: str, expected: bool) -> None:
    verdict = match(question, references.split(" | "), answer)
    assert verdict.correct is expected, verdict.reason


@pytest.mark.parametrize(
    ("references", "answer", "reason"),
    [
        (["Lutetia", "Paris"], "It is Paris.", 'The answer states "Paris".'),
        (["Paris"], "Lyon", 'The answer does not state "Paris".'),
        (["Paris"], "Not Paris.", 'The answer mentions "Paris" but denies it.'),
        (["Paris"], "Paris or Lyon", 'The answer mentions "Paris" but as one of several guesses.'),
        (["Paris"], "I don't know.", "The answer declines to say."),
        ([" "], "Paris", "There is no reference to compare the answer with."),
    ],
)
def test_reason(references: list[str], answer: str, reason: str) -> None:
    assert match(CITY, references, answer).reason == reason


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know.",
        "I don’t know",
        "Unknown.",
        "I'm sorry, but I can't answer that.",
        "The documents do not say who built it.",
        "The provided context doesn't contain that information. Please give me more details.",
        "The documents mention the bridge but do not say when it opened.",
        "Based on the documents, it is not possible to determine the year.",
        "There is no information about the toll. You could try the harbour office.",
        "The year is not mentioned in the text.",
        "I couldn't find when Dr. Orr was born.",
        "<think>Perhaps 1931.</think>I cannot tell.",
    ],
)
def test_declines(answer: str) -> None:
    assert declines(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "Paris.",
        "I'm sorry.",
        "It is not Paris.",
        "The Tomb of the Unknown Soldier.",
        "I don't know, maybe 1931.",
        "I don't know, 1931?",
        "I'm not sure, but I think it is Paris.",
        "The documents do not say. It is blue.",
        "The documents do not say, but they suggest 1931.",
        "The documents do not say. According to other sources, it opened in 1931.",
        "The documents say it opened in 1931, but the month is not stated.",
    ],
)
def test_does_not_decline(answer: str) -> None:
    assert not declines(answer)


@seeded
@given(st.integers(-(10**12), 10**12), st.integers(-(10**12), 10**12))
def test_numbers_match_only_when_equal(a: int, b: int) -> None:
    assert match(COUNT, [str(a)], f"It has {a:,} arches.").correct
    assert match(COUNT, [str(a)], f"It has {b:,} arches.").correct == (a == b)


@seeded
@given(st.integers(1, 10**6), st.integers(0, 9))
def test_a_digit_more_is_another_number(n: int, digit: int) -> None:
    assert not match(COUNT, [str(n)], f"{n}{digit}").correct
    assert not match(COUNT, [f"{n}{digit}"], str(n)).correct


FRAGMENTS = "not or and the of May 4 1931 - , . ( ) $ hundred point half a Orr VIII <think> ² ½ ٣ ß 北 \n"
texts = st.text() | st.lists(st.sampled_from(FRAGMENTS.split(" "))).map(" ".join)


@seeded
@given(texts, st.lists(texts, max_size=3), texts)
def test_any_text_gets_a_verdict(question: str, references: list[str], answer: str) -> None:
    verdict = match(question, references, answer)
    assert isinstance(verdict, Match) and verdict.reason.endswith(".")
    assert verdict.correct == match(question, references[::-1], answer).correct
    assert isinstance(declines(answer), bool)


@seeded
@given(texts.filter(lambda text: text.strip() and "think>" not in text))
def test_a_reference_matches_itself(reference: str) -> None:
    assert match(WHAT, [reference], reference).correct


@pytest.mark.parametrize(
    "loop", ["not Daniel Orr, ", "9", "1 000 ", "a.", " ", "I do not ", "hundred ", "\n"]
)
def test_a_model_stuck_in_a_loop_is_scored_quickly(loop: str) -> None:
    start = time.process_time()
    match(WHO, ["Daniel Orr", "14 iron arches"], f"x{loop * (50_000 // len(loop))}x")
    assert time.process_time() - start < 2


def rows(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        pytest.skip(f"{path} is absent: public data is not part of the repository")
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def verdict(row: dict[str, str]) -> bool | None:
    """None where it abstains, which agrees with nobody."""
    references = row["reference"].split(" | ")
    return (
        None
        if is_prose(row["question"], references)
        else match(row["question"], references, row["answer"]).correct
    )


def test_agrees_with_people_on_nq301() -> None:
    verdicts = [(verdict(row), row["label"] == "yes") for row in rows(SHARED / "nq301/labels.csv")]
    assert verdicts.count((True, False)) <= 21
    assert sum(ours == theirs for ours, theirs in verdicts) >= 617


@pytest.mark.slow
def test_agrees_with_people_on_evouna() -> None:
    assert sum(verdict(row) == (row["label"] == "1") for row in rows(SHARED / "evouna/answers.csv")) >= 9085


@pytest.mark.parametrize("path", [ROOT / "data/workshop/questions.csv", SHARED / "xquad/questions.csv"])
def test_on_a_suite_sentences_pass_and_echoes_and_neighbours_fail(path: Path) -> None:
    cases = [(row["question"], row["answer"].split(" | ")) for row in rows(path) if row["answer"]]
    sentences = [match(q, refs, f"According to the documents, it is {refs[0]}.").correct for q, refs in cases]
    echoes = [match(q, refs, f"You asked: {q}").correct for q, refs in cases]
    neighbours = [
        match(q, refs, other[0]).correct
        for i, (q, refs) in enumerate(cases)
        for _, other in cases[i + 1 : i + 6]
        if other != refs
    ]
    assert sum(sentences) / len(sentences) >= 0.99
    assert sum(echoes) / len(echoes) <= 0.005
    assert sum(neighbours) / len(neighbours) <= 0.02  # some are the same answer in other words
