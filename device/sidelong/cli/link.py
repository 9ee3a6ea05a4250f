from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import Data


def link(
    config: Annotated[Path | None, typer.Option(metavar="RIG.toml", help="Needed if it sets a port or data.")] = None,
    data: Data = None,
) -> None:
    """Print a station's sign-in link."""
    from sidelong.station.config import RigConfig, VirtualConfig, read_config
    from sidelong.store.files import data_folder
    from sidelong.store.token import station_token
    from sidelong.web.server import sign_in_link

    rig = read_config(config) if config else RigConfig(camera=VirtualConfig())
    print(sign_in_link(rig.port, station_token(data_folder(data or rig.data))))
