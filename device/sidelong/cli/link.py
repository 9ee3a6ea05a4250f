from sidelong.cli.common import Data, MaybeConfig, open_rig


def link(config: MaybeConfig = None, data: Data = None) -> None:
    """Print a station's sign-in link. Give it the same --config and --data as the station."""
    from sidelong.store.files import data_folder
    from sidelong.store.token import station_token

    rig = open_rig(config, data, None)
    print(f"{rig.address}/?token={station_token(data_folder(rig.data))}")
