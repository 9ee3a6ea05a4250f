"""Health, metrics, and what the station is made of."""

from typing import Any

from fastapi import FastAPI, Response

from sidelong.station.doctor import Finding
from sidelong.station.system import System
from sidelong.web.access import ADMIN, EVERY_ROLE, OPERATOR, roles
from sidelong.web.guard import MAX_UPLOAD_BYTES


def add_routes(app: FastAPI, system: System) -> None:
    @app.get("/healthz", openapi_extra=EVERY_ROLE)
    async def alive() -> dict[str, bool]:
        return {"ok": True}

    @app.get("/api/health", openapi_extra=roles("monitor"))
    def health(response: Response) -> dict[str, Any]:
        """503 unless the cameras, the gallery and the outputs all work."""
        found = system.health()
        response.status_code = 200 if found["ok"] else 503
        return found

    @app.get("/api/doctor", openapi_extra=ADMIN)
    def doctor() -> list[Finding]:
        return system.findings()

    @app.get("/api/system", openapi_extra=OPERATOR)
    def about() -> dict[str, Any]:
        return system.about() | {"most_upload_bytes": MAX_UPLOAD_BYTES}

    @app.get("/metrics", openapi_extra=roles("monitor"))
    def metrics() -> Response:
        return Response(system.metrics(), media_type="text/plain; version=0.0.4")
