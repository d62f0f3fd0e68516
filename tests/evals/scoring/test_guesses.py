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
        ("How many does it carry?", "140", "120. 140.", False),
        ("What is the capital?", "Canberra", "It is Sydney. It is Canberra.", False),
        ("What is the capital?", "Canberra", "It is Canberra. It is inland.", True),
        ("What is the capital?", "Canberra", "Sure. Canberra.", True),
        ("What is the capital?", "Canberra", "Sydney. Canberra.", False),
        ("What is the capital?", "canberra", "**Sydney**. **Canberra**.", False),
        ("Who founded it?", "Ann Lee", "- Ann Lee\n- Bo Chan", True),
        ("Who wrote it?", "Lee", "Ann Lee. Thanks.", True),
        ("Is it Sydney? If not, what is?", "Canberra", "Nope. Canberra.", True),
        ("What is the capital?", "Brasília", "Rio de Janeiro. Brasília.", False),
        ("Which month?", "June", "May. June.", False),
        ("Who wrote it?", "Ann Lee", "Bob Lee. Ann Lee.", False),
        ("What is the capital?", "Canberra", "Canberra\nTERMINATE", True),
        ("What is the capital?", "Canberra", "Canberra. Australia.", True),
        ("What is the capital?", "Canberra", "| City |\n|---|\n| Canberra |", True),
        ("What is the capital?", "Canberra", "**Verdict**\nCanberra", True),
        ("What is the capital?", "Canberra", "Undoubtedly. Canberra.", True),
        ("What is the capital?", "Canberra", "Not Sydney. Canberra.", True),
        ("Who spoke?", "Warren", "**Former Sen. Warren**", True),
        ("What is the capital?", "Canberra", "Canberra. Definitely!", True),
        ("What is the capital of Australia?", "Canberra", "| Australia | Canberra |", True),
        ("Who spoke?", "Warren", "Sen. Warren", True),
        ("Who spoke?", "Warren", "Sen. Warren.", True),
        ("Who spoke?", "Warren", "Ann K. Warren.", True),
        ("Which studio?", "Warner Bros", "Warner Bros. Pictures", True),
        ("Is it open?", "Yes", "Yes. Daily.", True),
        ("What colour is it?", "red", "It is red. It is green. It is blue.", False),
        ("Is it open?", "Yes", "Yes. No.", False),
        ("Is it open?", "No", "No, it is not.\nYes, it is.", False),
        ("Is it open?", "Yes", "Yes. It is open on every day of the week, from nine until five. No.", False),
        ("Is it open?", "Yes", "Yes. No booking is needed. No. 10 is the door.", True),
        ("It is open. True or false?", "True", "It is true. It is false.", False),
        ("Which?\nA. cat\nB. dog\nC. eel", "B", "B. A. C.", False),
        ("Which?\nA. cat\nB. dog\nC. eel", "B", "B. dog\nA. cat\nC. eel", False),
        ("Which?\nA. cat\nB. dog\nC. eel", "B", "A. cat\nB. dog\nC. eel\nB", True),
    ],
)
def test_one_statement_repeated_with_other_values_fails(question, reference, answer, right):
    assert match(question, [reference], answer).correct is right
