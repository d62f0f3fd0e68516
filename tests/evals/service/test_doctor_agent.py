"""`doctor --arch` says what went wrong inside an agent that still answered, and what it cost."""

import json

AGENT = """
from contextlib import suppress

from langchain_core.tools import tool


@tool
def look_up(query: str) -> str:
    "Look it up."
    raise OSError("The index is missing.")


def answer(question):
    with suppress(OSError):
        look_up.invoke(question)
    return "I do not know."
"""


def findings(ran):
    return {each["subject"]: each for each in json.loads(ran.stdout)}


def test_a_tool_that_raises_is_named_with_its_error(bakeoff, island, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    ran = bakeoff("doctor", "--arch", "agent.py:answer", "--suite", island, "--json")
    assert (ran.returncode, "The index is missing." in findings(ran)["tool"]["message"]) == (1, True)


def test_a_price_in_the_settings_is_used(bakeoff, island, store):
    (store.home / "settings.toml").write_text('[prices."openai:good"]\ninput = 1\noutput = 2')
    ran = bakeoff("doctor", "--arch", "chain", "--model", "openai:good", "--suite", island, "--json")
    assert findings(ran)["cost"]["ok"]
