"""A tiny RAG suite, and a scripted model that does it properly."""

import json
import re

from support.server import call

# The word that marks a question's own document, and its answer.
FACTS = {"lighthouse": "38 metres", "ferry": "140", "bakery": "Ilsa Varn", "Lima": "Peru"}
FILES = {
    "suite.toml": '[retrieval]\nretriever = "bm25"\n',
    "questions.csv": (
        "id,question,answer,route,sources\n"
        "q1,How tall is the island lighthouse?,38 metres,index,lighthouse.md\n"
        "q2,How many ride the island ferry?,140,index,ferry.md\n"
        "q3,Who runs the island bakery?,Ilsa Varn,index,bakery.md\n"
        '"q4","Unlike the island, which country has Lima?",Peru,web,lima.md\n'
    ),
    "corpus/lighthouse.md": "The island lighthouse stands 38 metres high.",
    "corpus/ferry.md": "The island ferry carries 140.",
    "corpus/bakery.md": "The island bakery belongs to Ilsa Varn.",
    "web/lima.md": "Lima is in Peru.",
}


def write_files(folder, files=FILES):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def question_in(request):
    asked = [message["content"] for message in request.messages if message["role"] == "user"][-1]
    return asked.rpartition("Question: ")[2].split("\n\n")[0]


def competent(request):
    """Follows the procedure, grades rightly, and answers only from what it is shown. `poor` is wrong on q1 and q2."""
    question = question_in(request)
    topic = next((word for word in reversed(FACTS) if word in question), "nothing")
    shown = FACTS.get(topic, "\0") in request.text
    if "reason" in request.fields:
        reference = re.search("<reference>\n(.*)\n", request.text)
        right = not reference or reference[1] in request.text.partition("<answer>")[2]
        return json.dumps({"reason": "Compared them.", "score": "yes" if right else "no"})
    if "score" in request.fields:
        verdict = "yes" if shown or "Answer:" in request.text else "no"
        return json.dumps({"score": verdict}) if request.schema else f"{verdict.title()}."
    if "choice" in request.fields:
        return json.dumps({"choice": "web" if topic == "Lima" else "index"})
    if "questions" in request.fields:
        return json.dumps({"questions": [question]})
    if request.tools:
        results = request.results
        if not results:
            return call("retrieve_documents", query=question)
        if len(results) == 1:
            return call("grade_documents")
        if results[-1].startswith("0 of"):
            return call("web_search", query=question)
        return results[-1] if re.match("It is|I don't", results[-1]) else call("generate_answer")
    if request.model == "poor" and topic in ("lighthouse", "ferry"):
        return "It is 7."
    return f"It is {FACTS[topic]}." if shown else "I don't know."
