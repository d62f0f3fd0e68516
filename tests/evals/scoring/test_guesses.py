"""Several guesses are no answer, however they are set out."""

import pytest

from bakeoff.evals.scoring.rule_based.matching import match


@pytest.mark.parametrize(
    ("question", "reference", "answer", "right"),
    [
        ("What is the capital?", "Canberra", "Sydney. Canberra. Perth.", False),
        ("What is the capital?", "Canberra", "| Sydney | Canberra | Perth |", False),
        ("Who wrote it?", "Ann Lee", "Bo Chan wrote it. Ann Lee wrote it. Cy Doe wrote it.", False),
        ("How many does it carry?", "140", "120 passengers. 140 passengers. 160 passengers.", False),
        ("How many people does it carry?", "140", "140 people. 12 cars. 30 bikes.", True),
        ("What is the capital?", "Canberra", "Sydney. Perth. Darwin. The answer is Canberra.", True),
    ],
)
def test_one_statement_repeated_with_other_values_fails(question, reference, answer, right):
    assert match(question, [reference], answer).correct is right
