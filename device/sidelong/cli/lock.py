from sidelong.cli.common import Config
from sidelong.cli.gallery_options import GalleryOptions, open_rig


def lock(config: Config) -> None:
    """Switch the rig's relays off, as a station that was killed could not."""
    for output in open_rig(config, GalleryOptions()).outputs:
        if output.driver == "relay":
            output.open().close()
