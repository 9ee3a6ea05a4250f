from sidelong.cli.common import AsJson, Data, Fmr, Images, Models, Name
from sidelong.cli.frames import recognise


def verify(
    name: Name, images: Images, fmr: Fmr = None, data: Data = None, models: Models = None, as_json: AsJson = False
) -> None:
    """Is this the named person? The images are the frames of one attempt."""
    recognise(name, images, fmr, data, models, as_json)
