"""Ways of looking at Bakeoff from outside. A release is recorded with them, and today's code is checked."""

import csv
import inspect
import io
import json
import re
import shlex
import shutil
import sqlite3
import sys
import zlib
from contextlib import closing, redirect_stdout
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

import streamlit as st
import typer
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.graph import START, MessagesState, StateGraph
from streamlit.testing.v1 import AppTest

from bakeoff.evals import api, cli
from bakeoff.evals.analysis import stats

# What a kept home holds in place of the folder and the server that it was made with.
PROJECT = "/project"
SERVER = "http://localhost:8000"

# In a recording, stands for a value that must be there but may differ.
ANY = "<any>"

# Paths, addresses off loopback, and keys.
PRIVATE = re.compile(
    rb"(?<![\w.])/(?:tmp|home|Users|root|work|var|usr|opt|private|mnt)/|\b[A-Z]:\\+[A-Z]\w|site-packages"
    rb"|https?://(?!localhost\b|127\.0\.0\.1\b|[\w.]+\.example\b)|secret-|\bsk-\w|Bearer "
)


def unpack(release, folder, url):
    """Copy a release's home to folder/home, and its user's files to folder."""
    shutil.copytree(release / "project", folder, dirs_exist_ok=True)
    shutil.copytree(release / "home", folder / "home")
    move(folder / "home", (PROJECT, folder.as_posix()), (SERVER, url))


def move(home, folders, urls):
    """Each pair is (old, new). A plan holds the absolute folder of the user's Python files."""
    for column, change in (("plan", folders), ("provenance", folders), ("provenance", urls)):
        query(home, f"UPDATE experiments SET {column} = replace({column}, ?, ?)", *change)
    settings = home / "settings.toml"
    settings.write_text(settings.read_text().replace(*urls))


def query(home, sql, *values):
    with closing(sqlite3.connect(home / "bakeoff.sqlite")) as store, store:
        return store.execute(sql, values).fetchall()


