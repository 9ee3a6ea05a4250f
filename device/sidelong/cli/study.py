from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidelong.cli.capture import Angles, Fields, Visit, parse_fields, prompt_manual_moves, running_station
from sidelong.cli.common import AsJson, Eye, MaybeConfig, Models, Side, ask, show, warn
from sidelong.cli.gallery_options import GalleryOptions, Yes, actor, open_rig
from sidelong.errors import InputError

if TYPE_CHECKING:
    from sidelong.station.capture.study import Gap, Study

SessionId = Annotated[str, typer.Argument(metavar="SESSION", help="Its id, as `sidelong study sessions` lists it.")]


def _open(config: Path | None, where: GalleryOptions) -> "Study":
    from sidelong.station.capture.study import Study

    rig = open_rig(config, where)
    return Study(rig.capture, GalleryOptions(rig.data, rig.gallery, rig.gallery_key).open())


def _columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _describe(session: dict[str, Any]) -> list[str]:
    state = f"{session['images']} images" + (f", {session['owed']} takes to go" if session["owed"] else "")
    label = session["id"], session["subject"], session["eye"], f"visit {session['visit'] or 1}"
    return [*label, session["damaged"] or state, " ".join(map("=".join, session["fields"].items()))]


def _warn_of_damage(study: "Study") -> None:
    for why in study.captures.damaged().values():
        warn(f"Left out: {why}")


def sessions(where: GalleryOptions, config: MaybeConfig = None, as_json: AsJson = False) -> None:
    """List the recorded sessions, the newest first."""
    listed = _open(config, where).sessions()
    show(as_json, listed, _columns([*map(_describe, listed)]) or "No session is recorded")


def _gap(gap: "Gap") -> str:
    return f"visit {gap.visit} {gap.eye}" + (f" at {' '.join(f'{a:g}' for a in gap.angles)}" if gap.begun else "")


def roster(where: GalleryOptions, config: MaybeConfig = None, as_json: AsJson = False) -> None:
    """Show who still lacks which eye, visit or angle."""
    entries = (study := _open(config, where)).roster()
    rows = [
        (e.subject, e.pseudonym or "", f"lacks {'; '.join(map(_gap, e.lacks))}" if e.lacks else "complete")
        for e in entries
    ]
    _warn_of_damage(study)
    show(as_json, [asdict(entry) for entry in entries], _columns(rows) or "No session is recorded")


def failures(where: GalleryOptions, config: MaybeConfig = None, as_json: AsJson = False) -> None:
    """Count the moving camera's failures to acquire, by angle and reason."""
    counted = _open(config, where).failures()
    show(as_json, counted["angles"], _columns(counted["table"]))


def relabel(
    where: GalleryOptions,
    session: SessionId,
    subject: Annotated[str | None, typer.Option(help="Whose eye it really is.")] = None,
    eye: Annotated[Side | None, Eye] = None,
    visit: Visit = None,
    fields: Fields = None,
    config: MaybeConfig = None,
    as_json: AsJson = False,
) -> None:
    """Correct one session's subject, eye, visit or fields."""
    from sidelong.station.capture.study import Relabelling, overview

    if not (subject or eye or visit or fields):
        raise InputError("Give what is to change: --subject, --eye, --visit or --field")
    study = _open(config, where)
    change = Relabelling(subject=subject, eye=eye.value if eye else None, visit=visit, fields=parse_fields(fields))
    changed = overview(study.relabel(session, change, actor()))
    show(as_json, changed, _columns([_describe(changed)]))


def cancel_redo(where: GalleryOptions, session: SessionId, config: MaybeConfig = None, as_json: AsJson = False) -> None:
    """Give up a session's unfinished retakes, and keep the frames that it had."""
    from sidelong.station.capture.study import overview

    changed = overview(_open(config, where).cancel_retakes(session))
    show(as_json, changed, _columns([_describe(changed)]))


def delete(
    where: GalleryOptions, session: SessionId, yes: Yes = False, config: MaybeConfig = None, as_json: AsJson = False
) -> None:
    """Erase one session, and the dashboard's reports that were made from it."""
    from sidelong.station.capture.study import overview

    study = _open(config, where)
    study.captures.folder(session)
    if not yes:
        described = ", ".join(filter(None, _describe(overview(study.captures.look(session)))))
        ask(f"Erase {described}?", "Nothing was erased. Answer yes, or pass --yes")
    study.delete(session, actor())
    show(as_json, {"deleted": session}, f"Erased session {session}")


def export(
    where: GalleryOptions,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new one.")],
    config: MaybeConfig = None,
    as_json: AsJson = False,
) -> None:
    """Write the study under pseudonyms, with checksums and a data sheet."""
    (study := _open(config, where)).export(folder, actor())
    _warn_of_damage(study)
    show(as_json, {"folder": str(folder)}, f"The study is in {folder}. Read its DATASHEET.md before handing it on")


def calibrate(
    where: GalleryOptions,
    config: MaybeConfig = None,
    angles: Angles = None,
    session: Annotated[str | None, typer.Option(help="Use this recorded session, and move nothing.")] = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Sweep the stage once, and report how estimated gaze follows it. No frame is kept."""
    from sidelong.station.capture import calibration
    from sidelong.station.station import Station

    if session:
        found = calibration.calibrate(calibration.recorded_yaws(_open(config, where).captures.read(session)))
    elif config:
        station = Station(open_rig(config, where, models))
        with ThreadPoolExecutor(1) as pool, running_station(station):
            sweep = pool.submit(station.capturing.calibrate, angles)
            prompt_manual_moves(station, lambda: not sweep.done())
        found = sweep.result()
    else:
        raise InputError("Give the rig to sweep (--config), or a recorded session (--session)")
    stops = [("stage", "gaze"), *((f"{stop['stage_deg']:+.1f}", f"{stop['yaw_deg']:+.1f}") for stop in found.stops)]
    line = f"Offset {found.offset_deg:+.1f} degrees, scale {found.scale:.2f}, sign {found.sign:+}"
    settings = [f"In [stage], set {key} = {value}" for key, value in found.settings.items()]
    text = [
        _columns(stops),
        f"{line}; the median stop is {found.residual_deg:.1f} degrees off that line.",
        found.advice,
    ]
    show(as_json, asdict(found), "\n".join(text + settings))


COMMANDS = sessions, roster, failures, relabel, cancel_redo, delete, export, calibrate
