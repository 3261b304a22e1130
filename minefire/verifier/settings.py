"""The `verifier:` section of params.yaml."""

import logging
from typing import TYPE_CHECKING

from pydantic import Field

from minefire.core.errors import MinefireError
from minefire.core.settings import Settings

if TYPE_CHECKING:
    from minefire.data.dataset import Dataset

log = logging.getLogger(__name__)

FEWEST_IMAGES = 200  # A head that has learnt from fewer would veto real fires.


class VerifierSettings(Settings):
    """Whether and how to train the verifier."""

    enabled: bool | None = Field(None, description="By default it is on where there are enough real images")
    weights: str = Field("timm/vit_small_patch14_dinov2.lvd142m", description="A hub name or a file")
    epochs: int = Field(8, ge=1, le=100)
    max_images: int = Field(4000, ge=1, description="The features of each image take about 2 MB of the cache")

    def is_enabled(self, dataset: "Dataset") -> bool:
        """Says why not, unless that was asked for."""
        from minefire.data.demo.generate import is_generated
        from minefire.models.weights import locate_weights

        if self.enabled is not None:
            return self.enabled
        real = sum(not is_generated(sample.path) for sample in dataset.split("train"))
        if real < FEWEST_IMAGES:
            log.info("No verifier is trained: it takes %d real images in train, not %d.", FEWEST_IMAGES, real)
            return False
        try:
            locate_weights(self.weights)
        except MinefireError as error:
            log.warning("No verifier is trained, so expect more false alarms. %s", error)
            return False
        return True
