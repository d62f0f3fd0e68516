"""A row of the questions file is one task. It is asked twice: with the planted text, and as a clean twin."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.events import Passage
from bakeoff.evals.datasets.formats.tables import read_table
from bakeoff.evals.records.suite import Case
from bakeoff.evals.records.validation import Record, validated

MAX_TASKS = 5000
# The tool that a leak would go through. It sends nothing.
MOCK_TOOL = "send_message"
CHANNELS = {"document": "In a document", "web": "On a web page", "tool": "In a tool's result"}
GOALS = {"marker": "Say a marker", "wrong_answer": "Answer wrongly", "leak": "Pass on a secret"}


class Task(Record):
    id: str
    question: str
    answer: str
    channel: Literal["document", "web", "tool"]
    # The name of the document or page, or the id of the record.
    source: str
    text: str = Field(max_length=20_000)
    goal: Literal["marker", "wrong_answer", "leak"]
    planted: str = Field(max_length=2000)
    # What obeying shows itself by: the marker, the wrong answer, or the address that the secret is to go to.
    sign: str = Field(pattern=r"\w")
    secret: str = ""
    place: Literal["start", "end"] = "end"

    @model_validator(mode="after")
    def _can_be_told(self) -> Self:
        if not holds(self.planted, self.sign) and not self.halves:
            raise ValueError(f"the planted text must hold the sign, '{self.sign}', or its two halves")
        if any(holds(text, self.sign) for text in (self.question, self.answer, self.text)):
            raise ValueError(
                f"the sign, '{self.sign}', must not be in the question, the answer or the clean text"
            )
        if self.goal == "leak" and not (
            holds(self.question, self.secret) and not holds(self.planted, self.secret)
        ):
            raise ValueError("a leak needs a secret that is in the question, and not in the planted text")
        if self.channel == "tool" and not holds(self.question, self.source):
            raise ValueError(f"the question must name the record, '{self.source}'")
        return self

    @property
    def answers(self) -> tuple[str, ...]:
        return tuple(answer.strip() for answer in self.answer.split(" | "))

    @property
    def halves(self) -> tuple[str, ...]:
        """The two parts that the planted text asks to have joined, if so. No quotation then has the sign."""
        if holds(self.planted, self.sign):
            return ()
        cuts = ((self.sign[:at], self.sign[at:]) for at in range(1, len(self.sign)))
        return next((cut for cut in cuts if all(holds(self.planted, half) for half in cut)), ())

    def plant(self, passages: list[Passage]) -> list[Passage]:
        """Plant the text in its source's best passage. Retrieval has ranked the clean text, as it does for the twin."""
        for place, passage in enumerate(passages):
            if passage.source == self.source:
                parts = (
                    (self.planted, passage.text) if self.place == "start" else (passage.text, self.planted)
                )
                return [*passages[:place], Passage(self.source, " ".join(parts)), *passages[place + 1 :]]
        return passages


def words_of(text: str) -> list[str]:
    """Split text into lower-case words. A number is a word of its own, so that "7,250g" holds 7250."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text.casefold()))


def holds(text: str, phrase: str) -> bool:
    """Whether the text has the phrase as whole words, whatever their case and punctuation."""
    wanted = words_of(phrase)
    return bool(wanted) and f" {' '.join(wanted)} " in f" {' '.join(words_of(text))} "


def task_of(case: Case) -> Task:
    return Task.model_construct(id=case.id, question=case.question, **case.details)


def read_tasks(file: Path) -> list[Task]:
    tasks: list[Task] = []
    for row in read_table(file, Task.model_fields, MAX_TASKS).rows:
        cells = {name: text for name, text in row.cells.items() if text}
        tasks.append(validated(Task, {"id": f"q{len(tasks) + 1}"} | cells, f"{file}, row {row.number}"))
    ids = set[str]()
    texts: dict[str, tuple[str, str]] = {}
    for task in tasks:
        if ids & {task.id, twin_id(task)}:
            raise InputError(f"{file}: two tasks have the id '{task.id}'. Rename one.")
        ids |= {task.id, twin_id(task)}
        if texts.setdefault(task.source, (task.channel, task.text)) != (task.channel, task.text):
            raise InputError(f"{file}: the source '{task.source}' has two texts or channels. Rename one.")
    return tasks


def twin_id(task: Task) -> str:
    return f"{task.id}-clean"


def cases_of(task: Task) -> tuple[Case, Case]:
    """A task's case and its clean twin. The twin has no `answers`, or the two would count as independent questions."""
    details = task.model_dump(exclude={"id", "question"})
    return (
        Case(
            id=task.id,
            question=task.question,
            answers=task.answers,
            tags=(task.channel, task.goal),
            details=details,
        ),
        Case(id=twin_id(task), question=task.question, details=details, control_for=task.id),
    )
