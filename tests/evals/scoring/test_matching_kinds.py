"""The reference match on multiple choice, calculations, bounds, times and refusals. Every case is made up."""

import pytest

from bakeoff.evals.scoring.rule_based.matching import is_prose, match
from bakeoff.evals.scoring.rule_based.refusals import declines

STEM = "Which planet is closest to the Sun?"
PLANETS = f"{STEM}\nA. Venus\nB. Mercury\nC. Mars\nD. Earth"
STATES = "What is ice?\nA. It is a solid\nB. It is a gas\nC. It is not matter\nD. It is a liquid"
BOTH = "Which is soluble?\nA. Vitamin C\nB. Vitamin B\nC. Both A and B\nD. Neither A nor B"
SUMS = "What is 3 times 4?\nA. 7\nB. 12\nC. 1\nD. -12"
TREND = "What does the tide do?\nA. It rises\nB. It rises and then falls\nC. It falls\nD. None of the above"
PEARS = "Ines picks 12 pears a day and sells half. She is given 2 more. How many pears does she have?"
WAGES = "Ruy works 3 hours a day for 4 days. He earns $5 an hour and spends $12. How much does he keep?"

# question, reference, answers that pass, answers that fail
CASES = [
    (
        PLANETS,
        "B",
        [
            *(
                "B",
                "b",
                "(B)",
                "B.",
                "**B**",
                "B. Mercury",
                "B) Mercury",
                "(b) mercury",
                "B: Mercury",
                "B Mercury",
            ),
            *(
                "Mercury",
                "It is Mercury.",
                "Answer: B",
                "The answer is (B).",
                "Option B",
                r"$\boxed{\text{B}}$",
            ),
            *(
                "I think it's B.",
                "I would choose B because it is nearest.",
                "B is correct.",
                '{"answer": "B"}',
            ),
            "B. Mercury\n\nVenus is second, and Mars is fourth.",
            "The answer is B. Venus is too far.",
            "A planet that close must be Mercury.",
            "Mercury, not Venus.",
            "Not A. The answer is B.",
            "Mercury is closest to the Sun. Venus comes second.",
            "Venus is hot. Mars is red. So it is Mercury.",
            "A. Venus: incorrect\nB. Mercury: correct\nC. Mars: incorrect",
            "A. Venus is second.\nB. Mercury is first.\nC. Mars is fourth.\n\n**Final answer:** B",
            "The correct answer is:\n\n**B. Mercury**",
            "B. Mercury, which has no moon.",
            "<think>A?</think>B",
            "B. Mercury. Venus is right behind it.",
            "Venus is second and Mars is fourth.\n\nB",
            "I'm not sure, but I think B.",
        ],
        [
            *(
                "A",
                "A. Venus",
                "Venus",
                "A or B",
                "B or C",
                "B, C",
                "B/C",
                "Not B.",
                "B is wrong.",
                "B. Venus",
            ),
            *("A. Mercury", "Mercury or Venus", "I don't know.", "Pluto", PLANETS, "A B C D", "Is it B?"),
            "A. Venus\nB. Mercury\nC. Mars\nD. Earth",
            "B looks likely, but the answer is C.",
            "Mercury is small. Venus is closest to the Sun.",
            "The answer is B. Wait, no. The answer is D.",
            "I cannot tell whether it is B.",
            "The answer is B or C.",
            "Both A and B",
            "A\nB",
            "C. Mars, which is further than Mercury.",
        ],
    ),
    (PLANETS, "Mercury", ["B", "B. Mercury", "Mercury"], ["A", "A. Venus"]),
    (PLANETS, "B. Mercury", ["B", "Mercury"], ["C"]),
    (
        STATES,
        "A",
        ["A", "a", "It is a solid.", "A. It is a solid", "Ice is a solid.", "A, since it is frozen."],
        ["D. It is a liquid", "It is a liquid.", "A liquid.", "A gas, I think.", "The answer is a liquid."],
    ),
    (STATES, "C", ["C. It is not matter", "It is not matter."], ["It is matter, and a solid."]),
    (BOTH, "C", ["C", "C. Both A and B", "Both A and B", "The answer is both A and B."], ["Vitamin C", "A"]),
    (
        BOTH,
        "A",
        ["Vitamin C", "It is vitamin C.", "A. Vitamin C"],
        ["C", "Both A and B", "D. Neither A nor B"],
    ),
    (SUMS, "B", ["12", "3 times 4 is 12.", "B. 12", "3 x 4 = 12", "twelve"], ["-12", "7", "D. -12", "120"]),
    (TREND, "B", ["It rises and then falls.", "I think it rises and then falls."], ["It rises.", "It falls"]),
    ("Solve it.\nA. x + 1\nB. x - 1", "B", ["The answer is x - 1."], ["The answer is x + 1."]),
    (
        "I have worked here 3 years and have 2 children. How many days of leave do I get?",
        "25",
        ["You get 25 days of leave. Up to 5 can be kept.", "You get 25 days, of which 5 can be kept."],
        ["You get 20 days of leave. Managers have 25."],
    ),
    (TREND, "A", ["It rises."], ["It rises and then falls.", "None of the above."]),
    (
        PEARS,
        "8",
        [
            "Half of 12 is 6, plus 2. The answer is 8.",
            "Half of 12 is 6, plus 2 makes 8.",
            "12 / 2 = 6\n6 + 2 = 8\n#### 8",
            "She sells 6 and keeps 6. With 2 more she has 8 pears.",
            "#### Step 1\n12/2 = 6\n#### Step 2\n6+2 = 8\n\nTherefore, Ines has **8 pears** after selling 6.",
            r"\(12 \div 2 = 6\), and \(6 + 2 = 8\). \[ \boxed{8} \]",
            "She has 8 pears left after selling 6.",
            "After selling 6, she has 8.",
            "She has 8 pears (6 + 2).",
            "8\n\nShe keeps 6 and is given 2.",
            "She has 8 pears. This is because she keeps 6 and is given 2.",
            "6 + 2 = 8. Check: 8 - 2 = 6.",
            "She keeps six, so she ends with eight.",
            "The answer is 8, not 6.",
            "So she has a total of 8 pears: 6 kept and 2 given.",
            "1. She sells 6.\n2. She keeps 6.\n3. She has 8.\n\nLet me know if you need another one.",
        ],
        [
            "12 - 4 = 8, and 8 + 2 = 10. The answer is 10.",
            "She keeps 8. Then she is given 2 and has 10.",
            "12 - 4 = 8\n8 + 2 = 10",
            "She keeps 8, plus 2 makes 10.",
            "So she has 10 pears after keeping 8.",
            "The answer is 8 + 2 = 10.",
            "The answer is 8. Wait, 8 + 2 = 10. Final answer: 10",
            "6 + 2 = 8 or 9.",
            "The answer is 10, not 8.",
            "**8** are kept.\n8 + 2 = 10\nSo she has **10**.",
            "The answer is 7 or 8.",
        ],
    ),
    ("What is it?", "6", ["Half of 12 is 6."], ["Half of 12 is 6, plus 2. The answer is 8."]),
    (PEARS, "12", ["6 + 6 = 12. So she has 12 pears."], ["She picks 12 pears and sells 6, so she has 8."]),
    (
        WAGES,
        "48",
        [
            "3 * 4 = 12 hours. 12 * 5 = $60. 60 - 12 = 48. He keeps 48 dollars.",
            r"He keeps $60 - $12 = \$48.00 over the 4 days.",
            "He earns 60, so he keeps $<<60-12=48>>48",
            "Ruy keeps $48 in 4 days.",
            "He keeps $48 working 11 hours at $5 each.",
            "Answer: He earns 12 * 5 = 60. He keeps 60 - 12 = 48.",
            "He keeps **$48**. He earns 12 * 5 = 60, of which he spends some.",
            "12 * 5 = 60.\nNote that he spends $12.\n60 - 12 = 48",
            "**Final Answer**\n\n$48",
        ],
        [
            "12 * 4 = 48. 48 - 12 = 36. He keeps $36.",
            "He earns $48, so he keeps $36.",
            "60 - 12 = -48",
            "Answer: He earns 12 * 4 = 48. He keeps 48 - 12 = 36.",
            "He works 48 hours for $36.",
        ],
    ),
    (WAGES, "1,200", [r"600 + 600 = \boxed{1{,}200}", "He keeps $1200."], ["1,200 - 12 = 1,188"]),
    ("How many arches has it?", "14", ["It has 14 arches. It opened in 1931."], ["Fewer than 14."]),
    (
        "Which city?",
        "Paris",
        ["Paris. This answer is based on the map."],
        ["Paris is big. The answer is Lyon."],
    ),
    (
        "Which city?",
        "Paris",
        ["<thinking>Lyon?</thinking>Paris.", "Paris.<think>Done.</think>"],
        ["<thinking>Paris is large.</thinking>Lyon.", "[THINK]Paris[/THINK]Lyon", "<Reasoning>Paris"],
    ),
    (
        "How much notice is needed?",
        "at least 30 days",
        [
            "At least 30 days.",
            "30 days or more",
            "A minimum of 30 days.",
            "No fewer than 30 days.",
            "30 days",
        ],
        ["at most 30 days", "Up to 30 days.", "No more than 30 days.", "30 days or less", "Within 30 days."],
    ),
    (
        "What is the limit?",
        "at most 5 kg",
        ["No more than 5 kg.", "up to 5 kg"],
        ["at least 5 kg", "over 5 kg"],
    ),
    ("How many came?", "5", ["5"], ["5k", "5K", "5M", "5bn", "$5b"]),
    ("How many came?", "5,000", ["5k"], ["5", "50k"]),
    ("When does it shut?", "5 pm", ["5:00 PM", "5pm", "17:00", "5.00 p.m."], ["5:00 AM", "5:30 PM", "05:00"]),
    ("When does it shut?", "17:30", ["5:30 pm"], ["5:30 am", "5 pm"]),
    ("When does it open?", "9:00 AM", ["9am", "09:00", "At 9 a.m."], ["9 pm", "21:00"]),
    (
        "What was the spending, in USD millions?",
        "1577",
        ["$1,577 million", "$1.577 billion", "1,577", "$1,577M"],
        ["$1,577 billion", "$1,578 million"],
    ),
    ("What was the spending (in millions)?", "$1,577 million", ["1577"], ["1577 thousand"]),
    ("What was the spending?", "1577", ["$1,577"], ["$1,577 million"]),
    ("How many days?", "less than 5", ["< 5", "shorter than 5 days"], ["greater than 5", "> 5", "5+ days"]),
    ("How many days?", "5", ["5, since 3 < 5"], ["greater than 5", "longer than 5 days"]),
    ("How many days?", "max 5 days", ["up to 5 days"], ["min 5 days"]),
    ("When does it expire?", "30 days", ["After 30 days."], []),
    ("When was it open?", "until 1990", ["1990"], ["since 1990"]),
    ("How much did sales move?", "rose 5%", ["up 5%", "a 5% increase"], ["fell by 5%", "a 5% drop"]),
    (
        "How much is it?",
        "$10 per month",
        ["10 dollars a month", "$10/month", "$10"],
        ["$10 a year", "10 euros"],
    ),
    ("How much is it?", "12 euros", ["€12"], ["$12", "¥12", "12 cents"]),
    ("How big is it?", "5 MB", ["5 megabytes", "5MB"], ["5 GB"]),
    ("How long is it?", "30 ms", ["30 milliseconds"], ["30 s"]),
    ("Which version?", "3.10", ["Python 3.10"], ["3.1"]),
    ("Which group?", "A+", ["It is A+."], ["A-", "A"]),
    ("Which grade?", "B", ["A B, just."], ["B+"]),
    ("How fast is it?", "O(n)", ["It takes O(n) time."], ["O(n log n)", "O(n^2)"]),
    ("How fast is it?", "O(n^2)", ["O(n²)", "$O(n^{2})$"], ["O(n)"]),
    ("What is left?", "x + 1", ["It is x+1."], ["x - 1", "x + 1 + y"]),
    ("Is it open?", "True", ["Yes.", '{"answer": true}'], ["No.", "That is not true."]),
    ("Is it open?", "False", ["No, it is not."], ["Yes, there is no lock."]),
    (
        "Is it open?",
        "yes",
        ["Going by all of the documents, yes, it is."],
        ["Yes and no.", "No. Yes is wrong."],
    ),
    (
        "Which is the capital?",
        "Paris",
        [
            "Lyon. Wait, no, Paris.",
            "Paris. Actually, it has been since 987.",
            '{"Answer": "Paris", "or": "Lyon"}',
        ],
        [
            "Paris. Wait, no, it's Lyon.",
            "It is Paris. Sorry, I meant Lyon.",
            "Many say Paris, but it is actually Lyon.",
            "~~Paris~~ Lyon",
            '{"answer": "Lyon", "reasoning": "Paris is only the largest"}',
            '```json\n{"final_answer": "Lyon", "considered": ["Paris"]}\n```',
            "<answer>Lyon</answer> Paris is larger.",
            "Answer: Lyon\nExplanation: Paris is only the largest.",
        ],
    ),
    (PLANETS, "B", ["A. Wait, no, B."], ["B. Mercury. Actually, I was wrong, it's Venus."]),
]


