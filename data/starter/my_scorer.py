"""Your scorer. It may take question, references, tags, answer, trajectory and documents."""


def concise(answer):
    words = len(answer.split())
    return words <= 25, f"{words} words"
