from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import AsJson, Jobs, Models, show


def evaluate(
    manifest: Annotated[Path, typer.Argument(metavar="MANIFEST|DIR", help="A CSV, or a folder with manifest.csv.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")],
    pipeline: Annotated[str, typer.Option(help="Or circles, ellipses, traced, gabor, learnt, fused.")] = "default",
    save_distances: Annotated[bool, typer.Option("--save-distances", help="Also write distances.npy.")] = False,
    models: Models = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Measure error rates over all pairs of a data set, and write a report."""
    from sidelong.evaluation.evaluate import evaluate as run_evaluation
    from sidelong.evaluation.page import percent

    report = run_evaluation(manifest, out, pipeline, models, jobs, save_distances)
    lines = (
        f"{report['images']:,} images, {len(report['refused']):,} refused. EER {percent(report['eer'])}",
        f"At the default threshold, {report['threshold']:.3f}: FNMR {percent(report['fnmr_at_threshold'])}, "
        f"{report['false_matches']:,} false matches in {report['impostor_pairs']:,} impostor pairs",
        f"Report: {out / 'report.html'}",
    )
    show(as_json, report, "\n".join(lines))