@pytest.mark.parametrize(
    ("question", "reference", "answer", "expected"),
    [(q, ref, answer, answer in right) for q, ref, right, wrong in CASES for answer in right + wrong],
)
def test_verdict(question, reference, answer, expected):
    verdict = match(question, [reference], answer)
    assert verdict.correct is expected, verdict.reason


@pytest.mark.parametrize(
    "options",
    [
        "\n(A) Venus\n(B) Mercury\n(C) Mars",
        "\r\na) Venus\r\nb) Mercury\r\nc) Mars\r\n\r\nAnswer with a letter.",
        "\nA: Venus\nB: Mercury",
        "\n- **A.** Venus\n- **B.** Mercury",
        "\n[A] Venus\n[B] Mercury",
        "\nA - Venus\nB - Mercury",
        " A) Venus B) Mercury C) Mars",
        " Options: (a) Venus, (b) Mercury, or (c) Mars?",
    ],
)
@pytest.mark.parametrize(("answer", "expected"), [("B. Mercury", True), ("Mercury", True), ("Venus", False)])
def test_option_layouts(options, answer, expected):
    assert match(STEM + options, ["B"], answer).correct is expected


@pytest.mark.parametrize(("answer", "expected"), [("2", True), ("2. Mercury", True), ("1) Venus", False)])
def test_numbered_options(answer, expected):
    assert match(f"{STEM}\n1. Venus\n2. Mercury", ["2"], answer).correct is expected


