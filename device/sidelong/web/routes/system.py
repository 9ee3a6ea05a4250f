"""Health, metrics, and what the station is made of."""

from typing import Any

from fastapi import FastAPI, Response

from sidelong.station.doctor import Finding, examine_running
from sidelong.station.metrics import exposition
from sidelong.station.station import Station
from sidelong.web.guard import MOST_UPLOAD_BYTES


def add_routes(app: FastAPI, station: Station) -> None:
    @app.get("/healthz")
    async def alive() -> dict[str, bool]:
        return {"ok": True}

    @app.get("/api/health")
    def health(response: Response) -> dict[str, Any]:
        """503 unless every camera gives fresh frames."""
        cameras = {name: lookout.sight is not None for name, lookout in station.lookouts.items()}
        response.status_code = 200 if all(cameras.values()) else 503
        return {"ok": all(cameras.values()), "cameras": cameras}

    @app.get("/api/doctor")
    def doctor() -> list[Finding]:
        return examine_running(station)

    @app.get("/api/system")
    def system() -> dict[str, Any]:
        return station.about() | {"most_upload_bytes": MOST_UPLOAD_BYTES}

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(exposition(station), media_type="text/plain; version=0.0.4")
