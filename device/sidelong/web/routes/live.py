"""What the cameras see, attempts, and the event stream."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import FastAPI, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from sidelong.station.pictures import LIVE_WIDTH, Kind, data_url, picture_of
from sidelong.station.plans import Enrolment, Verdict
from sidelong.station.station import Sitting, Station
from sidelong.validation import Strict

Camera = Literal["moving", "frontal"] | None
LIVE_PERIOD_S = 0.125
EVENT_POLL_S, KEEP_ALIVE_S = 0.03, 5.0


class Person(Strict):
    name: str


class PersonsEye(Person):
    eye: Literal["left", "right"] | None = None


def jpeg_response(jpeg: bytes | None) -> Response:
    return Response(jpeg, media_type="image/jpeg") if jpeg else Response(status_code=204)


def _snapshot(station: Station, kind: Kind) -> bytes:
    pictures = {str(name): picture_of(each.sight, kind, LIVE_WIDTH) for name, each in station.lookouts.items()}
    pictures["strip"] = picture_of(station.lookout(None).sight, "strip")
    return to_json(station.state() | {"pictures": {name: data_url(p) for name, p in pictures.items()}})


async def _event_lines(station: Station) -> AsyncIterator[str]:
    with station.events.listen() as inbox:
        due = 0.0
        while not station.stopping.is_set():
            if time.monotonic() > due:
                due = time.monotonic() + KEEP_ALIVE_S
                yield ": listening\n\n"
            while inbox:
                event = inbox.popleft()
                yield f"id: {event['id']}\ndata: {json.dumps(event)}\n\n"
            await asyncio.sleep(EVENT_POLL_S)


def add_routes(app: FastAPI, station: Station) -> None:
    snapshots: dict[bool, tuple[float, bytes]] = {}

    @app.get("/api/live")
    async def live(overlay: bool = True) -> Response:
        """The state with small pictures. All viewers share one, made at most eight times a second."""
        if (now := time.monotonic()) - snapshots.get(overlay, (0.0, b""))[0] > LIVE_PERIOD_S:
            snapshots[overlay] = now, _snapshot(station, "overlay" if overlay else "plain")
        return Response(snapshots[overlay][1], media_type="application/json")

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        return station.state()

    @app.get("/api/frame.jpg")
    def frame(overlay: bool = True, camera: Camera = None) -> Response:
        return jpeg_response(picture_of(station.lookout(camera).sight, "overlay" if overlay else "plain"))

    @app.get("/api/strip.jpg")
    def strip(camera: Camera = None) -> Response:
        return jpeg_response(picture_of(station.lookout(camera).sight, "strip"))

    @app.get("/api/events")
    async def events() -> Response:
        """Server-sent events, from now on."""
        return StreamingResponse(_event_lines(station), media_type="text/event-stream")

    @app.post("/api/enroll")
    def enroll(who: PersonsEye) -> Enrolment:
        return station.attempts.enrol(who.name, who.eye or "")

    @app.post("/api/verify")
    def verify(who: Person) -> Verdict:
        return station.attempts.recognise(who.name)

    @app.post("/api/identify")
    def identify() -> Verdict:
        return station.attempts.recognise(None)

    @app.post("/api/stop", status_code=204)
    async def stop() -> None:
        """Ends the attempt, session or homing that is under way, and stops the arm."""
        station.turn.halt.set()

    @app.put("/api/virtual", status_code=204)
    def seat(sitting: Sitting) -> None:
        station.seat(sitting)
