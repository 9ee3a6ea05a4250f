from sidelong.cli.common import AsJson, Fmr, Images, Jobs, Models
from sidelong.cli.gallery_options import GalleryOptions
from sidelong.cli.verify import recognise


def identify(
    where: GalleryOptions,
    images: Images,
    fmr: Fmr = None,
    models: Models = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Who in the gallery is this? The images are the frames of one attempt."""
    recognise(where.open(jobs=jobs).gallery, None, images, fmr, models, as_json)
