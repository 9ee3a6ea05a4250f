import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from daemon import running
from sidelong.station.config import RigConfig, read_config
from sidelong.station.station import Station, Unavailable
from sidelong.store.gallery import Gallery


def signed_in(link):
    client = httpx.Client(base_url=link.partition("/?")[0], follow_redirects=True, timeout=60, trust_env=False)
    assert "<title>Sidelong" in client.get(link.strip()).text
    return client


@pytest.fixture(scope="module")
def link():
    with running("demo") as process:
        yield process.stdout.readline().strip()


def test_enrol_verify_and_a_rejected_stranger_through_the_running_daemon(link):
    client, who = signed_in(link), {"name": "Zoë <b>/../x"}
    assert client.post("/api/verify", json=who).status_code == 400
    assert client.post("/api/enroll", json=who | {"eye": "left"}).json()["enrolled"]
    assert [(p["name"], p["eye"]) for p in client.get("/api/people").json()] == [(who["name"], "left")]

    client.put("/api/virtual", json={"subject": 1, "angle_deg": 50})
    owner = client.post("/api/verify", json=who).json()
    assert owner["match"] and owner["name"] == who["name"] and owner["distance"] < owner["threshold"]
    assert client.get("/api/state").json()["reading"]["gaze"]["yaw_deg"] == pytest.approx(50, abs=6)
    assert all(client.get(f"/api/{name}.jpg").content.startswith(b"\xff\xd8") for name in ("frame", "strip"))
    assert client.post("/api/identify").json()["name"] == who["name"]

    # The owner's last frame is still being read as the stranger sits down, and must not count.
    client.put("/api/virtual", json={"subject": 2})
    stranger = client.post("/api/verify", json=who).json()
    assert not stranger["match"] and stranger["name"] is None and stranger["distance"] > stranger["threshold"]

    assert client.delete("/api/people", params=who).status_code == 204
    assert client.get("/api/people").json() == []


def test_no_route_opens_without_the_token_or_to_another_host_or_origin(link):
    client = signed_in(link)
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/healthz"]
    assert len(routes) >= 9
    with httpx.Client(base_url=client.base_url, trust_env=False) as visitor:
        for method, path in [*routes, ("get", "/"), ("get", "/live.js"), ("get", "/openapi.json")]:
            assert visitor.request(method, path, params={"token": "é"}).status_code == 401
            assert visitor.request(method, path, headers={"Authorization": "Bearer wrong"}).status_code == 401
            for foreign in ({"Origin": "http://example.invalid"}, {"Origin": "null"}, {"Host": "example.invalid"}):
                assert client.request(method, path, headers=foreign).status_code == 403
        assert visitor.get("/healthz").status_code == 200
        assert visitor.get("/api/people", headers={"Authorization": f"Bearer {link.split('=')[1]}"}).status_code == 200
        assert "HttpOnly" in visitor.get(link).headers["set-cookie"]
    assert client.post("/api/verify", json={"name": "x" * 20_000}).status_code == 413
    assert client.put("/api/virtual", json={"angle_deg": 500}).status_code == 422


def test_a_port_in_use_is_named(link, cli):
    port = httpx.URL(link).port
    result = cli("demo", "--port", port)
    assert result.status == 2 and str(port) in result.err


def test_the_demo_leaves_nothing_behind(tmp_path):
    with running("demo", env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        signed_in(process.stdout.readline())
        assert list(tmp_path.glob("sidelong-demo-*/gallery.sqlite3"))
    assert not list(tmp_path.glob("sidelong*"))


def test_serve_replays_a_folder_shares_its_gallery_and_keeps_its_token_out_of_the_log(cli, files, tmp_path):
    (tmp_path / "frames").mkdir()
    shutil.copy(files.ann50, tmp_path / "frames")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    example = (Path(__file__).parents[1] / "firmware_config/replay.toml").read_text()
    (tmp_path / "rig.toml").write_text(f'port = {port}\ndata = "data"\n{example}')
    with running("serve", "--config", tmp_path / "rig.toml") as process:
        log = process.stderr.readline()
        link = cli("link", "--config", tmp_path / "rig.toml").out
        client = signed_in(link)
        for name, image in (("Ann", files.ann), ("Bob", files.bob)):
            cli("enroll", name, image, "--data", tmp_path / "data")
        assert [client.post("/api/verify", json={"name": n}).json()["match"] for n in ("Ann", "Bob")] == [True, False]
        process.terminate()
        log += "".join(process.communicate())
    assert str(port) in log and link.strip().split("=")[1] not in log
    assert {p.name: p.stat().st_mode & 0o777 for p in (tmp_path / "data").iterdir()} == {
        "token": 0o600,
        "gallery.sqlite3": 0o600,
    }


def test_the_virtual_rig_example_shows_the_defaults():
    example = read_config(Path(__file__).parents[1] / "firmware_config/virtual.toml")
    assert example == RigConfig(camera={"driver": "virtual"})


@pytest.fixture
def replaying(pipeline, tmp_path):
    def station(image, seconds):
        shutil.copy(image, tmp_path / "frame.png")
        rig = RigConfig(camera={"driver": "replay", "folder": tmp_path}, attempt={"seconds": seconds, "frames": 1})
        return Station(rig, pipeline, Gallery(tmp_path / "data"))

    return station


def test_with_nobody_there_an_attempt_times_out_and_holds_off_a_second(replaying, files):
    with replaying(files.blank, seconds=3) as station, ThreadPoolExecutor() as pool:
        first = pool.submit(station.enrol, "Ann", "")
        while not (station.state()["busy"] or first.done()):
            time.sleep(0.005)
        with pytest.raises(Unavailable, match="Another attempt"):
            station.enrol("Bob", "")
        assert not first.result().enrolled and first.result().refusal.reason == "no_eye"
        assert station.people() == []


def test_a_camera_fault_accepts_nobody_and_passes(replaying, files, tmp_path, template):
    template(1)  # compiles the kernels outside the attempt's time
    with replaying(files.ann, seconds=3) as station:
        assert station.enrol("Ann", "").enrolled
        (tmp_path / "frame.png").unlink()
        with pytest.raises(Unavailable, match=r"frame\.png"):
            station.recognise("Ann")
        assert station.frame_jpeg(drawn_on=True) is None
        shutil.copy(files.ann2, tmp_path / "frame.png")
        assert station.recognise("Ann").match
