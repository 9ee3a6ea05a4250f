"""What the running station costs, and whether it stays the same.

python benchmarks/station_load.py OUT [viewers] [people] [endurance] [flood] [tls_flood]
"""

import asyncio
import json
import resource
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

import httpx
from large_gallery import large_gallery
from measures import memory_mb, row
from speed import SIDELONG, write_frames

import sidelong
from sidelong.recognition.decision.attempt import Reference

PORT, FRAMES = 8759, 100_000
FLOOD, FLOOD_S = 5000, 30
TWO_CAMERAS = '[camera]\ndriver = "virtual"\nangle_deg = 20\n[frontal]\ndriver = "virtual"\n'
TLS = '[tls]\ncertificate = "cert.pem"\nkey = "key.pem"\nnames = ["127.0.0.1"]\n'
MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=station "
    "-addext subjectAltName=IP:127.0.0.1"
)
HTTP_STARTS = (
    b"",
    b"GET / HTTP/1.1\r\nX: ",
    b"POST /api/verify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n",
)
TLS_STARTS = (b"", *[b"\x16\x03\x01\x02\x00"] * 2)  # the header of a handshake record of 512 bytes


@contextmanager
def station(out: Path, cameras: list[str], data: str, living: bool = False) -> Iterator[tuple[httpx.Client, int]]:
    """Frames are offered faster than they can be read: full-size stills, or the virtual rig's `living` eye."""
    driver = '"virtual"\nangle_deg = 20' if living else f'"replay"\nfolder = "{write_frames(out, 0).absolute()}"'
    tables = "".join(f"[{name}]\ndriver = {driver}\nfps = 150\n" for name in cameras)
    (rig := out / "rig.toml").write_text(f'port = {PORT}\ndata = "{data}"\n{tables}')
    with subprocess.Popen([*SIDELONG, "serve", "--config", rig], stderr=subprocess.PIPE) as process:
        assert b"Listening" in process.stderr.readline()
        headers = {"Authorization": f"Bearer {link_token(out / data)}"}
        try:
            yield (
                httpx.Client(base_url=f"http://127.0.0.1:{PORT}", headers=headers, trust_env=False, timeout=60),
                process.pid,
            )
        finally:
            process.terminate()


def link_token(data: Path) -> str:
    return subprocess.check_output([*SIDELONG, "link", "--data", data], text=True).strip().rpartition("=")[2]


def frames(client: httpx.Client) -> int:
    return sum(camera["frames"] for camera in client.get("/api/state").json()["cameras"].values())


async def watch(token: str, viewers: int, seconds: float) -> int:
    """Asks as the dashboard does, but lightly, so that the viewers' own work does not count. Returns pictures seen."""
    asking = f"GET /api/live HTTP/1.1\r\nHost: localhost\r\nAuthorization: {token}\r\n\r\n".encode()

    async def viewer() -> int:
        (reader, writer), seen, end = await asyncio.open_connection("127.0.0.1", PORT), 0, time.monotonic() + seconds
        while time.monotonic() < end:
            writer.write(asking)
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            seen += b"image/jpeg" in await reader.readexactly(int(head.split("content-length: ")[1].split()[0]))
            await asyncio.sleep(0.125)
        writer.close()
        return seen

    with socket.create_connection(("127.0.0.1", PORT)) as stalled:
        stalled.sendall(asking * 200 * bool(viewers))  # and never reads an answer
        return sum(await asyncio.gather(asyncio.sleep(seconds, 0), *(viewer() for _ in range(viewers - 1))))


def viewers(out: Path) -> None:
    for cameras in (["camera"], ["camera", "frontal"]):
        with station(out, cameras, "empty") as (client, pid):
            rates = {0: [], 10: []}
            for count in [0, 10] * 5:
                before, start = frames(client), time.perf_counter()
                seen = asyncio.run(watch(client.headers["authorization"], count, 6))
                rates[count].append((frames(client) - before) / (time.perf_counter() - start))
            alone, watched = median(rates[0]), median(rates[10])
            cost = f"{1 - watched / alone:.1%} less, each of nine shown {seen / 9 / 6:.1f} a second"
            row(
                f"cameras: {len(cameras)}",
                f"{alone:.0f} frames a second",
                f"{watched:.0f} with ten viewers",
                cost,
                f"{memory_mb(pid):.0f} MB",
            )


