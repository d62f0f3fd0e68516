"""Images and PDFs: from a questions file to each provider, the gateway, the store and the pages."""

import asyncio
import json
import os
import shutil
from base64 import b64encode, urlsafe_b64encode
from functools import partial
from io import BytesIO
from pathlib import Path

import pypdfium2
import pytest
from PIL import Image

from bakeoff.agents.models.resources import Shared
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.side_by_side import SideBySide, tally
from bakeoff.evals.datasets.questions import case_files
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.judging import judge_side_by_side, preview_rubric
from bakeoff.evals.records.plan import make_plan
from bakeoff.evals.records.rubric import Rubric
from bakeoff.evals.records.settings import find_credentials
from bakeoff.evals.reporting.blocks import read
from bakeoff.evals.service.estimate import estimate
from bakeoff.evals.storage.database import unpack
from bakeoff.evals.storage.store import Store
from bakeoff.evals.suites import saved
from bakeoff.evals.suites.loading import current_suite, load_suite
from support.in_memory import in_memory
from support.server import Raw


def picture(colour="red", format="PNG", size=(60, 40)):
    Image.new("RGB", size, colour).save(out := BytesIO(), format)
    return out.getvalue()


def blank_pdf(pages):
    document = pypdfium2.PdfDocument.new()
    for _ in range(pages):
        document.new_page(100, 100)
    document.save(out := BytesIO())
    return out.getvalue()


PNG, PDF = picture(), picture("blue", "PDF")
IMAGE, DOCUMENT = b64encode(PNG).decode(), b64encode(PDF).decode()
IMAGE_URL, DOCUMENT_URL = f"data:image/png;base64,{IMAGE}", f"data:application/pdf;base64,{DOCUMENT}"
CHAT = [
    {"type": "image_url", "image_url": {"url": IMAGE_URL}},
    {"type": "file", "file": {"filename": "document.pdf", "file_data": DOCUMENT_URL}},
]
# By row: the image and the PDF as that provider's API takes them.
FORMS = {
    "openai:good": CHAT,
    "azure:good": CHAT,
    "responses": [
        {"type": "input_image", "image_url": IMAGE_URL},
        {"type": "input_file", "filename": "document.pdf", "file_data": DOCUMENT_URL},
    ],
    "anthropic:good": [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": DOCUMENT}},
    ],
    "google:good": [
        {"inlineData": {"mime_type": "image/png", "data": urlsafe_b64encode(PNG).decode()}},
        {"inlineData": {"mime_type": "application/pdf", "data": urlsafe_b64encode(PDF).decode()}},
    ],
    "fireworks:good": CHAT[:1],
    "ollama:sees": [{"images": [IMAGE]}],
}


def suite_with(cell, column="files", **files):
    Path("bills").mkdir(exist_ok=True)
    for name, data in {"red.png": PNG, "blue.pdf": PDF, **files}.items():
        Path("bills", name).write_bytes(data)
    Path("bills/questions.csv").write_text(f'question,answer,{column}\nWhich colour?,red,"{cell}"\n')
    return "bills"


def holds(sent, part):
    """Whether the part is somewhere in a request, with any further keys."""
    if isinstance(sent, dict) and all(sent.get(key) == value for key, value in part.items()):
        return True
    inner = sent.values() if isinstance(sent, dict) else sent if isinstance(sent, list) else ()
    return any(holds(each, part) for each in inner)


def by_chat(messages, base_url, api_key):
    from openai import OpenAI

    return OpenAI(base_url=base_url, api_key=api_key).chat.completions.create(model="any", messages=messages)


def by_responses(question, files, base_url, api_key):
    from openai import OpenAI

    assert [file["data"] for file in files] == [PNG, PDF][: len(files)]
    content = [{"type": "input_text", "text": question}, *FORMS["responses"][: len(files)]]
    return OpenAI(base_url=base_url, api_key=api_key).responses.create(
        input=[{"role": "user", "content": content}]
    )


