from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidelong.cli.common import AsJson, Data, MaybeConfig, show, warn
from sidelong.cli.gallery_options import GalleryOptions, open_rig

if TYPE_CHECKING:
    from sidelong.station.tokens import Tokens


class Role(str, Enum):
    admin = "admin"
    operator = "operator"
    door = "door"
    monitor = "monitor"


TokenName = Annotated[str, typer.Argument(metavar="NAME", help="Who or what holds it. The audit trail shows this.")]
ROLE_HELP = "admin: everything. operator: people and capture. door: attempts and the screen. monitor: health, metrics."


def _tokens(config: Path | None, data: Path | None) -> "Tokens":
    from sidelong.station.tokens import Tokens
    from sidelong.store.files import data_folder

    return Tokens(data_folder(open_rig(config, GalleryOptions(data)).data))


def add(
    name: TokenName,
    role: Annotated[Role, typer.Option(case_sensitive=False, help=ROLE_HELP)],
    config: MaybeConfig = None,
    data: Data = None,
) -> None:
    """Make a token and print it. Only its hash is kept, so it cannot be shown again."""
    print(_tokens(config, data).add(name, role.value))


def list_(config: MaybeConfig = None, data: Data = None, as_json: AsJson = False) -> None:
    """List the tokens' names and roles."""
    tokens = _tokens(config, data).all()
    lines = [f"{token.created.astimezone():%Y-%m-%d %H:%M}  {token.role:8}  {token.name}" for token in tokens]
    listed = [token.model_dump(mode="json", exclude={"sha256"}) for token in tokens]
    show(as_json, listed, "\n".join(lines) or "There are no tokens yet.")


def revoke(name: TokenName, config: MaybeConfig = None, data: Data = None) -> None:
    """Withdraw a token at once, also from a running station. Revoking `link` gives the sign-in link a new one."""
    _tokens(config, data).revoke(name)
    warn(f"Revoked {name}.")
