"""Sets the candidates side by side in one report."""

import logging

from minefire.data.dataset import Dataset
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import BUNDLES, COMPARISON, DATASET_FILE
from minefire.studies.candidates import compare_bundles

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    bundles = {model: BUNDLES / model for model in params.candidates}
    for model, metrics in compare_bundles(bundles, Dataset.load(DATASET_FILE), COMPARISON).items():
        log.info("%s: mAP50 %.3f on test.", model, metrics.get("map50", 0))
