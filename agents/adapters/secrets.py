"""A column's label is stored and shown, so it may hold no secret. These messages repeat none of it."""

import re
from collections.abc import Mapping
from typing import Any

from bakeoff.agents.runtime.errors import InputError
from bakeoff.agents.runtime.refs import AgentRef

GIVE_A_KEY = "Put it in a variable, and add @api_key_env=VARIABLE or @header.NAME=VARIABLE."
_IN_URL = re.compile(
    r"^[^/]*//[^/?]*@|[?&]([\w-]*(key|token|secret|password|sig|signature|authorization)|code|auth|pwd|jwt)=",
    re.IGNORECASE,
)
_IN_NAME = re.compile(
    r"(api[_-]?key|access_key|secret(_key)?|password|authorization|(^|\.|access_|auth_|api_|bearer_)token)$",
    re.IGNORECASE,
)
_PASSWORD_IN_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def refuse_secrets(agent: str, options: Mapping[str, Any]) -> None:
    remote = AgentRef.parse(agent).is_url
    if remote and _IN_URL.search(agent):
        raise InputError(f"The agent's URL holds a password or key, which would be stored. {GIVE_A_KEY}")
    for name, value in options.items():
        if remote and (name == "api_key_env" or name.startswith("header.")):
            if not re.fullmatch(r"[A-Z][A-Z0-9_]*", str(value)):
                raise InputError(
                    f"{name} takes the name of a variable, such as AGENT_KEY, and never its value."
                )
        elif _IN_NAME.search(name) or _PASSWORD_IN_VALUE.search(str(value)):
            fix = GIVE_A_KEY if remote else "Have your code read it from the environment."
            raise InputError(f"The option {name} holds a secret, which would be stored. {fix}")
