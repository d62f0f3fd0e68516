"""Forms for a model's own settings, and for a named endpoint."""

import json
from typing import Any

import streamlit as st

from bakeoff.agents.models import providers
from bakeoff.agents.models.credentials import Server
from bakeoff.agents.models.row_settings import SETTINGS, UNIVERSAL
from bakeoff.agents.models.spec import ModelRef
from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.records.settings import holds_secret
from bakeoff.evals.service import Workspace
from bakeoff.pages.parts import kept, once
from bakeoff.pages.parts.text import errors_shown, say


def own_settings(workspace: Workspace, models: list[str], judge: str | None) -> None:
    """Draw the form for one model's settings, and put the result in the Run page's `models` or `judge` box."""
    with st.expander("Give a model its own settings"), errors_shown():
        judging = f"The judge, {judge}"
        choices = [*models, judging] if judge else models
        if not choices:
            say("Choose a model first.", "small")
            return
        chosen = st.selectbox("Settings for", choices)
        spec = ModelRef.parse(str(judge) if chosen == judging else chosen)
        typed = _fields(workspace, spec, chosen)
        with st.container(horizontal=True):
            add = None if chosen == judging else once.button("Add as a row")
            change = once.button("Change the judge" if chosen == judging else "Change this row")
        if not (press := add or change):
            return
        name = press.do(workspace.checked_model, spec.plain.with_settings(**typed))
        if chosen == judging:
            kept.put("judge", name)
        else:
            rows = [*models, name] if add else [name if model == chosen else model for model in models]
            kept.put("models", list(dict.fromkeys(rows)))
        st.rerun()


def _fields(workspace: Workspace, spec: ModelRef, key: str) -> dict[str, str]:
    """Draw the settings that the model's provider takes, and return those that were filled in."""
    provider = providers.provider_of(spec, workspace.endpoints())
    takes = {*UNIVERSAL, *provider.takes, *spec.own} - {"reasoning_effort"}
    typed = {}
    with st.container(horizontal=True):
        if provider.efforts:
            effort = spec.own.get("reasoning_effort")
            index = provider.efforts.index(effort) if effort in provider.efforts else None
            label = SETTINGS["reasoning_effort"].label
            typed["reasoning_effort"] = st.selectbox(
                label, provider.efforts, index, key=f"effort-{key}", placeholder="Its own"
            )
        for name, setting in SETTINGS.items():
            if name in takes:
                typed[name] = st.text_input(
                    setting.label, spec.own.get(name, ""), key=f"{name}-{key}", placeholder=setting.allowed
                )
    return {name: value for name, value in typed.items() if value and value.strip()}


def endpoint_form(workspace: Workspace) -> None:
    servers = workspace.endpoints().servers
    with st.expander("Add or change an endpoint"), errors_shown():
        old = st.selectbox("Endpoint", list(servers), None, placeholder="A new one") if servers else None
        server = servers[old] if old else Server.model_construct(base_url="")
        with st.form(f"endpoint-{old}", border=False):
            name, fields = _endpoint_fields(old or "", server)
            with st.container(horizontal=True):
                save = once.button("Save endpoint", submits=True)
                remove = once.button("Remove endpoint", submits=True) if old else None
        # Under the button, since the top of the form has scrolled out of sight by then.
        once.notices("endpoint")
        if save:
            parsed = _added(fields.pop("headers"), fields.pop("extra_body"))
            save.do(workspace.save_endpoint, name, fields | parsed, old)
            note = f"Saved in settings.toml. Its models are {name}:NAME."
        elif remove and old:
            remove.do(workspace.remove_endpoint, old)
            note = f"Removed {old}. Its experiments stay, and need it again to resume."
        else:
            return
        st.session_state.pop("models_on_offer", None)
        once.done("endpoint", note)


def _endpoint_fields(name: str, server: Server) -> tuple[str, dict[str, Any]]:
    protocols = providers.protocols()
    # Only a file written by hand can have such an address, and it must not reach the browser.
    address = "" if holds_secret(server.base_url) else server.base_url
    headers = "\n".join(f"{header}: {value}" for header, value in server.headers.items())
    body = json.dumps(server.extra_body) if server.extra_body else ""
    return st.text_input("Endpoint's name", name, placeholder="vllm, for vllm:MODEL").strip().lower(), {
        "base_url": st.text_input("Address", address, placeholder="http://localhost:8000/v1").strip(),
        "provider": st.selectbox("Protocol", protocols, protocols.index(server.provider)),
        "api_key_env": st.text_input(
            "Variable that holds its key", server.api_key_env, placeholder="VLLM_KEY"
        ).strip(),
        "headers": st.text_area("Headers, one a line", headers, 68, placeholder="X-Token: ${GATEWAY_TOKEN}"),
        "extra_body": st.text_input("Extra body fields, as JSON", body, placeholder='{"top_k": 20}'),
        "slots": server.slots,
    }


def _added(headers: str, body: str) -> dict[str, Any]:
    lines = [line.partition(":") for line in headers.splitlines() if line.strip()]
    if not all(colon for _, colon, _ in lines):
        raise InputError("Write each header as Name: value.")
    try:
        extra_body = json.loads(body.strip() or "{}")
    except ValueError as error:
        raise InputError(f'The extra body fields must be JSON, such as {{"top_k": 20}}. {error}.') from None
    return {"headers": {name.strip(): value.strip() for name, _, value in lines}, "extra_body": extra_body}
