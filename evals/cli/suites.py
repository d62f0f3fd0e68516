"""Commands that make, change and look at suites."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import write_whole
from bakeoff.evals.cli.output import Columns, Json, SetOption, print_json, print_table, say, warn
from bakeoff.evals.cli.working import done_here
from bakeoff.evals.records.locations import named_suites
from bakeoff.evals.records.text import pairs
from bakeoff.evals.reporting.terminal import remark

commands = typer.Typer()
suites = typer.Typer(help="Make, change and look at suites.", no_args_is_help=True)
commands.add_typer(suites, name="suite")

AnySuite = Annotated[str, Argument(help="A suite's name, a questions file or a folder.")]
Saved = Annotated[str, Argument(help="The saved suite's name.")]
Questions = Annotated[Path | None, Option(help="A CSV, TSV, xlsx, JSON, JSONL or YAML file.")]
Documents = Annotated[list[Path] | None, Option(help="A document, or a folder of them. Repeat for more.")]


@suites.command("list")
def list_suites() -> None:
    """List the bundled and saved suites, and where they are."""

    print_table([{"Name": name, "Folder": str(folder)} for name, folder in named_suites().items()])


@suites.command()
def show(
    suite: AnySuite,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Print a suite's questions as they were read."""
    from bakeoff.evals.suites.loading import load_suite
    from bakeoff.evals.tasks import find_task_type

    found = load_suite(suite, pairs(column or []))
    warn(found.warnings)
    if as_json:
        shown = found.model_dump(mode="json", include={"name", "kind", "cases", "warnings"})
        print_json(shown | {"documents": list(found.corpus), "web_pages": list(found.web)})
        return
    reference = find_task_type(found.kind).reference
    print_table(
        [
            {"Id": c.id, "Question": c.question, "Reference": reference(c), "Route": c.route or ""}
            for c in found.cases
        ]
    )
    say(
        f"\n{found.name} ({found.kind}): {len(found.cases)} questions, "
        f"{len(found.corpus)} documents, {len(found.web)} web pages."
    )


@suites.command()
def create(
    name: Saved,
    questions: Questions = None,
    documents: Documents = None,
    subject: Annotated[str, Option(help="What the documents are about, in a few words.")] = "",
    column: Columns = None,
    copy: Annotated[str | None, Option(help="Copy this suite instead.")] = None,
    setting: Annotated[
        list[str] | None, Option("--set", help="With --copy needles: a setting such as lengths=8000,32000.")
    ] = None,
) -> None:
    """Save a suite under a name, from a questions file and documents."""
    from bakeoff.evals.suites import saved
    from bakeoff.evals.suites.loading import kind_by_shape, load_suite
    from bakeoff.evals.suites.managing import recipe_of, save_recipe
    from bakeoff.evals.tasks import DEFAULT_TASK_TYPE

    like = load_suite(copy, pairs(column or [])) if copy else None
    plain = not (copy or setting)
    if like and (setting or recipe_of(like)) and not (questions or subject):
        warn(save_recipe(name, like, pairs(setting or []), documents or []))
    elif like and not (questions or documents or subject):
        saved.copy_suite(name, like)
    elif questions and plain and not (documents or subject) and kind_by_shape(questions) != DEFAULT_TASK_TYPE:
        warn(saved.create_as_it_is(name, questions, pairs(column or [])).warnings)
    elif questions and plain:
        read = saved.read_new(questions, pairs(column or []))
        warn([*read.warnings, *saved.create_suite(name, read.cases, documents or [], subject)])
        saved.add_passages_and_doubts(name, read)
    else:
        raise InputError("Give --questions, with any --documents and --subject, or else only --copy.")
    remark(f"Saved {name} in {saved.folder_of(name)}.")


@suites.command()
def add(
    name: Saved, questions: Questions = None, documents: Documents = None, column: Columns = None
) -> None:
    """Add questions or documents to a saved suite."""
    from bakeoff.evals.suites import saved

    if not (questions or documents):
        raise InputError("Give --questions, --documents or both.")
    read = saved.read_for(name, questions, pairs(column or [])) if questions else None
    if documents:
        warn(saved.add_documents(name, documents))
        remark("Added the documents that could be read.")
    if read:
        warn(read.warnings)
        remark(saved.add_new_cases(name, read.cases))
        saved.add_passages_and_doubts(name, read)


@suites.command()
def draft(
    source: Annotated[str, Argument(help="A suite, or a folder of documents.")],
    model: Annotated[str, Option(help="provider:name. Passages of the documents are sent to it.")],
    count: Annotated[int, Option(help="How many to ask for.")] = 10,
    output: Annotated[Path, Option("--output", "-o", help="A new CSV file.")] = Path("drafts.csv"),
) -> None:
    """Have a model draft questions into a file, for you to review and then add."""
    from bakeoff.evals.datasets.formats.documents import read_documents
    from bakeoff.evals.datasets.questions.writing import as_row, write_rows
    from bakeoff.evals.jobs.preparing.drafting import draft_questions
    from bakeoff.evals.suites.loading import load_suite

    if output.exists() or not output.parent.is_dir():
        raise InputError(f"{output} is already there, or its folder is not. Name a new file with -o.")
    folder = Path(source).expanduser()
    if (
        source in named_suites()
        or not folder.is_dir()
        or (folder / "corpus").is_dir()
        or (folder / "suite.toml").exists()
    ):
        suite = load_suite(source)
        documents = suite.corpus
        known = suite.cases
    else:
        (documents, skipped) = read_documents(folder)
        known = ()
        warn(skipped)
    asked = [case.question for case in known]
    drafts, problems = done_here(draft_questions, documents=documents, model=model, count=count, known=asked)
    warn(problems)
    if not drafts:
        raise typer.Exit(1)
    write_rows(
        output, [as_row(each.case) | {"doubt": each.doubt, "passage": each.passage} for each in drafts]
    )
    remark(
        f"Wrote {len(drafts)} model-written questions to {output}. Correct or delete rows, then pass the file "
        "to `bakeoff suite add` or `bakeoff suite create` as --questions."
    )


@suites.command()
def chunks(suite: AnySuite, option: SetOption = None, as_json: Json = False) -> None:
    """Print the passages that a suite's documents are cut into."""
    from bakeoff.agents.tools.rag.passages import split
    from bakeoff.evals.suites.loading import load_suite
    from bakeoff.evals.tasks import find_task_type

    found = load_suite(suite)
    warn(found.warnings)
    if not found.corpus:
        raise InputError(f"{found.name} has no documents. Put them in its corpus folder.")
    passages = split(found.corpus, find_task_type(found.kind).options(found, pairs(option or []), "--set"))
    if as_json:
        print_json([vars(passage) for passage in passages])
        return
    for passage in passages:
        say(f"--- {passage.source}, {len(passage.text):,} characters\n{passage.text}\n")


@suites.command()
def export(
    name: Annotated[str, Argument(help="A saved or bundled suite's name.")],
    output: Annotated[Path | None, Option("--output", "-o", help="[default: NAME.zip]")] = None,
) -> None:
    """Write a suite's folder as a zip file."""
    from bakeoff.evals.suites.folders import zipped

    if name not in (known := named_suites()):
        raise InputError(f"There is no suite '{name}'. Give one of: {', '.join(known)}.")
    path = output or Path(f"{name}.zip")
    try:
        write_whole(path, zipped(known[name]))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    remark(f"Wrote {path}.")
