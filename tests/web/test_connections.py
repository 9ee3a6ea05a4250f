"""Tokens, roles and slow callers, against the real server on loopback. No camera runs."""

import asyncio
import json
import re
import socket
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest
from fastapi.routing import APIRoute

from daemon import eventually
from sidelong.station.config import virtual_rig
from sidelong.station.station import Station
from sidelong.station.tokens import Tokens
from sidelong.web import connections, guard
from sidelong.web.access import ROLES_KEY
from sidelong.web.app import create_app
from sidelong.web.server import Server

ROLES = ("admin", "operator", "door", "monitor")
EVERYONE = {"GET /healthz", "POST /api/sign-out"}
DOOR = {"POST /api/verify", "POST /api/identify", "GET /api/events", "GET /api/screen", "GET /door"}
MONITOR = {"GET /api/health", "GET /metrics"}
STATIONS = {"GET /api/stations"}
ADMIN_ONLY = {"GET /api/doctor"}


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    made = Station(virtual_rig().model_copy(update={"data": tmp_path_factory.mktemp("data")}))
    with closing(server := Server(made, port=0)):
        thread = threading.Thread(target=server.run)
        thread.start()
        made.port, made.secrets = server.port, {role: made.tokens.add(role.title(), role) for role in ROLES}
        yield made
        made.stopping.set()
        server.should_exit = True
        thread.join()


def caller(station, secret):
    headers = {"Authorization": f"Bearer {secret}"}
    return httpx.Client(base_url=f"http://127.0.0.1:{station.port}", headers=headers, trust_env=False, timeout=30)


def connect(station, sending=""):
    opened = socket.create_connection(("127.0.0.1", station.port), timeout=30)
    opened.sendall(sending.encode())
    return opened


def until_closed(opened):
    with opened, opened.makefile("rb") as stream:
        try:
            return stream.read()
        except ConnectionResetError:
            return b""


def test_every_route_names_its_roles_and_answers_403_to_the_others_and_400_to_an_unknown_query_key(station):
    routes = [route for route in create_app(station, None).routes if isinstance(route, APIRoute)]
    assert [route.path for route in routes if ROLES_KEY not in (route.openapi_extra or {})] == []
    names = {f"{method} {route.path}" for route in routes for method in route.methods}
    allowed = {"admin": names, "operator": names - MONITOR - ADMIN_ONLY, "door": DOOR, "monitor": MONITOR | STATIONS}
    for role in ROLES:
        with caller(station, station.secrets[role]) as client:
            for name in sorted(names):
                method, path = re.sub("{.*?}", "x", name).split()
                answer = client.request(method, path, params={"nonsense": 1})  # so that the route itself never runs
                assert answer.status_code == (400 if name in allowed[role] | EVERYONE else 403), (role, name)


def test_a_token_is_printed_once_stored_hashed_and_revoked_with_its_open_stream(station, cli):
    data = ("--data", station.data)
    secret = cli("token", "add", "North door", "--role", "door", *data).out.strip()
    assert "already" in cli("token", "add", "north DOOR", "--role", "admin", *data).err
    listed = cli("token", "list", "--json", *data).out
    assert ("North door", "door") in [(each["name"], each["role"]) for each in json.loads(listed)]
    assert secret not in listed + (station.data / "tokens.json").read_text()
    with caller(station, secret) as client, client.stream("GET", "/api/events") as stream:
        lines = (line for line in stream.iter_lines() if line.startswith(("data:", ":")))
        next(lines)
        station.events.publish("enroll", "enrolled", name="Not for a door")
        station.events.publish("identify", "no match")
        assert '"identify"' in next(line for line in lines if line.startswith("data:"))
        assert cli("token", "revoke", "North door", *data).status == 0
        station.events.publish("identify", "match", name="Too late")
        with pytest.raises(httpx.TransportError):
            next(lines)
        assert "revoked" in (refusal := client.get("/api/screen")).text and refusal.status_code == 401
    assert "no token named" in cli("token", "revoke", "North door", *data).err


def test_revoking_the_link_gives_it_a_new_token_and_a_damaged_file_lets_nobody_else_in(station):
    old = station.tokens.link_secret()
    station.tokens.revoke("link")
    assert not station.tokens.find(old) and station.tokens.find(station.tokens.link_secret()).role == "admin"
    whole = (file := station.data / "tokens.json").read_bytes()
    file.write_bytes(whole[:-9])
    assert not station.tokens.find(station.secrets["door"]) and station.tokens.find(station.tokens.link_secret())
    file.write_bytes(whole)
    assert station.tokens.find(station.secrets["door"])


def test_tokens_stored_in_format_1_still_open_a_station():
    token = Tokens(Path(__file__).parents[1] / "stored/tokens-1").find("a sample, and no secret")
    assert (token.name, token.role) == ("Front door", "door")


def test_idle_and_dripping_callers_make_room_for_one_with_a_token_and_barely_reach_the_log(station, caplog):
    listening = (
        f"GET /api/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {station.secrets['door']}\r\n\r\n"
    )
    starts = (
        "",
        "GET / HTTP/1.1\r\nHo",
        "POST /api/verify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
        "?\n\n",
    )
    with ExitStack() as held, caller(station, station.secrets["operator"]) as client:
        stream = held.enter_context(held.enter_context(connect(station, listening)).makefile("rb"))
        assert b"200" in stream.readline()
        flood = [held.enter_context(connect(station, starts[k % 4])) for k in range(connections.MAX_CONNECTIONS + 120)]
        assert client.get("/api/people").status_code == 200
        flood[0].settimeout(connections.HEADERS_S / 2)
        assert until_closed(flood[0]) == b""
        station.events.publish("identify", "no match")
        assert any(line.startswith(b"data:") for line in stream)
    assert len(caplog.records) <= 1


def test_of_callers_that_have_had_to_queue_only_those_that_asked_properly_are_served(monkeypatch):
    monkeypatch.setattr(connections, "QUEUED_S", 0.05)
    post = "POST / HTTP/1.1\r\nContent-Length: 9\r\n"
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as held:
        listener.setblocking(False)
        for sent in ("", "GET / HTTP/1.1\r\nHo", f"{post}\r\n", f"{post}Authorization: Bearer x\r\n\r\n"):
            last = held.enter_context(socket.create_connection(listener.getsockname()))
            last.sendall(sent.encode())
        time.sleep(0.1)
        accepted, address = asyncio.run(asyncio.wait_for(connections._next_caller(listener, tls=False), 30))
        accepted.close()
        assert address == last.getsockname()


def test_slow_headers_and_stalled_uploads_are_cut_off_but_a_slow_answer_is_not(station, monkeypatch):
    monkeypatch.setattr(connections, "HEADERS_S", 1.0)
    monkeypatch.setattr(guard, "BODY_S", 1.0)
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {station.secrets['operator']}\r\n"
    with connect(station, f"GET /api/events {head}\r\n") as listener:
        slow = [
            connect(station, "GET /"),
            connect(station, f"POST /api/compare {head}Content-Length: 999999\r\n\r\n{{"),
        ]

        def still_open(opened):
            try:
                return opened.send(b"x")
            except OSError:
                return False

        eventually(lambda: time.sleep(0.05) or not any([still_open(each) for each in slow]), timeout_s=9)
        assert [until_closed(each) for each in slow] == [b"", b""]
        station.events.publish("identify", "no match")
        with listener.makefile("rb") as stream:
            assert any(line.startswith(b"data:") for line in stream)
