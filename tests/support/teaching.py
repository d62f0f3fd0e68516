"""A suite of numbered boats, a model that grades well only when told to be fair, and a teacher for it."""

import re
from itertools import count

from support.island import write_files

BOATS = 20
GOOD = "Document: $document\n\nQuestion: $question\n\nBe fair. Answer Yes or No."


def write_boats(folder):
    rows = [f"q{n},How many ride boat{n:02}?,{500 + n},boat{n:02}.md" for n in range(BOATS)]
    files = {f"corpus/boat{n:02}.md": f"boat{n:02} carries {500 + n}." for n in range(BOATS)}
    files["questions.csv"] = "\n".join(["id,question,answer,sources", *rows])
    files["suite.toml"] = '[retrieval]\nretriever = "bm25"\nk = 1\n'
    return write_files(folder, files)


def is_teaching(request):
    return "<failure>" in request.text


def classroom(*proposals):
    """The teacher gives these in turn, and then texts that are no better than the original."""
    numbers = count()

    def reply(request):
        if is_teaching(request):
            number = next(numbers)
            text = proposals[number] if number < len(proposals) else GOOD.replace("Be fair", f"Try {number}")
            return f"Here it is.\n<prompt>\n{text}\n</prompt>"
        if request.fields:
            return "Yes." if "Be fair" in request.text else "No."
        found = re.search(r"carries (\d+)", request.text)
        return f"It is {found[1]}." if found else "I don't know."

    return reply
