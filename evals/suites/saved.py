"""The user's own suites, kept as ordinary folders. A change is made aside and read back before it counts."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.files import write_whole
from bakeoff.agents.runtime.messages import worded
from bakeoff.evals.datasets.questions.case_files import write_files
from bakeoff.evals.datasets.questions.datasets import is_passage
from bakeoff.evals.datasets.questions.reading import Questions, read_questions
from bakeoff.evals.datasets.questions.writing import as_row, write_questions, write_rows
from bakeoff.evals.records.copies import question_key, same_question
from bakeoff.evals.records.locations import bundled_suites, home, named_suites
from bakeoff.evals.records.suite import Case, Misreading, Suite
from bakeoff.evals.records.text import counted
from bakeoff.evals.records.validation import read_toml
from bakeoff.evals.suites.folders import gather, write_settings, write_suite
from bakeoff.evals.suites.loading import TO_SETTLE, kind_by_shape, load_suite
from bakeoff.evals.tasks import DEFAULT_TASK_TYPE, find_task_type

Row = Mapping[str, str]


def saved_names() -> list[str]:
    bundled = bundled_suites()
    return [name for name in named_suites() if name not in bundled]


def folder_of(name: str) -> Path:
    """Where a saved suite is, or would be."""
    if name.casefold() in bundled_suites():
        raise InputError(f"'{name}' is a bundled suite, which cannot be changed. Choose another name.")
    if name not in saved_names() and not re.fullmatch(r"\w([\w .-]{0,58}\w)?", name):
        raise InputError(
            f"'{name}' cannot be a suite's name. Use up to 60 letters and digits, with spaces, dots or hyphens between."
        )
    return home() / "suites" / name


def create_suite(
    name: str, cases: Sequence[Case], documents: Sequence[Path] = (), subject: str = ""
) -> list[str]:
    """A new suite of questions about documents. Returns a warning for each document left out."""
    with locked(), new_folder(name) as folder:
        write_settings(
            folder, {"kind": DEFAULT_TASK_TYPE} | ({"subject": subject.strip()} if subject.strip() else {})
        )
        write_questions(folder / "questions.csv", cases)
        return gather(documents, folder / "corpus")


def create_as_it_is(name: str, file: Path, columns: Mapping[str, str]) -> Suite:
    """Save a file unchanged as a suite. This is for shapes, such as MBPP's, that no table of questions can hold."""
    suite = load_suite(file, columns)
    with locked(), new_folder(name, file.name) as folder:
        shutil.copyfile(file, folder / file.name)
        write_settings(folder, {"kind": suite.kind, "questions": file.name, "columns": dict(columns)})
        if _reads_as(folder) != (suite.cases, suite.details, suite.options):
            raise InputError(
                worded(
                    f"{file.name} depends on files beside it.",
                    terminal=f"Run it where it is: --suite {file}",
                    page="Type its path as the suite on the Run page.",
                )
            )
    return suite


def _reads_as(folder: Path) -> object:
    with suppress(InputError):
        suite = load_suite(folder)
        return suite.cases, suite.details, suite.options
    return None


def read_new(file: Path, columns: Mapping[str, str]) -> Questions:
    """Read the questions for `create_suite`, and refuse a file that must be saved as it is."""
    if (kind := kind_by_shape(file)) != DEFAULT_TASK_TYPE:
        raise InputError(
            worded(
                f"{file.name} is a {kind} suite, which takes no documents and is saved as it is.",
                terminal=f"Use: bakeoff suite create NAME --questions {file.name}",
            )
        )
    return read_questions(file, columns)


def copy_suite(name: str, like: Suite) -> None:
    _require_table(like)
    with locked(), new_folder(name) as folder:
        write_suite(folder, like, like.cases)
        _write_doubts(folder, like.warnings)


def add_case(suite_name: str, case: Case, like: Suite | None = None) -> Case:
    """Add one case, as `add_cases` does."""
    return add_cases(suite_name, [case], like)[0]


