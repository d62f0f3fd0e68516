"""Make this folder's home/ and recorded/ with release 0.1.0, commit 9edc379, and a scripted model.

    RELEASED/.venv/bin/python tests/releases/v1/make.py

RELEASED is a checkout of that commit, installed in editable mode. The imports below are that commit's.
"""

import csv
import json
import os
import re
import shutil
import socket
import sys
import tempfile
from contextlib import chdir, contextmanager
from importlib import import_module
from pathlib import Path
from urllib.parse import urlencode

import tomli_w

HERE = Path(__file__).resolve().parent
RELEASED = Path(import_module("bakeoff.evals.api").__file__).parents[1]
sys.path[:0] = [str(RELEASED / "tests"), str(HERE.parent)]


def released(name):
    """By name, so that tools which repoint today's imports leave these alone."""
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"bakeoff.{module}"), attribute)


observing = import_module("observing")
island = import_module("support.island")
scripted = import_module("support.server")
wait_for = import_module("support.app").wait_for
command = observing.command
Store = released("evals.storage.store.Store")

ANY = observing.ANY
PROSE = (".warnings", ".reason", ".recommendation.text")
SETTINGS = """\
[endpoints.lab]
provider = "openai"
base_url = "{url}/v1"
api_key_env = "OPENAI_API_KEY"
slots = 4

[prices."openai:good"]
input = 1
output = 2

[prices."openai:judge"]
input = 3
output = 6
cached = 1
"""
TOOLS = 'kind = "tools"\n\n[tools]\nembedder = "openai:embed"\n'
SUITES = {
    "sums/suite.toml": 'kind = "code"\n',
    "sums/questions.jsonl": json.dumps(
        {
            "task_id": "add",
            "prompt": 'def add(a, b):\n    """Add them.\n\n    >>> add(2, 3)\n    5\n    """\n',
            "entry_point": "add",
            "test": "def check(candidate):\n    assert candidate(-4, 9) == 5\n",
        }
    ),
    "calls/suite.toml": TOOLS,
    "calls/questions.jsonl": (
        '{"id": "c1", "question": "Is it raining in Kestrow?", "calls": [{"get_weather": {"town": ["Kestrow"]}}]}\n'
        '{"id": "c2", "question": "Thanks.", "history": [["user", "Hi"], ["assistant", "Hello"]], "calls": []}\n'
    ),
    "errands/suite.toml": TOOLS,
    "errands/questions.csv": (
        "id,question,answer,trajectory,tags\ne1,What is in order O7015?,O7015,get_order,shop\n"
    ),
}
GOOD = "--model openai:good --replicates 1 --retries 0"
READINGS = [
    "list --json",
    "report rag --json --margin 0.5 --score trajectory",
    *(f"suite show {name} --json" for name in ("island", "sums", "calls", "errands")),
    "suite chunks island --set chunk_size=50 --set chunk_overlap=0 --json",
    "calibrate labels.csv --json",
]
# Each runs on a fresh copy of the home.
ACTIONS = {
    "resume": ["resume stopped --json", "export stopped"],
    "retry": ["resume failures --retry-errors", "export failures"],
    "rescore": [
        "rescore judged --judge match --trajectory-mode subset --json",
        "rescore judged --judge openai:judge --score context_relevance --score query_faithfulness",
        "export judged",
    ],
    "score stored evidence": [
        line
        for name in ("rag", "sql", "code", "calls", "errands")
        for line in (f"rescore {name} --score mine.py:checksum", f"export {name}")
    ],
    "run the TOML file": ["run experiment.toml --name again --json", "export again"],
    "run saved settings": ["run saved.toml --name again", "export again"],
    "override every prompt": [f"run prompts-{kind}.toml" for kind in ("rag", "sql", "code", "tools")],
    "extend the saved suite": [
        "suite add island --questions more.csv --documents harbour.md",
        "suite show island --json",
        "retrieval --suite island --json",
        f"run --suite island {GOOD} --arch chain --name longer",
        "export longer",
    ],
}


