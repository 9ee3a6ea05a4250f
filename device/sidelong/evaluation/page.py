"""The report as one HTML file that needs nothing beside it."""

import base64
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import cv2

from sidelong.arrays import Array
from sidelong.evaluation import plots
from sidelong.evaluation.pairs import Pairs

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


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def html_image(content: bytes, kind: str, alt: str) -> str:
    return f'<img alt="{escape(alt)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def _pair(pair: dict[str, Any], thumbnail: Callable[[str], Array]) -> str:
    pictures = [html_image(cv2.imencode(".jpg", thumbnail(path))[1].tobytes(), "jpeg", path) for path in pair["paths"]]
    caption = f"{pair['distance']:.3f}: {' and '.join(Path(path).name for path in pair['paths'])}"
    return f"<figure>{''.join(pictures)}<figcaption>{escape(caption)}</figcaption></figure>"


def _angle_sections(angles: dict[str, Any]) -> list[str]:
    header = ("Genuine pairs", "EER", "FNMR at the threshold")

    def cells(figures: dict[str, Any]) -> tuple[object, ...]:
        return figures["genuine_pairs"], _eer(figures), percent(figures["fnmr_at_threshold"])

    return [
        "<h2>By angle</h2><p>Each row takes every pair with at least one image at that angle. "
        f"Yaw error is measured against the manifest's angle; its mean is {_yaw_error(angles)}.</p>",
        html_table(
            ("Angle", *header, "Yaw error"),
            ((f"{f['angle']:g}°", *cells(f), _yaw_error(f)) for f in angles["per_angle"]),
        ),
        html_image(plots.heat_map(angles["table"]), "png", "EER for each enrolment angle and probe angle"),
        "<h2>By angle between the two views</h2>",
        html_table(("Difference", *header), ((f"{f['difference']:g}°", *cells(f)) for f in angles["by_difference"])),
    ]


def _comparison(compared: dict[str, Any]) -> list[str]:
    lines = ((name, f"{f['genuine_pairs']:,}", f"{f['impostor_pairs']:,}", _eer(f)) for name, f in compared.items())
    curves = {"same_angle": "Both images at this angle", "up_to_difference": "Greatest difference of angle"}
    return [
        "<h2>Beside other tools</h2>",
        html_table(("System", "Genuine pairs", "Impostor pairs", "EER"), lines),
        *(
            html_image(plots.lines("EER, %", across, {name: f[key] for name, f in compared.items()}), "png", across)
            for key, across in curves.items()
            if any(f[key] for f in compared.values())
        ),
    ]


def report_page(
    report: dict[str, Any], pairs: Pairs, thumbnail: Callable[[str], Array], others: dict[str, Pairs]
) -> str:
    """`thumbnail` shows the image at a path as the pipeline saw it. `others` are other tools' pairs, by name."""
    headline = {
        "Images": f"{report['images']:,} of {report['eyes']:,} eyes, {len(report['refused']):,} refused",
        "Pairs": f"{report['genuine_pairs']:,} genuine, {report['impostor_pairs']:,} impostor",
        "Pipeline": f"{report['pipeline']} ({report['encoder']})",
        "EER": _eer(report),
        "d'": "not measurable" if report["d_prime"] is None else f"{report['d_prime']:.2f}",
        "Default threshold" if report["calibrated"] else "Threshold at the EER": f"{report['threshold']:.4f}",
        "FNMR at that threshold": percent(report["fnmr_at_threshold"]),
        "False matches at that threshold": report["false_matches"],
        **({} if report["mask_f1"] is None else {"Mask F1, against the references": f"{report['mask_f1']:.3f}"}),
    }
    at_settings = {rate: f"{fmr:.1e}" for rate, fmr in report["fmr_at_setting"].items()}
    at_rates = ((rate, percent(fnmr), at_settings.get(rate, "-")) for rate, fnmr in report["fnmr_at_fmr"].items())
    curves = {report["pipeline"]: pairs} | others
    refused = ((r["path"], r["reason"], r["measure"], f"{r['value']:.3g}", r["limit"]) for r in report["refused"])
    sections = [
        "<h1>Sidelong evaluation</h1><p>A refused image counts as a rejection in every rate. Brackets give 95% "
        "intervals from resampling subjects. This page shows eyes: keep it as private as the images.</p>",
        *(f"<p><strong>{escape(note)}</strong></p>" for note in report["notes"]),
        html_table(("Figure", "Value"), headline.items()),
        html_table(("FMR", "FNMR at that measured FMR", "Measured FMR at that setting"), at_rates),
        html_image(plots.det_plot(curves), "png", "DET curve") if report["impostor_pairs"] else "",
        html_image(plots.histogram(report["histogram"], report["threshold"]), "png", "Histograms of distance"),
        *(_comparison(report["compared"]) if others else ()),
        *(_angle_sections(report["angles"]) if report["angles"] else ()),
        "<h2>Refusals</h2>",
        html_table(("Reason", "Images"), report["refusals"].items()) if report["refused"] else "<p>None.</p>",
        html_table(("Image", "Reason", "Measure", "Value", "Limit"), refused) if report["refused"] else "",
        "<h2>Same eye, furthest apart</h2>",
        *(_pair(pair, thumbnail) for pair in report["worst_genuine"]),
        "<h2>Different eyes, closest</h2>",
        *(_pair(pair, thumbnail) for pair in report["worst_impostor"]),
    ]
    return document("Sidelong evaluation", sections)


def document(title: str, sections: Iterable[str]) -> str:
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>'
    return "\n".join([head, *sections, "</html>"])
