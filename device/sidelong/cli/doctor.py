from dataclasses import asdict

import typer

from sidelong.cli.common import AsJson, MaybeConfig, Models, Status, show
from sidelong.cli.gallery_options import GalleryOptions, open_rig


def doctor(where: GalleryOptions, config: MaybeConfig = None, models: Models = None, as_json: AsJson = False) -> None:
    """Check this machine and, with --config, its cameras, stage and outputs. Nothing is moved or opened."""
    from sidelong.station.doctor import examine

    findings = examine(open_rig(config, where, models), with_rig=config is not None)
    lines = [
        f"{'ok  ' if f.ok else 'FAIL'} {f.check}: {f.detail}" + ("" if f.ok else f"\n     Fix: {f.fix}")
        for f in findings
    ]
    show(as_json, [asdict(finding) for finding in findings], "\n".join(lines))
    raise typer.Exit(Status.DONE if all(finding.ok for finding in findings) else Status.BAD_INPUT)