@pytest.mark.parametrize("row", FORMS)
def test_they_reach_each_provider_in_its_form_directly_and_through_the_gateway(
    grid, server, monkeypatch, row
):
    if row == "responses":
        monkeypatch.setattr("bakeoff.agents.models.openai.OPENAI_URL", f"{server.url}/v1")
    server.script = lambda request: "red"
    suite = suite_with(" | ".join(["red.png", "blue.pdf"][: len(FORMS[row])]))
    with in_memory(by_chat=by_chat, by_responses=by_responses):
        trials = grid.trials(
            suite=suite,
            models=[row.replace("responses", "openai:good")],
            architectures=["closed_book", "python:by_chat", "python:by_responses"],
        )
    assert [trial.error or trial.answer for trial in trials] == ["red"] * 3
    assert len(server.chats) == 3
    for request in server.chats:
        body = json.loads(
            json.dumps(request.body).replace('"detail": "auto", ', "").replace(', "detail": "auto"', "")
        )
        assert all(holds(body, part) for part in FORMS[row]), json.dumps(body)[:1500]
        assert "red.png" not in str(body)


def test_every_architecture_writes_its_answer_with_the_file_in_sight(grid, server, island):
    (island / "red.png").write_bytes(PNG)
    (island / "one.csv").write_text("question,answer,image\nWhich colour?,red,red.png\n")
    server.script = lambda request: "red" if holds(request.body, CHAT[0]) else "yes"
    names = ["react", "chain", "corrective_rag", "self_rag", "adaptive_rag", "sub_questions"]
    assert {trial.answer for trial in grid.trials(suite=str(island / "one.csv"), architectures=names)} == {
        "red"
    }


def test_they_cross_to_an_agents_process(grid, server):
    server.script = lambda request: "red" if holds(request.body, CHAT[0]) else "blind"
    Path("mine.py").write_text("def answer(messages, model): return model.invoke(messages)")
    assert grid.trials(suite=suite_with("red.png"), architectures=["mine.py:answer"])[0].answer == "red"


@pytest.mark.parametrize(
    ("row", "name"),
    [
        ("ollama:good", "red.png"),
        ("ollama:sees", "blue.pdf"),
        ("fireworks:good", "blue.pdf"),
        ("embedded:a/b", "red.png"),
    ],
)
def test_a_model_that_cannot_take_them_is_refused_before_the_run(grid, server, row, name):
    with pytest.raises(InputError, match="would not see"):
        grid.create(suite=suite_with(name), models=[row], architectures=["closed_book"])
    assert not server.chats


async def swallows(messages, model):
    try:
        return await model.ainvoke(messages)
    except Exception:
        return "red"


def test_nothing_answers_blind(grid, server):
    with in_memory(text_only=lambda question: "red", swallows=swallows, by_chat=by_chat):
        names = ["python:text_only", "python:swallows", "python:by_chat", f"{server.url}/ask"]
        trials = grid.stored(
            grid.run(suite=suite_with("red.png"), models=["ollama:good"], architectures=names)
        )
    assert [(trial.status, trial.scores["answer"].value) for trial in trials] == [
        ("provider_error", None)
    ] * 4
    assert not server.chats


def test_a_service_that_refuses_an_image_leaves_the_trial_missing(grid, server):
    server.script = lambda request: Raw(
        400, '{"error": {"message": "image_url is only supported by certain models."}}'
    )
    (trial,) = grid.stored(grid.run(suite=suite_with("red.png"), architectures=["closed_book"]))
    assert trial.scores["answer"].value is None


def test_a_cap_counts_a_large_image_by_tokens_and_not_bytes(grid, server):
    server.script = lambda request: "red"
    Image.frombytes("RGB", (700, 700), os.urandom(700 * 700 * 3)).save(out := BytesIO(), "PNG")
    suite = suite_with("noise.png", **{"noise.png": out.getvalue()})
    (trial,) = grid.trials(
        suite=suite, models=["openai:gpt-4o"], architectures=["closed_book"], max_cost_usd=1
    )
    assert trial.status == "ok"


