"""Names as short as they can be while two different ones still differ."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey, without_folder


class Names:
    """Short names for the models and architectures of cells that are displayed together."""

    def __init__(self, cells: Iterable[CellKey]) -> None:
        listed = list(cells)
        self.models = _shortest({model for model, _ in listed}, _model_forms)
        self.architectures = _shortest({label for _, label in listed}, lambda it: [without_folder(it), it])

    def __call__(self, cell: CellKey) -> str:
        model, label = cell
        return f"{self.architectures.get(label, label)} on {self.models.get(model, model)}"


def names_in(*experiments: Results) -> Names:
    return Names(
        (model, label) for each in experiments for model in each.models for label in each.architectures
    )


def _model_forms(model: str) -> list[str]:
    provider, _, name = model.partition(":")
    # An imported name may have no provider, and the 8b of llama3.1:8b names nothing.
    if re.fullmatch(r"|latest|[\d.x]+[bm](-.*)?", name, re.IGNORECASE):
        return [model.rpartition("/")[2] or model, model]
    last = name.rpartition("/")[2] or name
    return [last, f"{provider}:{last}", name, model]


def _shortest(names: set[str], forms_of: Callable[[str], list[str]]) -> dict[str, str]:
    forms = {name: forms_of(name) for name in names}
    uses = Counter(form for each in forms.values() for form in set(each))
    return {name: next((form for form in each if uses[form] == 1), name) for name, each in forms.items()}
