"""Everything that decides how one model is built and trained."""

import logging
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from minefire.core.settings import Settings

log = logging.getLogger(__name__)

Probability = Annotated[float, Field(ge=0, le=1)]


class Augmentation(Settings):
    """Training augmentation, by default that of the PPL-YOLO-F-C paper's section 3.3, and mine conditions."""

    mosaic: Probability = 0.5
    mixup: Probability = 0.1
    rotate_degrees: float = Field(15, ge=0, le=180)
    scale: float = Field(0.2, ge=0, lt=1)
    stretch: float = Field(0, ge=0, lt=1)
    translate: Probability = 0.1
    flip: Probability = 0.5
    brightness: Probability = 0.3
    contrast: Probability = 0.2
    hue_degrees: float = Field(10, ge=0, le=180)
    noise: Probability = 0.1
    motion_blur: Probability = 0.1
    low_resolution: Probability = 0
    infrared: Probability = 0.05
    low_light: Probability = 0.1
    dust: Probability = 0.05
    background_crops: Probability = 0
    calm_scenes: Probability = 0
    decoy_lights: Probability = 0


class Recipe(Settings):
    """A model's architecture options and training hyperparameters."""

    model: str
    width: float = Field(1, gt=0, le=4)
    image_size: int = Field(ge=64, le=2048, multiple_of=32)
    switches: dict[str, bool | str] = {}
    weights: str = Field(description="`scratch`, a hub name such as `timm/resnet18.a1_in1k`, or a file")

    epochs: int = Field(ge=1)
    minutes: float | None = Field(
        None, gt=0, description="Ends the schedule sooner if the epochs would take longer"
    )
    patience: int = Field(
        100, ge=1, description="Epochs without a better score on `val` before training stops"
    )
    batch_size: int = Field(ge=1)
    optimizer: Literal["sgd", "adamw", "muon"]
    learning_rate: float = Field(gt=0)
    backbone_rate: float = Field(1, ge=0, description="A pretrained backbone's share of the learning rate")
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: float = Field(ge=0)
    schedule: Literal["cosine", "linear"]
    scene_balance: Probability = Field(0, description="0 draws every image as often, 1 every scene")
    augmentation: Augmentation = Augmentation()
    seed: int = Field(0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _without_removed_keys(cls, fields: Any) -> Any:
        """Stored recipes and params.yaml may hold `progressive_size`."""
        if isinstance(fields, dict) and (fields := dict(fields)).pop("progressive_size", False):
            log.warning("`progressive_size` was removed: training uses `image_size` throughout.")
        return fields
