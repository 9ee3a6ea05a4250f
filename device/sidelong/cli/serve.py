from sidelong.cli.common import Config, Data, Models, open_gallery, open_pipeline, warn


def serve(config: Config, data: Data = None, models: Models = None) -> None:
    """Run the station and its dashboard on a configured rig."""
    from sidelong.station.config import read_config
    from sidelong.station.station import Station
    from sidelong.store.files import data_folder
    from sidelong.store.token import station_token
    from sidelong.web import server

    rig = read_config(config)
    folder = data_folder(data or rig.data)
    station = Station(rig, open_pipeline(models or rig.models), open_gallery(folder))
    # This output may end up in a log, so it never holds the token.
    notice = (
        f"Listening on http://{server.HOST}:{rig.port}. `sidelong link` with the same options prints the sign-in link."
    )
    server.serve(station, station_token(folder), rig.port, lambda _: warn(notice))
