"""Reports: the storm graph, its rivals, and the scores for facts and citations."""

import asyncio
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.tools.rag.reports import TASK, ReportTools
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.suites.folders import write_suite
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.tasks.reports.citations import Sentence, read_report
from bakeoff.evals.tasks.reports.scorers import MatchedFacts
from support.island import FILES, write_files
from support.server import Raw, call

FACTS = "The lighthouse is *38* metres high.\nThe ferry carries *140*.\nThe baker is *Ilsa Varn*."
QUESTIONS = (
    f'id,question,facts,sources\nt1,Write a report on the ferry.,"{FACTS}",lighthouse | ferry | bakery\n'
)
SETTINGS = 'kind = "reports"\n[retrieval]\nretriever = "bm25"\nk = 1\n'
TOPICS = ["lighthouse", "ferry", "bakery"]


@pytest.fixture
def island(tmp_path, server):
    server.script = writer
    return write_files(tmp_path / "island", FILES | {"suite.toml": SETTINGS, "questions.csv": QUESTIONS})


def writer(request):
    """Copies out and cites what it is shown. As the judge, it looks for a claim's last word."""
    if "reason" in request.fields:
        evidence, claim = re.findall(r"<\w+>\n(.*?)\n</", request.text, re.DOTALL)
        key = re.findall(r"\d+|\w+\.$", claim)[0].rstrip(".")
        return json.dumps({"reason": "Looked.", "score": "yes" if key in evidence else "no"})
    if request.fields:
        return json.dumps({request.fields[0]: TOPICS})
    if request.tools and not request.results:
        return call("retrieve_documents", query="ferry")
    shown = re.findall(r"\[(\S+)\]\n(.*)\.", request.text)
    return " ".join(f"{text} [{name}]." for name, text in shown) or "It is an island [ferry.md]."


def values(trial):
    return {name: score.value for name, score in trial.scores.items()}


def facts_found(case, report):
    return asyncio.run(
        MatchedFacts(Suite(name="s", cases=(case,))).score(case, Trial("m", "a", case.id, 1, answer=report))
    ).value


def test_storm_researches_each_section_and_cites_it(grid):
    (trial,) = grid.trials(architectures=["storm"])
    assert values(trial) == {"answer": 1, "real_citations": 1, "cited_sentences": 1}
    assert trial.answer.startswith("## lighthouse\n\nThe island lighthouse stands 38 metres high [light")
    assert trial.model_calls == 8
    assert trial.cause == ""


def test_the_viewpoints_ask_at_the_same_time(grid, server):
    server.delay = 0.05
    grid.trials(architectures=["storm"])
    assert server.most_in_flight == 3


@pytest.mark.parametrize(("label", "budget"), [("storm", 4), ("storm", 7), ("storm@hyde=true", 12)])
def test_storm_shrinks_to_fit_the_budget(grid, label, budget):
    (trial,) = grid.trials(architectures=[label], max_calls=budget)
    assert trial.status == "ok"


def test_storm_writes_even_if_no_plan_can_be_read(grid, server):
    server.script = lambda request: "Hm." if request.fields else writer(request)
    (trial,) = grid.trials(architectures=["storm"])
    assert trial.scores["answer"].value == pytest.approx(1 / 3)


def test_headings_alone_are_no_report(grid, server):
    server.script = lambda request: writer(request) if request.fields else ""
    (trial,) = grid.trials(architectures=["storm"])
    assert trial.status == "agent_error"


@pytest.mark.parametrize("rival", ["react", "chain"])
def test_a_rival_is_told_of_citations_in_the_same_words(grid, server, rival):
    (trial,) = grid.trials(architectures=[rival])
    assert TASK in server.chats[-1].text
    assert trial.scores["real_citations"].value == 1
    assert trial.cause == "retrieval missed a source"


def test_a_chain_that_retrieves_enough_equals_storm(grid, server, island):
    (island / "questions.csv").write_text(QUESTIONS.replace("on the ferry", "on the island"))
    (trial,) = grid.trials(architectures=["chain@k=3"])
    assert trial.scores["answer"].value == 1


def test_citations_stand_beside_the_answer_score(grid):
    assert grid.run(architectures=["chain"]).main_scores == ("answer", "cited_sentences")


def test_a_chain_s_prompt_is_the_one_that_it_sends():
    assert TASK in ARCHITECTURES["chain"].prompts(ReportTools)["generate"].text


def test_a_real_document_that_was_never_retrieved_is_a_false_citation(grid):
    (trial,) = grid.trials(architectures=["closed_book"], judge="openai:judge")
    assert set(values(trial).values()) == {0}


@pytest.mark.parametrize(
    ("report", "real", "cited", "supported"),
    [
        ("It carries 140.", 0, 0, 0),
        ("It carries 140 [ferry.md]. It is red. It is old. It is slow.", 1, 0.25, 1),
        ("It carries 140 [ferry.md]. It carries 900 [ferry.md].", 1, 1, 0.5),
        ("It carries 140 [ferry.md, bakery.md].", 0.5, 1, 0.5),
        ("It carries 140 [1].", 0, 0, 0),
        ("It carries 9 [bakery.md]. " + "It carries 140 [ferry.md]. " * 9, 0.5, 0.5, 0.5),
        ("[ferry.md]", 1, 0, 0),
        ("It carries 140 [ferry.md].\n\nSources:\n- ferry.md\n- bakery.md", 0.5, 1, 0.5),
        ("It carries 140 [ferry.md]. Take seats[0]. The odds are [1.3-1.7].", 1, 1 / 3, 1),
        ("It carries [140 passengers](ferry.md).", 1, 1, 1),
        ("It carries 140 [The Ferry Handbook].", 0, 0, 0),
    ],
)
def test_the_citation_scores(grid, server, report, real, cited, supported):
    server.script = lambda request: writer(request) if request.fields else report
    (trial,) = grid.trials(architectures=["chain"], judge="openai:judge")
    assert trial.scores["real_citations"].value == real
    assert trial.scores["cited_sentences"].value == cited
    assert trial.scores["citation_support"].value == supported


