from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import AsJson, Data, Name, open_gallery, show
from sidelong.errors import InputError

app = typer.Typer(help="List, remove, export and import enrolled people.", no_args_is_help=True)
File = Annotated[Path, typer.Argument(metavar="FILE")]


@app.command("list")
def list_(data: Data = None, as_json: AsJson = False) -> None:
    """List the enrolled eyes."""
    eyes = open_gallery(data).eyes()
    text = "\n".join(f"{e.name}\t{e.eye or 'side not given'}\tviews: {e.views}" for e in eyes)
    show(as_json, [asdict(eye) for eye in eyes], text or "Nobody is enrolled")


@app.command()
def trail(data: Data = None, as_json: AsJson = False) -> None:
    """Print the audit trail."""
    entries = open_gallery(data).trail()
    text = "\n".join(f"{e.time}\t{e.action}\t{e.name or '-'}\t{e.outcome}" for e in entries)
    show(as_json, [asdict(entry) for entry in entries], text or "The trail is empty")


@app.command()
def remove(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Erase a person's templates, and their name in the audit trail."""
    gallery = open_gallery(data)
    gallery.require(name)
    try:
        if not yes:
            typer.confirm(f"Erase {name} from the gallery?", abort=True, err=True)
    except typer.Abort:
        raise InputError("Nothing was removed. Answer yes, or pass --yes") from None
    gallery.remove(name)
    show(as_json, {"removed": name}, f"Removed {name}")


@app.command()
def export(file: File, data: Data = None, as_json: AsJson = False) -> None:
    """Write the whole gallery to a new file."""
    from sidelong.store.exchange import export_gallery

    people = export_gallery(open_gallery(data), file)
    show(as_json, {"people": people}, f"People written to {file}: {people}")


@app.command("import")
def import_(file: File, data: Data = None, as_json: AsJson = False) -> None:
    """Add everyone in an exported file, or on any conflict nobody."""
    from sidelong.store.exchange import import_gallery

    people = import_gallery(open_gallery(data), file)
    show(as_json, {"people": people}, f"People added: {people}")