def contents(release):
    """Every file's bytes, and every value in its store, unpacked, each with where it is."""
    for file in sorted(release.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            yield file.name, file.read_bytes()
    with closing(
        sqlite3.connect(f"{(release / 'home/bakeoff.sqlite').as_uri()}?immutable=1", uri=True)
    ) as store:
        for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in store.execute(f"SELECT * FROM {table}"):
                for value in row:
                    yield table, zlib.decompress(value) if isinstance(value, bytes) else str(value).encode()


def command(line, exit_code=0):
    """What `bakeoff LINE` prints: JSON if asked for, the rows of an export, or else nothing."""
    arguments = shlex.split(line)
    with patch.object(sys, "argv", ["bakeoff", *arguments]), redirect_stdout(io.StringIO()) as out:
        try:
            cli.main()
        except SystemExit as ending:
            assert (ending.code or 0) == exit_code, f"bakeoff {line} exited {ending.code}"
    if "--json" in arguments:
        return json.loads(out.getvalue())
    return rows(out.getvalue()) if arguments[0] == "export" else None


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def outcome(line):
    """As `command`, with trials by key, since new ones finish in any order."""
    printed = command(line)
    if not line.startswith("export"):
        return printed
    keys = ("model", "architecture", "case_id", "replicate")
    return {"count": len(printed)} | {" ".join(row[key] for key in keys): row for row in printed}


def page(url):
    """The text that a page shows, with its chosen options. The address is as a browser would have it."""
    address = urlsplit(url)
    app = AppTest.from_function(_open_page, args=(address.path.strip("/"),), default_timeout=90)
    app.query_params.update(parse_qsl(address.query))
    app.run()
    assert not app.exception
    chosen = [f"{box.label}: {box.options[box.index]}" for box in app.selectbox if box.index is not None]
    # A box shows a cell by its short name, and the recording has the cell itself.
    chosen += [
        f"{box.label}: {box.value[1]} on {box.value[0]}"
        for box in app.selectbox
        if isinstance(box.value, tuple)
    ]
    return "\n".join([*(html.proto.body for html in app.get("html")), *chosen])


def _open_page(path):
    # AppTest runs this function's source alone, and cannot itself go to a page that is not a file.
    from unittest.mock import patch

    import streamlit as st

    from bakeoff.app import main

    navigation = st.navigation

    def going_to_path(pages, **settings):
        navigation(pages, **settings)
        (page,) = [page for page in pages if path in (page.url_path, page._url_path)]
        page._can_be_called = True
        return page

    with patch.object(st, "navigation", going_to_path):
        main()


def close_pages():
    st.cache_resource.clear()


def commands(group=None):
    """Every command, with its flags and its arguments in order."""
    group = group or typer.main.get_command(cli.app)
    if hasattr(group, "commands"):
        return {name: commands(each) for name, each in group.commands.items()}
    found = {"required": sorted(each.opts[0] for each in group.params if each.required and _is_flag(each))}
    arguments = [each for each in group.params if not _is_flag(each)]
    found["required arguments"] = sum(each.required for each in arguments)
    for place, each in enumerate(arguments):
        found[f"argument {place + 1}"] = _parameter(each)
    for each in filter(_is_flag, group.params):
        found |= dict.fromkeys(each.opts, _parameter(each) | {"takes a value": not each.is_flag})
    return found


def _is_flag(parameter):
    return parameter.opts[0].startswith("-")


def _parameter(parameter):
    return {
        "repeats": parameter.multiple,
        "default": None if parameter.default is None else str(parameter.default),
    }


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    found = {"async": inspect.iscoroutinefunction(function), "required": []}
    for place, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found[each.kind.description] = True
            continue
        found[f"{each.name}="] = {} if each.kind == each.KEYWORD_ONLY else {"place": place}
        if each.default is each.empty:
            found["required"].append(each.name)
        else:
            found[f"{each.name}="]["default"] = repr(each.default)
    return found


def attributes(thing, depth=1):
    """Public names: a method's signature, what Bakeoff's own objects hold, and any other value's type."""
    if inspect.isroutine(thing):
        return signature(thing)
    if not type(thing).__module__.startswith("bakeoff"):
        return type(thing).__name__
    inherited = {
        name
        for base in type(thing).__mro__
        if not base.__module__.startswith("bakeoff")
        for name in dir(base)
    }
    names = [name for name in dir(thing) if name not in inherited and not name.startswith(("_", "model_"))]
    return {name: attributes(getattr(thing, name), depth - 1) for name in names} if depth else {}


def python_names(experiment):
    report = api.load(experiment)
    cases = [[1, 1, 0], [0, 0], [1], [0.5, 1]]
    interval = stats.mean_interval(cases)
    difference = stats.paired_difference(cases, [[0], [0, 1], [0], []])
    return {
        "api": {name: signature(getattr(api, name)) for name in ("run", "resume", "load", "Report")},
        "errors": {
            name: issubclass(getattr(api, name), Exception) for name in ("InputError", "ProviderError")
        },
        "report": attributes(report),
        "columns": {
            name: dict.fromkeys(getattr(report, name), True) for name in ("summary", "trials", "steps")
        },
        "figures": [
            attributes(each) for each in (report.heatmap(), report.frontier("cost"), report.step_times())
        ],
        "verdict": attributes(report.verdict(), depth=2),
        "stats": {name: signature(getattr(stats, name)) for name in ("mean_interval", "paired_difference")},
        "interval": {name: getattr(interval, name) for name in attributes(interval)},
        "difference": {name: getattr(difference, name) for name in attributes(difference)},
    }


class _State(MessagesState):
    question: str
    answer: str


def given(suite):
    """What a user's `build`, its graph and a scorer are given on one of a suite's questions."""
    seen = {}

    def build(model, tools):
        async def look(state):
            seen["state"] = {
                "question": state["question"],
                "messages": [each.text for each in state["messages"]],
            }
            seen["model"] = {"is a chat model": isinstance(model, BaseChatModel)}
            seen["is a list of tools"] = isinstance(tools, list) and all(
                isinstance(each, BaseTool) for each in tools
            )
            seen["tools"] = {tool.name: _arguments(tool) for tool in tools}
            # So that the scorer is given documents.
            if hasattr(tools, "retrieve"):
                await tools.retrieve(state["question"])
            if hasattr(tools, "run_query"):
                await tools.run_query("SELECT 1")
            return {"answer": "Looked."}

        return StateGraph(_State).add_node(look).add_edge(START, "look").compile()

    def scorer(question, references, tags, answer, trajectory, documents):
        seen["scorer"] = [repr(each) for each in (question, references, tags, answer, trajectory, documents)]
        return True

    api.run(suite, "openai:good", [build], scores=[scorer], limit=1, replicates=1, allow_code=True)
    return seen


def _arguments(tool):
    schema = tool.tool_call_schema
    schema = schema if isinstance(schema, dict) else schema.model_json_schema()
    types = {name: each.get("type") for name, each in schema.get("properties", {}).items()}
    return {"types": types, "required": sorted(schema.get("required", []))}
