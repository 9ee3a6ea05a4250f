import logging

from sidelong.cli.common import Config, Models, warn
from sidelong.cli.gallery_options import GalleryOptions, open_rig


def serve(where: GalleryOptions, config: Config, models: Models = None) -> None:
    """Run the station and its dashboard on a configured rig."""
    from sidelong.station.station import Station
    from sidelong.web import server

    def listening(address: str) -> None:
        # This output may end up in a log, so it never holds the token.
        warn(f"Listening on {address}. `sidelong link` with the same options prints the sign-in link.")
        warn(f"Back end: {station.bundle.backend}")

    logging.basicConfig(format="%(message)s")
    logging.getLogger("sidelong").setLevel(logging.INFO)
    station = Station(open_rig(config, where, models))
    station.tokens.link_secret()
    server.serve(station, station.config.port, listening)
