"""A browser session without the browser: it speaks Streamlit's own protocol over a real WebSocket."""

import time
from urllib.parse import parse_qs

import httpx
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect


class Session:
    def __init__(self):
        self.page, self.query, self.fragment = "", "", ""
        self.drawn, self.values = {}, {}

    async def open(self, url, name=None, code=None):
        headers = {}
        if code:
            async with httpx.AsyncClient() as client:
                joined = await client.post(url, data={"name": name, "code": code})
            headers["Cookie"] = joined.headers["set-cookie"].partition(";")[0]
        address = f"{url.replace('http', 'ws')}/_stcore/stream"
        self.socket = await connect(
            address,
            additional_headers=headers,
            subprotocols=["streamlit"],
            max_size=None,
            open_timeout=60,
            proxy=None,
        )
        return self

    async def visit(self, page, query=""):
        self.page, self.query, self.values = page, query, {}
        return await self._run()

    async def refresh(self):
        """What the browser's timer asks for. Returns the seconds until the whole reply had come."""
        return await self._run(fragment=self.fragment)

    async def press(self, label):
        return await self._run(pressed=self.widget(label).id)

    def fill(self, label, **value):
        self.values[self.widget(label).id] = value

    def widget(self, label):
        return next(
            body
            for _, body in self.elements
            if getattr(body, "label", "").startswith(label) and (body.label == label or "," in body.label)
        )

    @property
    def elements(self):
        return self.drawn.values()

    @property
    def text(self):
        return "\n".join(body.body for kind, body in self.elements if kind == "html")

    @property
    def experiment(self):
        return parse_qs(self.query).get("experiment", [""])[0]

    async def _run(self, fragment="", pressed=""):
        message = BackMsg()
        state = message.rerun_script
        state.page_name, state.query_string, state.fragment_id, state.is_auto_rerun = (
            self.page,
            self.query,
            fragment,
            bool(fragment),
        )
        for id, value in (self.values | ({pressed: {"trigger_value": True}} if pressed else {})).items():
            state.widget_states.widgets.add(id=id, **value)
        began, timer = time.perf_counter(), ""
        await self.socket.send(message.SerializeToString())
        while True:
            reply = ForwardMsg.FromString(await self.socket.recv())
            match reply.WhichOneof("type"):
                case "new_session":
                    self.drawn = {}
                case "delta" if kind := reply.delta.new_element.WhichOneof("type"):
                    assert kind != "exception", reply.delta.new_element.exception
                    # As in a browser, an element replaces the one that was drawn in its place.
                    place = tuple(reply.metadata.delta_path)
                    self.drawn[place] = kind, getattr(reply.delta.new_element, kind)
                case "auto_rerun":
                    timer = reply.auto_rerun.fragment_id
                case "page_info_changed":
                    self.query = reply.page_info_changed.query_string
                case "script_finished" if reply.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                    if reply.script_finished != ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY:
                        self.fragment = timer
                    return time.perf_counter() - began