def answer_sql(request):
    with (RELEASED / "data/shop/questions.csv").open() as file:
        query = next(row["sql"] for row in csv.DictReader(file) if row["question"] in request.text)
    if request.tools:
        queries = ["SELECT nothing", query][len(request.results) :]
        return scripted.call("run_query", query=queries[0]) if queries else "Those are the rows."
    return query if "Reply with the query only" in request.text else "Those are the rows."


def answer_code(request):
    sign = "+" if "That code failed" in request.text else "-"
    return f"```python\ndef add(a, b):\n    return a {sign} b\n```"


def answer_tools(request):
    if "tools" in request.fields:
        return '{"tools": ["get_weather", "get_order"]}'
    if "choice" in request.fields:
        team = next(line for line in request.text.splitlines() if "get_order" in line).partition(":")[0]
        return json.dumps({"choice": team if "(none)" in request.text else "finish"})
    if "raining" in request.text:
        return scripted.call("get_weather", town="Kestrow")
    if "get_order" in request.tools and "O7015" in request.text and not request.results:
        return scripted.call("get_order", order_id="O7015")
    return "That is O7015." if "O7015" in request.text else "You are welcome."


def fail_each_way(request):
    if "lighthouse" in island.question_in(request):
        return scripted.Raw(500)
    if "ferry" in island.question_in(request):
        return ""
    if "bakery" in island.question_in(request):
        return scripted.call("retrieve_documents", query="bakery")
    return '=1+1, "Perú"\nor 秘鲁'


def run_experiments(server, home):
    island.write_files(Path("draft"))
    command(
        "suite create island --questions draft/questions.csv --documents draft/corpus --subject 'an island'"
    )
    island.write_files(home / "suites/island", {"web/lima.md": island.FILES["web/lima.md"]})
    with (home / "suites/island/suite.toml").open("a") as file:
        file.write("\n" + island.FILES["suite.toml"])
    island.write_files(home / "suites", SUITES)
    command(f"run --suite island {GOOD} --arch chain@k=1 --limit 2 --save saved.toml")

    grid = "--model openai:good --model openai:poor --arch react --arch chain"
    command(f"run --suite island {grid} --replicates 2 --limit 3 --set k=2 --name rag")
    command("run experiment.toml --name variants")
    command(f"run --suite island {GOOD} --arch adaptive_rag --limit 2 --judge openai:judge --name judged")
    command("rescore judged --judge match")
    command("rescore judged --judge openai:judge --score groundedness --score answer_relevance")
    command("rescore judged --judge openai:judge")

    server.script = answer_sql
    command(f"run --suite shop {GOOD} --arch react --arch sql_graph --limit 2 --name sql")
    server.script = answer_code
    command(f"run --suite sums {GOOD} --arch code_check --arch closed_book --allow-code --name code")
    server.script = answer_tools
    command(f"run --suite calls {GOOD} --arch react@tools=3 --arch tool_router@select=model --name calls")
    command(f"run --suite errands {GOOD} --arch react --arch supervisor --name errands")
    server.script = fail_each_way
    command(f"run --suite island {GOOD} --arch react --max-calls 2 --name failures")
    server.script = island.competent
    server.delay = 0.5
    command(f"run --suite island {GOOD} --arch chain --limit 1 --deadline 0.1 --name late")
    server.delay = 0

    def stop_partway(request):
        if Store().named("stopped").done < 3:
            return island.competent(request)
        Store().request_stop(Store().named("stopped").id)
        return server.hang(request)

    server.script = stop_partway
    columns = "--arch corrective_rag --arch mine.py:build --score mine.py:concise"
    command(f"run --suite island {GOOD} {columns} --concurrency 1 --name stopped", exit_code=1)
    server.script = island.competent
    command("import other-tool.csv --name imported")


