from dataclasses import asdict

import typer

from sidelong.cli.common import AsJson, Data, MaybeConfig, Models, Status, open_rig, show


def doctor(config: MaybeConfig = None, data: Data = None, models: Models = None, as_json: AsJson = False) -> None:
    """Check this machine and, with --config, its cameras and stage. Nothing is moved."""
    from sidelong.station.doctor import examine

    findings = examine(open_rig(config, data, models), with_rig=config is not None)
    lines = [
        f"{'ok  ' if f.ok else 'FAIL'} {f.check}: {f.detail}" + ("" if f.ok else f"\n     Fix: {f.fix}")
        for f in findings
    ]
    show(as_json, [asdict(finding) for finding in findings], "\n".join(lines))
    raise typer.Exit(Status.DONE if all(finding.ok for finding in findings) else Status.BAD_INPUT)
