"""Keys and the host code never cross a connection that others can read."""

import ssl
import subprocess

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from bakeoff.evals.workshop.login import COOKIE, PRIVATE_HEADER, Login
from bakeoff.evals.workshop.room import Codes, Room
from support.app import App

pytestmark = pytest.mark.slow

# The test client calls the app directly, so these addresses are never contacted.
HERE = ("http://127.0.0.1:8501", "127.0.0.1")
WIFI = ("http://192.0.2.1:8501", "192.0.2.7")
ENCRYPTED = ("https://192.0.2.1:8501", "192.0.2.7")
PROXIED = ("http://192.0.2.1", "127.0.0.1")
CLAIMING_TO_BE_HERE = ("http://localhost:8501", "192.0.2.7")


async def says_if_private(scope, receive, send):
    await PlainTextResponse(Request(scope).headers[PRIVATE_HEADER])(scope, receive, send)


@pytest.fixture
def room(store):
    return Room(Codes.kept_in(store.home), ())


def browser_at(room, url, address):
    return TestClient(Login(says_if_private, room), url, client=(address, 1), headers={PRIVATE_HEADER: "yes"})


@pytest.mark.parametrize(
    ("place", "private"),
    [(HERE, True), (ENCRYPTED, True), (WIFI, False), (PROXIED, False), (CLAIMING_TO_BE_HERE, False)],
)
def test_only_loopback_and_tls_take_keys_or_the_host_code(room, place, private):
    attendee = browser_at(room, *place).post("/", data={"name": "Ada", "code": room.codes.join})
    host = browser_at(room, *place).post("/", data={"name": "Host", "code": room.codes.host})
    assert attendee.text == ("yes" if private else "no")
    assert host.status_code == (200 if private else 403)


def test_the_hosts_cookie_is_refused_on_open_wifi(room):
    host = browser_at(room, *HERE)
    host.post("/", data={"name": "Host", "code": room.codes.host})
    elsewhere = browser_at(room, *WIFI).get("/", headers={"cookie": f"{COOKIE}={host.cookies[COOKIE]}"})
    assert elsewhere.status_code == 401


def test_a_host_code_typed_on_open_wifi_is_replaced_at_the_next_start(room, store):
    browser_at(room, *WIFI).post("/", data={"name": "Host", "code": room.codes.host})
    after = Codes.kept_in(store.home)
    assert after.host != room.codes.host
    assert (after.join, after.signing) == (room.codes.join, room.codes.signing)


def test_a_certificate_that_cannot_be_used_is_named(bakeoff, tmp_path):
    (tmp_path / "room.pem").write_text("not a certificate")
    ended = bakeoff("ui", "--workshop", "--certificate", "room.pem")
    assert ended.returncode == 2
    assert "room.pem" in ended.stderr


def test_the_room_is_served_over_tls(executable, store, tmp_path):
    subject = ["-subj", "/CN=room", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "pem"]
    subprocess.run([*make, *subject], check=True, capture_output=True)
    flags = ["--workshop", "--address", "127.0.0.1", "--model", "ollama:good"]
    command = [executable, "ui", *flags, "--certificate", "pem", "--private-key", "key", "--port"]
    app = App(command, tmp_path / "app.log", scheme="https")
    try:
        trusting = ssl.create_default_context(cadata=(tmp_path / "pem").read_text())
        form = {"name": "Host", "code": Codes.kept_in(store.home).host}
        joined = httpx.post(app.url, data=form, verify=trusting)
    finally:
        app.close()
    assert "Secure" in joined.headers["set-cookie"]
    assert app.url in app.log.read_text()


def test_outside_a_workshop_the_app_answers_only_to_this_machines_names(executable, tmp_path):
    def connecting_as(name):
        headers = {"Host": name, "Origin": f"http://{name}", "Connection": "Upgrade", "Upgrade": "websocket"}
        headers |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
        with httpx.stream("GET", f"{app.url}/_stcore/stream", headers=headers) as response:
            return response.status_code

    app = App([executable, "ui", "--port"], tmp_path / "app.log")
    try:
        assert (connecting_as("localhost"), connecting_as("elsewhere.example")) == (101, 403)
    finally:
        app.close()


def test_a_new_home_is_closed_to_other_accounts(store):
    assert store.home.stat().st_mode & 0o077 == 0
