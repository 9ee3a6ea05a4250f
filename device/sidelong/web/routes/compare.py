"""Comparisons of two files."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from pydantic import Base64Bytes, Field

from sidelong.validation import Strict
from sidelong.web.access import OPERATOR
from sidelong.web.guard import MAX_UPLOAD_BYTES


class Upload(Strict):
    name: str = Field(max_length=255)
    content: Base64Bytes = Field(max_length=MAX_UPLOAD_BYTES)


class TwoImages(Strict):
    first: Upload
    second: Upload


def add_routes(app: FastAPI, compare_files: Callable[[list[tuple[str, bytes]]], dict[str, Any]]) -> None:
    @app.post("/api/compare", openapi_extra=OPERATOR)
    def compare(images: TwoImages) -> dict[str, Any]:
        files = [(upload.name, upload.content) for upload in (images.first, images.second)]
        return compare_files(files)