def test_a_judge_takes_each_fact_as_a_criterion(grid):
    (trial,) = grid.trials(architectures=["chain"], judge="openai:judge")
    assert [passed for _, passed in trial.scores["answer"].parts] == [False, True, False]
    assert trial.scores["answer"].scorer.startswith("judge/")


def test_a_judge_that_fails_leaves_its_scores_missing(grid, server):
    server.script = lambda request: Raw(500) if request.fields else writer(request)
    (trial,) = grid.trials(architectures=["chain"], judge="openai:judge")
    assert trial.scores["answer"].value is None
    assert trial.scores["citation_support"].value is None


def test_the_answer_score_is_explained_as_facts_here_and_only_here(grid, tmp_path):
    assert "expected facts" in grid.run(architectures=["chain"]).meaning("answer")
    plain = grid.run(suite=str(write_files(tmp_path / "plain")), architectures=["chain"], limit=1)
    assert "expected facts" not in plain.meaning("answer")


@pytest.mark.parametrize(
    "report",
    [
        "It sails [boats/Ferry.md]. It rains.",
        "It sails. [ferry] It rains.",
        "It sails【ferry.md】. It rains.",
        "It sails [Source: ferry.md](http://a.example/b). It rains.",
        "It sails.\n[ferry.md]\n\nIt rains.",
        "It sails [ferry.md#page=2]. It rains.",
        "It sails [ferry.md, p. 2]. It rains.",
        "It sails [Source 1: ferry.md]. It rains.",
        "[It sails](ferry.md). It rains.",
        "It sails [1](boats/Ferry.md). It rains.",
        "It sails [ferry.md]. It rains.\n\n## Sources\n\n- ferry.md\n",
        "It sails[1]. It rains.\n\n**References**\n\n1. The timetable (ferry.md)",
        "It sails [1]. It rains.\n\n[1] ferry.md",
        "It sails[^1]. It rains.\n\n[^1]: ferry.md",
        "- It sails [ferry.md].\n- It rains.\n\nSources: ferry.md",
    ],
)
def test_citations_are_read_as_models_write_them(report):
    assert read_report(report, ["boats/Ferry.md"]) == [
        Sentence("It sails.", ("boats/Ferry.md",)),
        Sentence("It rains.", ()),
    ]


@given(st.lists(st.sampled_from(["[", "]", "(", ")", "a.md", "7", ". ", "\n", "It sails", ",", "# ", " "])))
def test_any_text_can_be_read_and_cites_only_what_it_has(pieces):
    report = "".join(pieces)
    assert all(name in report for sentence in read_report(report) for name in sentence.cites)


@pytest.mark.parametrize(
    ("report", "found"),
    [
        ("The Tern, the Gull and the Swift carry a hundred and forty.", 1),
        ("The Tern carries 1400.", 0),
        ("The Tern carries 90, not 140.", 0),
        ("The Tern sails. The Gull carries 140.", 0),
        ("It carries 140 [tern.md].", 0),
        ("## Tern 140", 0),
        ("The ferry carries 140.", 1),
        ("The ferry carries [140 passengers](ferry.md).", 1),
        (f"Tern, {', '.join(map(str, range(130, 160)))}", 0),
    ],
)
def test_a_fact_needs_all_its_marked_words_in_one_sentence(report, found):
    case = Case(id="t", question="Write.", details={"facts": "The *Tern | ferry* carries *140*."})
    assert facts_found(case, report) == found


def test_each_bundled_topic_s_facts_are_in_its_sources_and_not_in_its_request():
    suite = load_suite("reports")
    assert len(suite.cases) >= 15
    assert suite.corpus == load_suite("workshop").corpus
    assert {facts_found(c, "\n".join(map(suite.corpus.get, c.sources))) for c in suite.cases} == {1}
    assert {facts_found(case, case.question) for case in suite.cases} == {0}


def test_a_copy_keeps_its_facts(island, tmp_path):
    suite = load_suite(island)
    (tmp_path / "copy").mkdir()
    write_suite(tmp_path / "copy", suite, suite.cases)
    assert load_suite(tmp_path / "copy").cases == suite.cases


def test_facts_may_be_a_list(grid, island):
    (island / "questions.csv").unlink()
    topic = {"question": "Write on the ferry.", "facts": ["It carries *140*.", "It is *red*."]}
    (island / "questions.jsonl").write_text(json.dumps(topic))
    assert grid.run(architectures=["chain"]).cells[0].scores["answer"].mean == 0.5


def test_a_fact_with_no_marked_words_gets_no_score_by_matching():
    case = Case(id="t", question="Write.", details={"facts": "It has room for 140 people."})
    assert facts_found(case, "It can take 140 passengers.") is None


def test_a_topic_with_no_facts_is_refused(island):
    (island / "questions.csv").write_text("id,question\nt1,Write.\n")
    with pytest.raises(InputError, match="t1 has 0 facts"):
        load_suite(island)
