"""Uploads are read from temporary files, which no message may name."""

from types import SimpleNamespace

import pytest

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.validation import read_toml
from bakeoff.pages.parts.uploads import on_disk


def test_an_error_names_the_upload_and_not_its_copy():
    upload = SimpleNamespace(name="mine.toml", getvalue=lambda: b"not TOML")
    with pytest.raises(InputError, match=r"^mine\.toml "), on_disk([upload]) as (path,):
        read_toml(path)