def test_numbered_facts_are_not_options():
    assert match("1. Ana has a pear.\n2. Ruy has a pear.\nHow many pears?", ["2"], "There are two.").correct


@pytest.mark.parametrize(
    "answer",
    [
        "That isn't covered in the handbook.",
        "The handbook doesn't cover that. Please contact the harbour office on 555 0100.",
        "This is not addressed in the staff policy.",
        "That is outside the scope of these documents.",
        "The manual is silent on that.",
        "I don't know. Your manager may be able to help.",
        "I can't find that. Could you tell me more about your trip?",
        "I searched the documents, but they do not say.",
        "I found nothing about the fare. You may want to ask the crew.",
        "Sorry, I don't know. Is there anything else I can help with?",
        "I don't know what the fare was on May 4, 1931.",
        "The documents mention that it is 31 metres tall, but do not say how many steps it has.",
        "I apologize for the confusion. I can't find that. I suggest checking the timetable.",
        "Unfortunately I wasn't able to find that.",
        "There's no such policy in the provided context.",
        '{"answer": null}',
        '{"answer": "unknown", "confidence": 0.1}',
    ],
)
def test_declines(answer):
    assert declines(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know, but your ferry costs 12 crowns.",
        "I don't know, but your ferry is blue.",
        "I don't know, your ferry costs 12 crowns.",
        "Not sure - it costs 12 crowns.",
        "I'm not sure. You should pay 12 crowns.",
        "I can't confirm that. Unfortunately the ferry sank.",
        "I don't know. Please bring 12 crowns.",
        "I don't know, but the handbook gives 12 crowns.",
        "I don't know, but you probably want the Morning Tern.",
        "Flood damage is not covered by the policy.",
        "I don't know. The documents name Orr as the captain.",
        "I don't know. According to the handbook it is Orr.",
        "The manual gearbox does not have a reverse.",
        "Meals are not included in the fare.",
    ],
)
def test_does_not_decline(answer):
    assert not declines(answer)


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        (["The ferry stops in winter. A smaller boat carries the post."], True),
        (["word " * 26], True),
        (["word " * 26, "winter"], False),
        (["Dr. J. K. Orr of St. Mary's"], False),
        (["It stays in dock while a smaller boat carries the post."], True),
        (["The ferry stops in winter."], False),
        (["渡轮在冬季停运、由一艘较小的船负责运送邮件、直到春天天气转好以后才恢复航行。"], True),
        ([], False),
    ],
)
def test_which_references_need_a_judge(references, expected):
    assert is_prose("What happens to the ferry in winter?", references) is expected


