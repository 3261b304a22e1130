"""Sets the candidates side by side in one report."""

from minefire.data.dataset import Dataset
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import BUNDLES, COMPARISON, DATASET_FILE
from minefire.studies.candidates import compare_bundles


def run(params: Params) -> None:
    bundles = {model: BUNDLES / model for model in params.candidates}
    compare_bundles(bundles, Dataset.load(DATASET_FILE), COMPARISON)
