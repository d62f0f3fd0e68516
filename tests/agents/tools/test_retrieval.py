import asyncio
import json
import shutil

import pytest

from bakeoff.agents.models.resources import Resources, Shared
from bakeoff.agents.runtime.errors import InputError, ProviderError
from bakeoff.agents.tools.rag.passages import Retrieval
from bakeoff.agents.tools.rag.retrieval import Retriever
from bakeoff.evals.records.settings import find_credentials
from support.island import competent
from support.server import Raw

DOCUMENTS = {
    "a": "Puffins nest on cliffs. They eat sand eels all summer.",
    "b": "The mill grinds barley. It has four sails.",
}


@pytest.fixture
def search(store):
    def search(query, documents=DOCUMENTS, progress=lambda *_: None, home=store.home, **settings):
        async def work():
            resources = Resources(Shared(home), find_credentials(), progress=progress)
            retriever = await Retriever.open(
                documents, Retrieval(**{"embedder": "openai:e", **settings}), resources
            )
            return await retriever.search(query)

        return asyncio.run(work())

    return search


def indexes(store):
    return [path for path in (store.home / "indexes").iterdir() if path.is_dir()]


@pytest.mark.parametrize("embedder", ["openai:e", "ollama:good"])
@pytest.mark.parametrize("retriever", ["dense", "hybrid"])
def test_an_index_is_built_once_and_again_only_if_a_document_changes(
    search, server, store, embedder, retriever
):
    reports = []
    assert (
        search("barley mill", embedder=embedder, retriever=retriever, progress=lambda *r: reports.append(r))[
            0
        ].source
        == "b"
    )
    assert reports == [("Indexing 2 chunks", 0)]
    before = len(server.requests)
    search("puffins", embedder=embedder, retriever=retriever)
    assert [request.body["input"] for request in server.requests[before:]] == [["puffins"]]
    assert search("otters", DOCUMENTS | {"a": "otters"}, embedder=embedder)[0].text == "otters"
    assert len(indexes(store)) == 2


def test_an_interrupted_build_leaves_no_index(search, server, store):
    usual = server.answer
    server.answer = lambda request: Raw(400) if len(server.requests) == 1 else usual(request)
    # No shared word: the server embeds "text" and "39" alike, and Chroma loses vectors tied around one hub.
    documents = {str(number): str(number) for number in range(40)}
    with pytest.raises(ProviderError):
        search("text", documents)
    assert indexes(store) == []
    server.answer = usual
    assert search("31", documents)[0].source == "31"


def test_small_chunks_can_bring_their_whole_document(search):
    small = {"retriever": "bm25", "chunk_size": 50, "chunk_overlap": 0}
    assert [passage.text for passage in search("eels", **small)] == ["They eat sand eels all summer."]
    assert [passage.text for passage in search("puffins eels", parent=True, **small)] == [DOCUMENTS["a"]]


@pytest.mark.parametrize("documents", [{}, {"a": "the"}])
@pytest.mark.parametrize("query", ["", "?", "mill"])
def test_nothing_to_match_finds_nothing(search, documents, query):
    assert search(query, documents, retriever="bm25") == []


def test_context_lines_are_written_once_with_the_document_first(search, server):
    server.script = lambda request: (
        "About seabirds.\nRambling." if "Puffins" in request.text else "About flour."
    )
    settings = {"retriever": "bm25", "context_model": "openai:good", "chunk_size": 50, "chunk_overlap": 0}
    assert search("seabirds eels", **settings)[0].text == "About seabirds.\nThey eat sand eels all summer."
    assert sum(request.text.startswith(f"Document:\n{DOCUMENTS['a']}") for request in server.chats) == 2
    search("flour", **settings)
    assert len(server.chats) == 3


