"""The limits on the signs of a false eye in one image, as a bundle stores them."""

from pydantic import BaseModel, ConfigDict, Field


class Limit(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    doubt: float = Field(ge=0)  # past this, a template is doubtful
    refusal: float = Field(ge=0)  # past this, the image is refused


class HeldOutSet(BaseModel):
    """How the limits treat the bare eyes of the people whom they were not fitted on."""

    set: str
    images: int
    doubtful: int
    refused: int


class LivenessLimits(BaseModel):
    """Each limit has the name of its measure."""

    pupil_contrast: Limit
    range_for_pupil: Limit
    lid_share: Limit
    surround_contrast: Limit
    grain: Limit
    outer_pattern: Limit
    held_out: list[HeldOutSet] = []
