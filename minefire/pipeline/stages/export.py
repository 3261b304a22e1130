"""Exports one candidate as a bundle."""

from minefire.export.bundle import export_bundle
from minefire.pipeline.data import validated_dataset
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import BUNDLES, MODELS
from minefire.training.trained import TrainedModel


def run(params: Params, model: str) -> None:
    trained = TrainedModel.load(MODELS / model)
    export_bundle(
        trained, validated_dataset(), BUNDLES / model, params.export.precisions, params.quiet_classes
    )
