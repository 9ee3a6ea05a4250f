"""Evaluations of recorded sessions, and comparisons of two files."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from pydantic import Base64Bytes, Field

from sidelong.station.comparing import compare_files
from sidelong.station.evaluator import Evaluation
from sidelong.station.station import Station
from sidelong.validation import Strict
from sidelong.web.guard import MOST_UPLOAD_BYTES


class Choice(Strict):
    sessions: list[str] | None = Field(None, description="All of them if left out")


class Upload(Strict):
    name: str = Field(max_length=255)
    content: Base64Bytes = Field(max_length=MOST_UPLOAD_BYTES)


class TwoImages(Strict):
    first: Upload
    second: Upload


def add_routes(app: FastAPI, station: Station) -> None:
    reports = station.people.reports

    @app.post("/api/reports")
    def evaluate(choice: Choice) -> Evaluation:
        """Starts an evaluation. The state's `evaluation` shows how far it is."""
        return station.evaluator.start(station.people.captures.ids() if choice.sessions is None else choice.sessions)

    @app.post("/api/reports/cancel", status_code=204)
    def cancel() -> None:
        station.evaluator.stop()

    @app.get("/api/reports")
    def finished() -> list[str]:
        return reports.finished()

    @app.get("/api/reports/{report_id}")
    def report(report_id: str) -> dict[str, Any]:
        return reports.read(report_id)

    @app.get("/api/reports/{report_id}/report.html")
    def page(report_id: str) -> Response:
        return FileResponse(reports.folder(report_id) / "report.html", filename=f"report-{report_id}.html")

    @app.post("/api/compare")
    def compare(images: TwoImages) -> dict[str, Any]:
        files = [(upload.name, upload.content) for upload in (images.first, images.second)]
        return compare_files(station.pipeline, station.config.attempt.fmr, files)
