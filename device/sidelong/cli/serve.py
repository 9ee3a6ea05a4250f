import logging

from sidelong.cli.common import Config, Models, warn
from sidelong.cli.gallery_options import GalleryOptions, actor, open_rig


def serve(where: GalleryOptions, config: Config, models: Models = None) -> None:
    """Run the station and its dashboard on a configured rig."""
    from sidelong.station.station import Station
    from sidelong.store.gallery.keys import encrypt
    from sidelong.web import server

    def listening(address: str) -> None:
        # This output may end up in a log, so it never holds the token.
        warn(f"Listening on {address}. `sidelong link` with the same options prints a sign-in link.")
        warn(f"Back end: {station.bundle.backend}")

    logging.basicConfig(format="%(message)s")
    logging.getLogger("sidelong").setLevel(logging.INFO)
    station = Station(open_rig(config, where, models))
    if station.config.gallery_key and encrypt(station.people.gallery, actor()):
        warn(f"The gallery is now encrypted, and opens only with {station.config.gallery_key}")
    server.serve(station, station.config.port, listening)
