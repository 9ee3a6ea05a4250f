"""The report as one HTML file that needs nothing beside it."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import cv2

from sidelong.evaluation import plots
from sidelong.evaluation.pairs import Pairs
from sidelong.recognition.framing import cut, window
from sidelong.recognition.overlay import overlay
from sidelong.recognition.pipeline import Pipeline
from sidelong.store.images import read_image

THUMBNAIL = 220
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 82rem; margin: 1.5rem auto; padding: 0 1rem; color: #1b2029 }
table { border-collapse: collapse; margin: .6rem 0 } th, td { padding: .2rem .9rem .2rem 0; text-align: left }
tr { border-bottom: 1px solid #d8dde5 } img { max-width: 100% }
figure { display: inline-block; margin: 0 1rem 1rem 0; max-width: 440px; vertical-align: top; overflow-wrap: anywhere }
"""


def percent(rate: float | None) -> str:
    return "not measurable" if rate is None else f"{100 * rate:.3g}%"


def _with_interval(value: float | None, interval: list[float] | None, scale: float, unit: str) -> str:
    if value is None:
        return "not measurable"
    return f"{scale * value:.2f}{unit}" + (
        f" ({scale * interval[0]:.2f} to {scale * interval[1]:.2f})" if interval else ""
    )


def _eer(figures: dict[str, Any]) -> str:
    return _with_interval(figures["eer"], figures["eer_interval"], 100, "%")


def _yaw_error(figures: dict[str, Any]) -> str:
    return _with_interval(figures["yaw_error_deg"], figures["yaw_error_interval"], 1, "°")


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _image(content: bytes, kind: str, alt: str) -> str:
    return f'<img alt="{escape(alt)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def _pair(pair: dict[str, Any], pipeline: Pipeline) -> str:
    pictures = []
    for path in pair["paths"]:
        image = read_image(Path(path))
        reading = pipeline.read(image)
        assert reading.geometry  # the pair has a distance
        iris = reading.geometry.iris
        crop = cut(overlay(image, reading), window(iris.centre, THUMBNAIL / (2.8 * iris.major), THUMBNAIL), THUMBNAIL)
        pictures.append(_image(cv2.imencode(".jpg", crop)[1].tobytes(), "jpeg", path))
    caption = f"{pair['distance']:.3f}: {' and '.join(Path(path).name for path in pair['paths'])}"
    return f"<figure>{''.join(pictures)}<figcaption>{escape(caption)}</figcaption></figure>"


def _angle_sections(angles: dict[str, Any]) -> list[str]:
    header = ("Genuine pairs", "EER", "FNMR at the threshold")

    def cells(figures: dict[str, Any]) -> tuple[object, ...]:
        return figures["genuine_pairs"], _eer(figures), percent(figures["fnmr_at_threshold"])

    return [
        "<h2>By angle</h2><p>Each row takes every pair with at least one image at that angle. "
        f"Yaw error is measured against the manifest's angle; its mean is {_yaw_error(angles)}.</p>",
        _table(
            ("Angle", *header, "Yaw error"),
            ((f"{f['angle']:g}°", *cells(f), _yaw_error(f)) for f in angles["per_angle"]),
        ),
        _image(plots.heat_map(angles["table"]), "png", "EER for each enrolment angle and probe angle"),
        "<h2>By angle between the two views</h2>",
        _table(("Difference", *header), ((f"{f['difference']:g}°", *cells(f)) for f in angles["by_difference"])),
    ]


def report_page(report: dict[str, Any], pairs: Pairs, pipeline: Pipeline) -> str:
    headline = {
        "Images": f"{report['images']:,} of {report['eyes']:,} eyes, {len(report['refused']):,} refused",
        "Pairs": f"{report['genuine_pairs']:,} genuine, {report['impostor_pairs']:,} impostor",
        "Pipeline": f"{report['pipeline']} ({report['encoder']})",
        "EER": _eer(report),
        "d'": "not measurable" if report["d_prime"] is None else f"{report['d_prime']:.2f}",
        "Default threshold": f"{report['threshold']:.4f}",
        "FNMR at that threshold": percent(report["fnmr_at_threshold"]),
        "False matches at that threshold": report["false_matches"],
        **({} if report["mask_f1"] is None else {"Mask F1, against the references": f"{report['mask_f1']:.3f}"}),
    }
    at_rates = (
        (rate, percent(fnmr), f"{report['fmr_at_setting'][rate]:.1e}") for rate, fnmr in report["fnmr_at_fmr"].items()
    )
    refused = ((r["path"], r["reason"], r["measure"], f"{r['value']:.3g}", r["limit"]) for r in report["refused"])
    sections = [
        "<h1>Sidelong evaluation</h1><p>A refused image counts as a rejection in every rate. Brackets give 95% "
        "intervals from resampling subjects. This page shows eyes: keep it as private as the images.</p>",
        _table(("Figure", "Value"), headline.items()),
        _table(("FMR", "FNMR at that measured FMR", "Measured FMR at that setting"), at_rates),
        _image(plots.det_plot(pairs), "png", "DET curve") if report["impostor_pairs"] else "",
        _image(plots.histogram(pairs, report["threshold"]), "png", "Histograms of distance"),
        *(_angle_sections(report["angles"]) if report["angles"] else ()),
        "<h2>Refusals</h2>",
        _table(("Reason", "Images"), report["refusals"].items()) if report["refused"] else "<p>None.</p>",
        _table(("Image", "Reason", "Measure", "Value", "Limit"), refused) if report["refused"] else "",
        "<h2>Same eye, furthest apart</h2>",
        *(_pair(pair, pipeline) for pair in report["worst_genuine"]),
        "<h2>Different eyes, closest</h2>",
        *(_pair(pair, pipeline) for pair in report["worst_impostor"]),
    ]
    head = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Sidelong evaluation</title><style>{STYLE}</style>'
    )
    return "\n".join([head, *sections, "</html>"])