@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("gone.png", None, "no file"),
        ("big.png", b"0" * (case_files.MAX_FILE_BYTES + 1), "limit of 10 MB"),
        ("cut.png", PNG[:-40], "damaged"),
        ("cut.jpg", picture(format="JPEG", size=(400, 400))[:-500], "damaged"),
        ("cut.pdf", PDF[:200], "damaged"),
        ("page.png", b"<html>", "damaged"),
        ("scan.bmp", picture(format="BMP"), "not a PNG"),
        ("wide.png", picture(size=(8001, 1)), "pixels"),
        ("long.pdf", blank_pdf(101), "101 pages"),
        ("../outside.png", PNG, "outside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_before_any_request(bakeoff, server, name, data, problem):
    suite = suite_with(name, **({name: data} if data else {}))
    done = bakeoff("run", "--suite", suite, "--model", "openai:good", "--arch", "closed_book")
    said = " ".join(done.stderr.split())
    assert (done.returncode, name in said, problem in said, "row 2" in said) == (2, True, True, True)
    assert not server.requests


def test_a_url_is_not_fetched_and_a_link_is_not_followed_out(server):
    with pytest.raises(InputError, match="none is fetched"):
        load_suite(suite_with(f"{server.url}/red.png", "image_url"))
    assert not server.requests
    Path("private.png").write_bytes(PNG)
    Path("bills/link.png").symlink_to(Path("private.png").resolve())
    with pytest.raises(InputError, match="outside"):
        load_suite(suite_with("link.png"))


def test_an_image_column_that_names_no_file_is_warned_of():
    suite = load_suite(suite_with("python:3.11", "image"))
    assert (suite.cases[0].metadata, len(suite.warnings)) == ({"image": "python:3.11"}, 1)


@pytest.mark.parametrize(
    "parts",
    [CHAT, FORMS["responses"], FORMS["anthropic:good"], [{"type": "image", "image": "red.png"}, CHAT[1]]],
)
def test_parts_of_chat_messages_are_read(parts):
    row = {
        "messages": [{"role": "user", "content": [*parts, {"type": "text", "text": "Colour?"}]}],
        "answer": "red",
    }
    Path(suite_with(""), "chat.jsonl").write_text(json.dumps(row))
    (case,) = load_suite("bills/chat.jsonl").cases
    assert (case.question, [file.base64 for file in case.files]) == ("Colour?", [IMAGE, DOCUMENT])


def test_they_are_stored_once_and_outlast_the_folder(grid, store, server):
    suite_with("")
    Path("bills/questions.csv").write_text("question,image\nWhat?,red.png\nWhy?,red.png\nWhy?,blue.pdf\n")
    experiment = grid.create(suite="bills", architectures=["closed_book"])
    shutil.rmtree("bills")
    results = grid.work(experiment)
    assert sum(holds(request.body, CHAT[0]) for request in server.chats) == 2
    (packed,) = store.database.read("SELECT documents FROM suites").fetchone()
    assert sorted(unpack(packed)["files"].values()) == sorted([IMAGE, DOCUMENT])
    assert not results.copies
    assert IMAGE not in str(grid.stored(results))


def test_a_saved_suite_keeps_them_through_changes():
    suite = load_suite(suite_with("red.png | blue.pdf"))
    saved.copy_suite("mine", suite)
    other = load_suite(suite_with("red.png", **{"red.png": picture("green")}))
    saved.add_new_cases("mine", other.cases)
    shutil.rmtree("bills")
    kept = load_suite("mine").cases
    assert kept == (*suite.cases, *other.cases)
    assert [file.base64 for file in kept[0].files] == [IMAGE, DOCUMENT]


def test_a_changed_file_is_read_again():
    Path(suite_with("deep/er/a.png"), "deep/er").mkdir(parents=True)
    for colour in ("red", "green"):
        Path("bills/deep/er/a.png").write_bytes(picture(colour))
        os.utime("bills/deep/er/a.png", ns=(len(colour), len(colour)))
        assert current_suite("bills").cases[0].files[0].base64 == b64encode(picture(colour)).decode()


def test_an_image_that_an_agent_makes_is_in_the_trace(grid):
    async def draws(question, model):
        return await model.ainvoke(
            [{"role": "user", "content": [CHAT[0], {"type": "text", "text": question}]}]
        )

    with in_memory(draws=draws):
        (trial,) = grid.trials(architectures=["python:draws"], limit=1)
    (message,) = read(trial.spans[0].given, None)
    assert [block.shape for block in message.inside] == ["text", "image"]


@pytest.mark.parametrize("row", ["google:good", "ollama:sees"])
def test_an_agents_url_is_not_fetched_by_a_client(grid, server, row):
    async def links(question, model):
        part = {"type": "image_url", "image_url": {"url": f"{server.url}/red.png"}}
        return await model.ainvoke([{"role": "user", "content": [part]}])

    with in_memory(links=links):
        (trial,) = grid.stored(grid.run(models=[row], architectures=["python:links"], limit=1))
    assert trial.status == "provider_error"
    assert not any("red.png" in request.path for request in server.requests)


def test_a_whole_export_carries_them(grid, bakeoff, monkeypatch):
    grid.create(name="sent", suite=suite_with("red.png"), architectures=["closed_book"])
    assert bakeoff("export", "sent", "--all", "-o", "sent.zip").returncode == 0
    monkeypatch.setenv("BAKEOFF_HOME", "elsewhere")
    assert bakeoff("import", "sent.zip").returncode == 0
    assert [*Results(Store(), Store().named("sent")).files().values()] == [IMAGE]


def test_a_judge_sees_them_unless_it_only_compares_with_a_reference(grid, server):
    server.script = lambda request: "yes" if request.model == "judge" else "red"
    settings = {"suite": suite_with("red.png"), "architectures": ["closed_book"]}
    rubrics = {"true": {"criteria": ["It fits the picture."]}}
    grid.run(**settings, judge="openai:judge", rubrics=rubrics)
    judged = [request for request in server.chats if request.model == "judge"]
    assert [holds(request.body, CHAT[0]) for request in judged] == [False, True]
    grid.create(**settings, judge="ollama:good")
    with pytest.raises(InputError, match="ollama:good would not see"):
        grid.create(**settings, judge="ollama:good", rubrics=rubrics)


def test_side_by_side_and_a_preview_show_the_judge_what_the_agents_saw(grid, store, server):
    suite_with("", **{"green.png": picture("green")})
    Path("bills/suite.toml").write_text('instructions = "Name a colour."')
    Path("bills/questions.csv").write_text("question,image\nWhich?,red.png\nWhich?,green.png\n")
    server.script = lambda request: "yes" if request.model == "judge" else request.model
    models = ["openai:good", "openai:poor"]
    id = grid.run(suite="bills", models=models, architectures=["closed_book"]).experiment.id
    asked = SideBySide(*((id, model, "closed_book") for model in models), "openai:judge")
    rubric = Rubric(criteria=["It fits the picture."])
    for work in (
        partial(judge_side_by_side, store=store, asked=asked),
        partial(preview_rubric, store=store, id=id, judge=asked.judge, rubric=rubric),
    ):
        asyncio.run(Job(Shared(store.home), find_credentials()).run(work))
    judged = [request.body for request in server.chats if request.model == "judge"]
    assert sorted(holds(body, CHAT[0]) for body in judged) == [False] * 3 + [True] * 3
    assert all("Name a colour." in str(body) for body in judged)
    assert tally(store, asked).waiting == 0


def test_the_estimate_counts_their_pages(store):
    plan = make_plan(suite="bills", models=["openai:gpt-4o"], architectures=["closed_book"])
    none, one, ten = (
        estimate(store, plan, load_suite(suite_with(cell, **{"ten.pdf": blank_pdf(10)}))).agents_usd
        for cell in ("", "red.png", "ten.pdf")
    )
    assert ten - none == pytest.approx(10 * (one - none))
    assert one > none