def write_prompt_files():
    """For each kind, a file that names all of its architectures and replaces all of their prompts."""
    architectures = released("agents.architectures.ARCHITECTURES")
    for name in architectures:
        import_module(f"bakeoff.agents.architectures.{name}")  # which registers its prompts
    prompts = released("agents.prompts.PROMPTS")
    own = {
        "sql": [name for name in prompts if name.startswith("sql_")],
        "code": [name for name in prompts if name.startswith("code_")],
        "tools": ["select_tools", "hand_over", "specialist", "conclude"],
    }
    own["rag"] = [name for name in prompts if not any(name in names for names in own.values())]
    for kind, suite in {"rag": "island", "sql": "shop", "code": "sums", "tools": "errands"}.items():
        settings = {
            "suite": suite,
            "models": ["openai:good"],
            "architectures": [name for name, each in architectures.items() if each.fits(kind)],
            "replicates": 1,
            "limit": 1,
            "max_calls": 2,
            "allow_code": kind == "code",
            "prompts": {
                name: f"Take care. {prompts[name].text}" for name in [*own[kind], "react", "closed_book"]
            },
        }
        (HERE / f"project/prompts-{kind}.toml").write_text(tomli_w.dumps(settings))


def use_the_app():
    """A person marks an answer, and an attendee borrows the host's key."""
    store = Store()
    worker = released("evals.running.worker_client.Worker")()
    workshop = import_module("bakeoff.evals.workshop.room")
    desk = released("evals.workshop.desk.Desk")
    marked = next(store.trials.each(store.named("judged").id)).id
    desk(store, worker, workshop.Visitor(), {}).overrule(marked, right=False)
    room = workshop.Room(workshop.Codes("", "", ""), (), ("openai:good",), 0.5, 5, ("island",))
    plan = released("evals.plan.make_plan")(
        suite="island", models=["openai:good"], architectures=["chain"], replicates=1, limit=2
    )
    suite = released("evals.suites.loading.load_suite")("island")
    desk(store, worker, workshop.Visitor("attendee#1a2b", is_host=False), {}, room).start(plan, suite, "lent")
    wait_for(lambda: store.named("lent").state == "done")
    worker.close()


def keep(home, url):
    kept = HERE / "home"
    shutil.copytree(home / "suites", kept / "suites", ignore=shutil.ignore_patterns("*.lock"))
    shutil.copy("saved.toml", HERE / "project")
    observing.move(home, (str(home.parent), observing.PROJECT), (url, observing.SERVER))
    shutil.copy(home / "settings.toml", kept)
    # A fresh file has no free pages, where the old paths would linger.
    observing.query(home, "VACUUM INTO ?", str(kept / "bakeoff.sqlite"))


def blanked(value, timed=False, path=""):
    """Prose may be reworded, and `timed` work takes a different time at each run."""
    if path.endswith(PROSE) or (timed and path.endswith(".fastest")):
        return ANY
    if isinstance(value, dict):
        return {key: blanked(each, timed, f"{path}.{key}") for key, each in value.items()}
    if isinstance(value, list):
        return [blanked(each, timed, path) for each in value]
    return ANY if timed and re.search(r"_s(\.|$)|ms_per_query", path) else value


def stored_trials():
    store = Store()
    return {
        stored.id: {
            "spans": len(stored.trial.spans),
            "evidence": [[repr(fact) for fact in facts_in(event)] for event in stored.trial.evidence],
            "history": [
                [name, score.value, score.scorer, score.reason, score.parts] for name, score in stored.history
            ],
        }
        for experiment in store.all()
        for stored in store.trials.each(experiment.id)
    }


def facts_in(value):
    if isinstance(fields := getattr(value, "__dict__", value), dict):
        return facts_in([each for name, each in fields.items() if name != "kind"])
    return [fact for each in value for fact in facts_in(each)] if isinstance(value, list | tuple) else [value]