def test_variants_are_columns_with_their_own_retrieval_and_prompts(grid, server):
    server.script = lambda request: "ferry" if "two sentences" in request.text else competent(request)
    terse = {
        "architecture": "chain",
        "prompts": {"generate": "Be terse {sic}. $documents\n\nQuestion: $question"},
    }
    trials = grid.trials(
        architectures=["chain@k=1", "chain@hyde=true", "terse"], variants={"terse": terse}, limit=1
    )
    found = {trial.architecture: (len(trial.evidence[0].passages), trial.model_calls) for trial in trials}
    assert found == {"chain@k=1": (1, 1), "chain@hyde=true": (3, 2), "terse": (3, 1)}
    assert sum("Be terse {sic}" in request.text for request in server.chats) == 1


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"architectures": ["chain@kk=1"]}, "kk: not a setting"),
        ({"options": {"chunk_size": 60}}, "chunk_overlap"),
        ({"prompts": {"generate": "no placeholders"}}, r"\$documents, \$question"),
        ({"prompts": {"genrate": ""}}, "no prompt called"),
    ],
)
def test_a_bad_variant_is_refused_before_anything_runs(grid, settings, said):
    with pytest.raises(InputError, match=said):
        grid.create(**settings)


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(("retriever", "least"), [("dense", 0.945), ("hybrid", 0.964)])
def test_real_minilm_on_xquad(bakeoff, shared, retriever, least, tmp_path_factory, monkeypatch):
    # One home for both, so that the documents are embedded once.
    monkeypatch.setenv("BAKEOFF_HOME", str(tmp_path_factory.getbasetemp() / "xquad"))
    found = json.loads(
        bakeoff("retrieval", "--suite", shared / "xquad", "--retriever", retriever, "--json").stdout
    )
    assert found["questions"] == 482
    assert found["ndcg@10"] >= least
    assert found["precision@3"] == pytest.approx(found["recall@3"] / 3)


def test_the_real_cross_encoder_overrules_word_overlap(search):
    pytest.importorskip("sentence_transformers", reason="needs the rerank extra")
    documents = {
        "echo": "People ask how many people live in Berlin, and how many live well.",
        "fact": "Berlin has a population of 3.7 million.",
    }
    query = "How many people live in Berlin?"
    assert search(query, documents, retriever="bm25")[0].source == "echo"
    assert (
        search(query, documents, retriever="bm25", reranker="cross-encoder/ms-marco-MiniLM-L6-v2")[0].source
        == "fact"
    )


@pytest.mark.parametrize(
    ("query", "right", "other"),
    [
        ("灯塔有多高", "这座灯塔高三十八米。", "渡轮每天早上出发。"),
        ("猫", "岛上有很多猫和狗。", "渡轮每天早上出发。"),
        ("wifi", "请连接WiFi网络。", "渡轮每天早上出发。"),
        ("フェリーはいつ出ますか", "フェリーは毎朝八時に出発します。", "灯台の高さは三十八メートルです。"),
        ("등대는 얼마나 높은가", "등대의 높이는 38미터이다.", "여객선은 아침에 출발한다."),
        ("ประภาคารสูงเท่าไร", "ประภาคารแห่งนี้สูงสามสิบแปดเมตร", "เรือข้ามฟากออกทุกเช้า"),
        ("សាលារៀននៅឯណា", "សាលារៀននៅជិតផ្សារ", "ទូកចេញពេលព្រឹក"),
        ("किला", "यह किला पुराना है", "यह केला पीला है"),
    ],
)
def test_words_are_found_in_every_script(search, query, right, other):
    assert search(query, {"other": other, "right": right}, retriever="bm25")[0].source == "right"


def test_an_index_that_lost_its_database_is_rebuilt(search, store):
    search("barley mill")
    (index,) = indexes(store)
    # Under a new name, since Chroma keeps each folder that this process has opened.
    elsewhere = store.home / "copy"
    shutil.copytree(
        index, elsewhere / "indexes" / index.name, ignore=shutil.ignore_patterns("chroma.sqlite3")
    )
    assert search("barley mill", home=elsewhere)[0].source == "b"
