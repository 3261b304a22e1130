"""Exports one candidate as a bundle, with its verifier and its confirmation."""

import logging

from minefire.calibration.bundle import add_alarm_model
from minefire.core.errors import MinefireError
from minefire.export.bundle import export_bundle
from minefire.pipeline.data import dataset_clips, validated_dataset
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import BUNDLES, MODELS, STAGES, TEMPLATE, TRAINED_VERIFIER, VERIFIER
from minefire.training.trained import TrainedModel

log = logging.getLogger(__name__)


def run(params: Params, model: str) -> None:
    if not VERIFIER.exists() and params.verifier.enabled is not False:
        advice = f"{STAGES} has no `verifier` stage. Replace it with a copy of {TEMPLATE / 'stages.yaml'}."
        if params.verifier.enabled:
            raise MinefireError(advice)
        log.warning("%s", advice)
    trained, dataset, bundle = TrainedModel.load(MODELS / model), validated_dataset(), BUNDLES / model
    export_bundle(trained, dataset, bundle, params.export.precisions, params.quiet_classes)
    verifier = TRAINED_VERIFIER if TRAINED_VERIFIER.exists() else None
    add_alarm_model(bundle, dataset, list(dataset_clips().values()), verifier, params.confirmation)
