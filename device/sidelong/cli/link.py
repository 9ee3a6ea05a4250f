from sidelong.cli.common import Data, MaybeConfig
from sidelong.cli.gallery_options import GalleryOptions, open_rig


def link(config: MaybeConfig = None, data: Data = None) -> None:
    """Print a station's sign-in link. Give it the same --config and --data as the station."""
    from sidelong.station.tokens import Tokens
    from sidelong.store.files import data_folder

    rig = open_rig(config, GalleryOptions(data))
    print(f"{rig.address}/?token={Tokens(data_folder(rig.data)).link_secret()}")