def put_case(name: str, case: Case, like: Suite) -> tuple[Case, bool]:
    """Add a case, or give its answers to the one that asks the same. Also return whether there was such a one."""
    known = load_suite(name).cases if name in saved_names() else ()
    same = next((old for old in known if same_question(old, case)), None)
    if not same:
        return add_case(name, case, like), False
    changed = same.model_copy(update={"answers": case.answers})
    edit_questions(name, [as_row(same)], [as_row(changed)])
    return changed, True


def add_cases(name: str, cases: Sequence[Case], like: Suite | None = None) -> tuple[Case, ...]:
    """Add cases, and return them as saved, with unused ids. A new suite takes all but its questions from `like`."""
    folder_of(name)
    if like:
        _require_table(like)
    with locked():
        if name not in saved_names():
            with new_folder(name) as folder:
                if like:
                    write_suite(folder, like, _with_unused_ids(cases, ()))
                else:
                    write_settings(folder, {"kind": DEFAULT_TASK_TYPE})
                    write_questions(folder / "questions.csv", _with_unused_ids(cases, ()))
            return load_suite(name).cases
        suite = load_suite(name)
        if like and like.kind != suite.kind:
            raise InputError(f"{name} is a {suite.kind} suite, not a {like.kind} one. Choose another name.")
        write_files(folder_of(name), cases)
        rows = [as_row(case) for case in (*suite.cases, *_with_unused_ids(cases, suite.cases))]
        return _replace_questions(name, suite, rows).cases[len(suite.cases) :]


def read_for(name: str, file: Path, columns: Mapping[str, str]) -> Questions:
    """A file's questions, with the further columns that the saved suite's kind has."""
    kind = read_toml(existing(name) / "suite.toml").get("kind", DEFAULT_TASK_TYPE)
    return read_questions(file, columns, find_task_type(kind).columns)


def add_new_cases(name: str, cases: Sequence[Case]) -> str:
    """Add the cases that the suite does not already ask, and say how many those were."""
    had = {question_key(case) for case in load_suite(existing(name)).cases}
    if new := [case for case in cases if question_key(case) not in had]:
        add_cases(name, new)
    repeats = (
        f" Left out {len(cases) - len(new):,} that the suite already asks." if len(new) < len(cases) else ""
    )
    return f"Added {counted(len(new), 'question')}.{repeats}"


def edit_questions(name: str, before: Sequence[Row], after: Sequence[Row]) -> Suite:
    """Apply the edits from `before` to `after`. Other fields, and questions added meanwhile, are kept."""
    shown = {row["id"]: row for row in before}
    kept = {row["id"]: row for row in after if row.get("id")}
    with locked():
        suite = load_suite(existing(name))
        rows = list[Row]()
        for row in map(as_row, suite.cases):
            if (id := row["id"]) not in shown:
                rows.append(row)
            elif id in kept:
                rows.append(
                    row | {key: text for key, text in kept[id].items() if text != shown[id].get(key, "")}
                )
        rows += [row for row in after if row.get("id") not in shown and any(row.values())]
        return _replace_questions(name, suite, rows)


def add_documents(name: str, documents: Sequence[Path]) -> list[str]:
    """Add documents, and return a warning for each one left out. One that is already there is never replaced."""
    with locked():
        return gather(documents, corpus_in(existing(name)))


def add_passages_and_doubts(name: str, read: Questions) -> None:
    """Saves what a questions file gave beside its cases. Each passage is named by its text, so none is replaced."""
    with locked():
        _write_doubts(existing(name), read.warnings)
        _write_passages(existing(name), read.passages)


def _write_doubts(folder: Path, warnings: Sequence[str]) -> None:
    """Saved questions are read literally, so a doubt about the first reading would not arise again."""
    if doubts := [
        f"{each.on_page}" for each in warnings if isinstance(each, Misreading) and each != TO_SETTLE
    ]:
        settings = read_toml(folder / "suite.toml")
        write_settings(
            folder, settings | {"doubts": [*dict.fromkeys([*settings.get("doubts", ()), *doubts])]}
        )


def _write_passages(folder: Path, passages: Mapping[str, str]) -> None:
    corpus = corpus_in(folder)
    for name, text in passages.items():
        corpus.mkdir(exist_ok=True)
        write_whole(corpus / name, text)


