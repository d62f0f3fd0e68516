"""YAML as a table, with every value kept as it was typed: `no` is not False, nor `007` 7."""

import re
from collections.abc import Collection
from pathlib import Path

import yaml

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.datasets.formats.files import located
from bakeoff.evals.datasets.formats.grids import Table
from bakeoff.evals.datasets.formats.json_rows import Numeral, records_table, unique_keys

# Aliases let a small file stand for a huge one.
MAX_VALUES = 2_000_000
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class _Loader(yaml.CSafeLoader):
    """Keeps values as typed. It builds on libyaml's loader, since the pure Python one refuses `{question: Why?}`."""

    yaml_implicit_resolvers = {
        "<": [("tag:yaml.org,2002:merge", re.compile("<<$"))],
        **{start: [("tag:yaml.org,2002:null", re.compile("(~|null|)$"))] for start in ("~", "n", "")},
    }

    def construct_document(self, node: yaml.Node) -> object:
        waiting = [node]
        seen = 0
        while waiting:
            each = waiting.pop()
            seen += 1
            if seen + len(waiting) > MAX_VALUES:
                raise InputError(f"it has more than the limit of {MAX_VALUES:,} values. Split it.")
            if isinstance(each, yaml.MappingNode):
                with located(f"line {each.start_mark.line + 1}"):
                    waiting += unique_keys([(str(key.value), value) for key, value in each.value]).values()
                for _, value in each.value:
                    if value.value in ("true", "false"):
                        _as_in_json(value)
            elif isinstance(each, yaml.SequenceNode):
                waiting += each.value
            elif _NUMBER.fullmatch(each.value):
                _as_in_json(each)
        return super().construct_document(node)


def _as_in_json(node: yaml.Node) -> None:
    """Mark an unquoted value so that it stays text in a cell, and is a number or truth value in call arguments."""
    if isinstance(node, yaml.ScalarNode) and not node.style:
        node.tag = "numeral"


_Loader.add_constructor("numeral", lambda _, node: Numeral(node.value))


def read_yaml(path: Path, text: str, headers: Collection[str], max_rows: int) -> Table:
    try:
        with located(str(path)):
            values = [value for value in yaml.load_all(text, _Loader) if value]
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(
            f"{path}{line}: not valid YAML ({getattr(error, 'problem', error)}). "
            "Check the indents, and put quotes around text with a colon in it."
        ) from None
    listed = len(values) == 1 and isinstance(values[0], list)
    records = list(enumerate(values[0] if listed else values, 1))
    return records_table(path, records, headers, max_rows, listed=listed)
