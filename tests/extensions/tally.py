"""A task type with several turns and state: the user names amounts one by one, and the agent books each."""

from langchain_core.messages import HumanMessage
from langchain_core.tools import tool

from bakeoff.agents.tools.toolbox import Toolbox
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.validation import Record
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.environment import Environment
from bakeoff.evals.tasks.harness import Harness
from bakeoff.evals.tasks.task_type import TaskType


class Till(Environment):
    async def set_up(self):
        self.booked = []

        @tool
        async def book(amount: int) -> list[int]:
            """Book an amount, and return all that are booked."""
            self.booked.append(amount)
            return self.booked

        self.tools = Toolbox([book])

    async def next_message(self, transcript):
        left = self.case.details["amounts"][self.turns :]
        return HumanMessage(f"Book {left[0]}") if left else None

    async def snapshot(self):
        return {"booked": self.booked}

    async def tear_down(self):
        self.booked.clear()


class TillHarness(Harness):
    def environment(self, setup, case, tools):
        return Till(case, tools)


class BookedRight(Scorer):
    name = "answer"
    method = "tally"

    async def score(self, case, trial):
        return self.scored(trial.state["booked"] == case.details["amounts"], f"It booked {trial.state}.")


class Tally(TaskType):
    name = table = "tally"
    harness_class = f"{__name__}:TillHarness"
    options_model = Record
    default_architectures = ("react",)
    scorers = (BookedRight,)

    def recognises(self, questions):
        return questions.suffix == ".tally"

    def read(self, source):
        lines = source.questions.read_text().splitlines()
        cases = [
            Case(id=str(number), question=line, details={"amounts": list(map(int, line.split()))})
            for number, line in enumerate(lines)
        ]
        return Suite(name=source.name, kind=self.name, cases=cases)
