from sidelong.cli.common import AsJson, Data, Fmr, Images, Jobs, Models
from sidelong.cli.frames import recognise


def identify(
    images: Images,
    fmr: Fmr = None,
    data: Data = None,
    models: Models = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Who in the gallery is this? The images are the frames of one attempt."""
    recognise(None, images, fmr, data, models, as_json, jobs)