def existing(name: str) -> Path:
    folder = folder_of(name)
    if name not in saved_names():
        raise InputError(
            f"There is no saved suite '{name}'. There are: {', '.join(saved_names()) or 'none yet'}."
        )
    return folder


def require_unused(name: str, but: str = "") -> None:
    others = [other.name for other in folder_of(name).parent.iterdir() if other.name != but]
    if name.casefold() in map(str.casefold, others):
        raise InputError(f"There is already a suite called '{name}'. Choose another name.")


def corpus_in(folder: Path) -> Path:
    return folder / str(read_toml(folder / "suite.toml").get("corpus", "corpus"))


def _require_table(suite: Suite) -> None:
    if not find_task_type(suite.kind).fits_a_table(suite):
        raise InputError(
            f"The cases of {suite.name} do not fit a table of questions. Edit a copy of its file."
        )


def _with_unused_ids(cases: Sequence[Case], others: Sequence[Case]) -> list[Case]:
    taken = {case.id for case in others}
    named = []
    spare = (id for number in count(len(others) + 1) if (id := f"q{number}") not in taken)
    for case in cases:
        id = case.id.strip()
        if not id or id in taken:
            id = next(spare)
        taken.add(id)
        named.append(case.model_copy(update={"id": id}))
    return named


@contextmanager
def locked() -> Iterator[None]:
    """Hold the lock on saved suites, since the app's sessions and the command line may all be saving."""
    try:
        (home() / "suites").mkdir(parents=True, exist_ok=True)
        with FileLock(home() / "suites" / ".lock"):
            yield
    except OSError as error:
        raise InputError(
            f"The suite cannot be saved in {home() / 'suites'}: {error.strerror or error}."
        ) from None


@contextmanager
def new_folder(name: str, read_from: str = "questions.csv") -> Iterator[Path]:
    """Yield a draft folder, which becomes the suite if `read_from` in it can then be loaded."""
    folder = folder_of(name)
    require_unused(name)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as aside:
        draft = Path(aside, name)
        draft.mkdir()
        yield draft
        _read_back(draft / read_from, {})
        draft.rename(folder)


def _replace_questions(name: str, suite: Suite, rows: Sequence[Row]) -> Suite:
    _require_table(suite)
    folder = folder_of(name)
    settings = read_toml(folder / "suite.toml")
    file = folder / "questions.csv"
    draft = folder / ".questions.csv"
    if not rows:
        raise InputError("A suite needs at least one question.")
    try:
        write_rows(draft, rows)
        write_files(folder, suite.cases)
        # The file that is being replaced may be the only one that holds them.
        _write_passages(folder, {key: text for key, text in suite.corpus.items() if is_passage(key, text)})
        # The written file has our own column names, whatever the one before it had.
        written = {column for row in rows for column in row}
        named = settings.get("columns", {})
        columns = {field: field if field in written else "" for field in named}
        changed = _read_back(draft, columns | ({"separator": " | "} if "separator" in named else {}))
        # A file that the user put here may have columns of their own, which a suite does not hold.
        ours = file.exists() and file.read_bytes().startswith(draft.read_bytes().partition(b"\n")[0])
        if file.exists() and not ours:
            spare = (folder / f"questions.csv.{number}.old" for number in count(1))
            shutil.copyfile(file, next(path for path in spare if not path.exists()))
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    others = [
        path
        for path in folder.iterdir()
        if path.name.lower().startswith("questions.") and path.suffix != ".old" and path != file
    ]
    if others or {"columns", "questions"} & settings.keys():
        settings.pop("columns", None)
        write_settings(folder, settings | {"questions": "questions.csv"})
    if not ours:
        _write_doubts(folder, suite.warnings)
    return changed


def _read_back(file: Path, columns: Mapping[str, str]) -> Suite:
    try:
        return load_suite(file, columns)
    except InputError as error:
        # The person never saw this file, or its row of column names.
        message = re.sub(r"\brow (\d+)", lambda row: f"question {int(row[1]) - 1}", str(error))
        raise InputError(f"Nothing was saved. {message.replace(str(file), 'The suite')}") from None