def pages():
    """Addresses, each with text that it shows only if its parameters are heeded."""
    store = Store()
    rag = store.named("rag").id
    variants = store.named("variants").id
    marked = store.trials.overruled(store.named("judged").id)[0].id
    cell = urlencode({"experiment": rag, "model": "openai:poor", "architecture": "chain"})
    name_of = released("evals.analysis.wording.name_of")
    case = store.suite(store.get(rag)).cases[0].id
    return {
        "/?suite=island": ["Suite: island"],
        f"/run?experiment={store.named('stopped').id}": ["stopped"],
        f"/results?{cell}&case={case}": ["Experiment: rag", f"{case}, replicate 2", ": 2 trials"],
        f"/trace?trial={marked}": ["Marked wrong by a person.", "Compared them."],
        f"/compare?a={rag}&a_cell=3&b={variants}&b_cell=2": [
            "Experiment A: rag",
            "Experiment B: variants",
            f"Cell A: {name_of(('openai:poor', 'chain'))}",
            f"Cell B: {name_of(('lab:good', 'chain@k=1'))}",
        ],
        "/experiments": [],
        "/playground?suite=island": ["Suite: island"],
        "/suites?suite=island": ["Suite: island"],
        "/retrievers?suite=island": ["Suite: island"],
        "/learn": [],
    }


def write(name, value):
    """An entry a line keeps the file small, and still readable in a diff."""
    lines = [f"{json.dumps(str(key))}: {json.dumps(each)}" for key, each in value.items()]
    (HERE / "recorded" / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(url):
    (HERE / "recorded/exports").mkdir(parents=True)
    with copy(url) as home:
        names = [each["name"] for each in command("list --json")]
        for name in names:
            for table in ("trials", "steps", "summary"):
                command(f"export {name} --table {table} -o '{HERE}/recorded/exports/{name}.{table}.csv'")
        lines = [*READINGS, *(f"report {name} --json" for name in names)]
        write("readings", {line: blanked(command(line)) for line in lines})
        write("trials", stored_trials())
        write("loans", dict(observing.query(home, "SELECT owner, spent_usd FROM loans")))
        write("commands", observing.commands())
        write("doctor", dict.fromkeys(command("doctor --json")[0], ANY))
        write("python", {"rag": observing.python_names("rag")})
        write(
            "given", {name: observing.given(name) for name in ("island", "shop", "sums", "calls", "errands")}
        )
    actions = {}
    for name, lines in ACTIONS.items():
        with copy(url):
            actions[name] = {line: blanked(observing.outcome(line), timed=True) for line in lines}
    write("actions", actions)
    with copy(url):
        write("pages", links := pages())
        for address, texts in links.items():
            shown = observing.page(address)
            assert all(text in shown for text in texts), f"{address} shows: {shown}"
        observing.close_pages()


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["BAKEOFF_HOME"] = str(Path.cwd() / "home")
        yield Path.cwd() / "home"


@contextmanager
def copy(url):
    with scratch() as home:
        observing.unpack(HERE, home.parent, url)
        yield home


def main():
    server = scripted.Server(island.competent)
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["OPENAI_BASE_URL"] = f"{server.url}/v1"
    for name in ("FIREWORKS_BASE_URL", "TAVILY_BASE_URL", "OLLAMA_HOST", "LANGSMITH_ENDPOINT"):
        os.environ[name] = server.url
    for name in released("agents.models.access.KEYS"):
        os.environ[name] = f"secret-{name.lower()}"
    for folder in ("home", "recorded"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
    with scratch() as home:
        shutil.copytree(HERE / "project", home.parent, dirs_exist_ok=True)
        island.write_files(home, {"settings.toml": SETTINGS.format(url=server.url)})
        run_experiments(server, home)
        write_prompt_files()
        use_the_app()
        keep(home, server.url)
    record(server.url)
    server.close()
    host = re.compile(rf"\b{re.escape(socket.gethostname())}\b".encode())
    for where, content in observing.contents(HERE):
        # A short name turns up by chance in compressed bytes. The store's values are checked unpacked.
        assert where == "bakeoff.sqlite" or not host.search(content), f"{where} names this machine"


if __name__ == "__main__":
    main()
