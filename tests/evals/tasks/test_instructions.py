"""A suite's instructions and JSON Schema for the reply."""

import json
import shutil
from pathlib import Path

import pytest

from bakeoff.agents.architectures import ARCHITECTURES
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.locations import ROOT
from bakeoff.evals.suites.loading import load_suite
from bakeoff.evals.suites.saved import copy_suite
from support.in_memory import in_memory
from support.server import Raw

SAID = "Count in dozens."
SCHEMA = {
    "type": "object",
    "properties": {"dozens": {"type": ["number", "null"]}},
    "required": ["dozens"],
    "additionalProperties": False,
}
FITS = '{"dozens": 2}'
# By bundled suite, the architectures that are tried on it.
TRIED = {
    None: ["closed_book", "chain", "react", "corrective_rag", "self_rag", "adaptive_rag", "sub_questions"],
    "shop": ["sql_graph"],
    "tools": ["tool_router@select=model", "supervisor"],
}


def instruct(folder, schema=SCHEMA):
    toml = folder / "suite.toml"
    (folder / "reply.json").write_text(json.dumps(schema))
    settings = f'instructions = "{SAID}"\n' + 'reply_schema = "reply.json"\n' * bool(schema)
    toml.write_text(settings + (toml.read_text() if toml.exists() else ""))
    return str(folder)


def test_every_architecture_that_can_reply_in_json_is_tried():
    tried = {name.partition("@")[0] for names in TRIED.values() for name in names}
    assert ARCHITECTURES.keys() - tried == {"storm", "code_check", "confirm_first"}


@pytest.mark.parametrize("bundled", TRIED)
def test_every_architecture_is_given_both(grid, server, island, bundled):
    def script(request):
        told = request.messages[0]["role"] == "system" and SAID in request.messages[0]["content"]
        held = told and request.schema == SCHEMA and "one short sentence" not in request.text
        return FITS if held else "yes"

    server.script = script
    folder = Path(shutil.copytree(ROOT / "data" / bundled, "copied")) if bundled else island
    trials = grid.trials(suite=instruct(folder), architectures=TRIED[bundled], limit=1)
    assert {trial.architecture: trial.error or trial.answer for trial in trials} == dict.fromkeys(
        TRIED[bundled], FITS
    )


def test_a_reply_that_fits_is_not_written_twice_and_tools_stay_usable(grid, server, island):
    server.script = lambda request: FITS
    grid.trials(suite=instruct(island), architectures=["react"], limit=1)
    assert [(bool(request.tools), request.schema) for request in server.chats] == [(True, None)]


@pytest.mark.parametrize(
    "row", ["openai:good", "fireworks:good", "ollama:good", "anthropic:good", "google:good"]
)
def test_the_schema_goes_through_structured_output(grid, server, island, row):
    grid.trials(suite=instruct(island), models=[row], architectures=["closed_book"], limit=1)
    assert server.chats[-1].fields == ["dozens"]


@pytest.mark.parametrize(("schema", "strict"), [(SCHEMA, True), (SCHEMA | {"required": []}, False)])
def test_openai_is_asked_to_be_strict_only_where_it_can_be(grid, server, island, schema, strict):
    grid.trials(suite=instruct(island, schema), architectures=["closed_book"], limit=1)
    assert server.chats[-1].body["response_format"]["json_schema"]["strict"] is strict


def test_a_service_with_no_structured_output_is_still_told(grid, server, island):
    refusal = Raw(400, '{"error": {"message": "response_format is not supported"}}')
    server.script = lambda request: refusal if request.schema else FITS * ('"dozens"' in request.text)
    assert grid.trials(suite=instruct(island), architectures=["closed_book"], limit=1)[0].answer == FITS


def test_a_function_may_ask_for_them_and_keeps_a_default_of_its_own(grid, island):
    def asks(question, instructions, reply_schema):
        return [instructions, reply_schema]

    with in_memory(asks=asks, own=lambda question, instructions="Mine.": instructions):
        trials = grid.trials(suite=instruct(island), architectures=["python:asks", "python:own"], limit=1)
    assert [trial.output for trial in trials] == [[SAID, SCHEMA], "Mine."]


def test_a_judge_is_told_what_was_asked_for(grid, server, island):
    grid.trials(suite=instruct(island, None), architectures=["closed_book"], judge="openai:judge", limit=1)
    assert SAID in next(request.text for request in server.chats if request.model == "judge")


def test_a_copy_keeps_them(island):
    copy_suite("mine", load_suite(instruct(island)))
    assert (load_suite("mine").instructions, load_suite("mine").reply_schema) == (SAID, SCHEMA)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array"},
        SCHEMA | {"required": "dozens"},
        SCHEMA | {"properties": {"a": {"$ref": "other.json"}}},
    ],
)
def test_a_schema_that_cannot_be_used_is_refused(island, schema):
    with pytest.raises(InputError, match="reply_schema"):
        load_suite(instruct(island, schema))