def people(out: Path) -> None:
    template = sidelong.read(next(write_frames(out, yaw_deg=0).iterdir())).template
    large_gallery(out / "large_gallery-100000", 100_000, [Reference("Ann", "", template)], [template])
    with station(out, ["camera"], "large_gallery-100000") as (client, _):
        for path in (
            "people?limit=11",
            "people?limit=11&search=099999",
            "people?limit=11&search=nobody",
            "people/count",
            "trail",
        ):
            row(path, f"{1000 * median(client.get(f'/api/{path}').elapsed.total_seconds() for _ in range(5)):.0f} ms")


def endurance(out: Path) -> None:
    """With an attempt, a viewer and a listener coming and going all the while."""
    with station(out, ["camera", "frontal"], "enduring", living=True) as (client, pid):
        client.post("/api/enroll", json={"name": "Ann"}).raise_for_status()
        for mark in range(FRAMES // 10, FRAMES + 1, FRAMES // 10):
            while frames(client) < mark:
                with client.stream("GET", "/api/events") as events:
                    assert client.post("/api/identify").json()["match"]
                    assert json.loads(next(line for line in events.iter_lines() if line.startswith("data:"))[5:])[
                        "match"
                    ]
                client.get("/api/live").raise_for_status()
                time.sleep(0.2)
            row(
                f"{mark:,} frames",
                f"{memory_mb(pid):.0f} MB",
                f"{len(list(Path(f'/proc/{pid}/fd').iterdir()))} open files",
            )


def _hold_connections(starts: tuple[bytes, ...], stop: threading.Event, opened: list[int]) -> None:
    """A third stay idle; the others drip bytes after their start. Each that is closed is opened again."""
    held: dict[int, socket.socket] = {}
    while not stop.is_set():
        for number in range(FLOOD):
            with suppress(BlockingIOError):
                try:
                    if number % 3:
                        held[number].send(b"x")
                    if held[number].recv(9999):
                        continue
                except (KeyError, ConnectionError):
                    pass
                held.get(number, ExitStack()).close()
                held[number] = socket.create_connection(("127.0.0.1", PORT))
                held[number].sendall(starts[number % 3])
                held[number].setblocking(False)
                opened[0] += 1
        stop.wait(0.5)
    for each in held.values():
        each.close()


def flood(out: Path, tls: bool = False) -> None:
    """Against a station of the usual 1,024 open files, each attempt on a new connection."""
    (rig := out / "rig.toml").write_text(f'port = {PORT}\ndata = "flooded"\n{TWO_CAMERAS}{TLS * tls}')
    address, trusted = f"{'https' if tls else 'http'}://127.0.0.1:{PORT}", ssl.create_default_context()
    if tls:
        subprocess.run(MAKE_CERTIFICATE.split(), cwd=out, check=True, capture_output=True)
        trusted.load_verify_locations(out / "cert.pem")
    max_files, log = resource.getrlimit(resource.RLIMIT_NOFILE)[1], out / "flood.log"
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, max_files))
    with log.open("wb") as file, subprocess.Popen([*SIDELONG, "serve", "--config", rig], stderr=file) as process:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
        stop, opened = threading.Event(), [0]
        try:
            while "Back end" not in log.read_text():
                assert process.poll() is None
                time.sleep(0.1)
            headers = {"Authorization": f"Bearer {link_token(out / 'flooded')}", "Connection": "close"}
            client = httpx.Client(base_url=address, verify=trusted, headers=headers, trust_env=False, timeout=60)
            client.post("/api/enroll", json={"name": "Ann"}).raise_for_status()
            quiet, before = [client.post("/api/identify") for _ in range(5)], log.stat().st_size
            (
                flooder := threading.Thread(
                    target=_hold_connections, args=(TLS_STARTS if tls else HTTP_STARTS, stop, opened)
                )
            ).start()
            while opened[0] < FLOOD and flooder.is_alive():
                time.sleep(0.1)
            end, flooded = time.monotonic() + FLOOD_S, []
            while time.monotonic() < end:
                flooded.append(client.post("/api/identify"))
            stop.set()
            flooder.join()
        finally:
            stop.set()
            process.terminate()
    for name, answers in (("quiet", quiet), (f"{opened[0]:,} connections made", flooded)):
        times = [answer.elapsed.total_seconds() for answer in answers]
        matched = sum(answer.json().get("match", False) for answer in answers)
        row(
            name, f"{matched} of {len(answers)} matched", f"median {median(times):.1f} s", f"longest {max(times):.1f} s"
        )
    row("log", f"{log.stat().st_size - before} bytes")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (viewers, people, endurance, flood)}
    parts["tls_flood"] = partial(flood, tls=True)
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
