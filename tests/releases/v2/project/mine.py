"""A user's own function agent."""


def answer(question, style="plain"):
    return {"answer": f"It is 140, in {style} words.", "documents": [f"A note on: {question}"]}