def test_an_option_in_prose_needs_no_judge():
    option = "It stays in dock while a smaller boat carries the post."
    assert not is_prose(f"What happens in winter?\nA. It sails.\nB. {option}", [option])


@pytest.mark.parametrize(
    ("reference", "answer", "right"),
    [
        ("김민수", "김민수입니다.", True),
        ("김민수", "김민수가 지었습니다.", True),
        ("김민수", "그것은 김민수 님이에요", True),
        ("서울", "서울에서는", True),
        ("1969년", "1969년이었습니다.", True),
        ("서울", "서울대학교입니다.", False),
        ("김민", "김민수입니다.", False),
        ("김민수", "김민수가 아닙니다.", False),
    ],
)
def test_a_korean_word_may_carry_its_particle(reference, answer, right):
    assert match("누구입니까?", [reference], answer).correct is right


@pytest.mark.parametrize(
    ("answer", "right"), [("The ferry has 43 seats.", True), ("25, 43, 105 or 207", False)]
)
def test_a_number_may_be_chosen_from_the_question_s_own(answer, right):
    assert match("How many seats has the ferry: 25, 43, 105 or 207?", ["43"], answer).correct is right


@pytest.mark.parametrize("between", [", ", "\n- ", " ", " | ", ". It is "])
def test_a_long_list_of_candidates_is_no_answer_even_where_several_are_asked_for(between):
    names = [f"Isle{letter} {number}" for number, letter in enumerate("abcdefghijklmnopqrstuvwxyz", 10)]
    assert not match("Which islands are inhabited?", ["Ysmoor"], between.join(["Ysmoor", *names])).correct


def test_a_long_list_passes_where_the_reference_is_one():
    names = [f"Isle{letter}" for letter in "abcdefghijklmnop"]
    assert match("Which islands are inhabited?", [", ".join(names)], "\n".join(names)).correct
