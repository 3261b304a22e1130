"""The version of the data that the later stages work on."""

from minefire.core.errors import MinefireError
from minefire.data.dataset import Dataset
from minefire.pipeline.workspace import DATASET_FILE, VALIDATED


def validated_dataset() -> Dataset:
    dataset = Dataset.load(DATASET_FILE)
    if not VALIDATED.is_file() or VALIDATED.read_text(encoding="utf-8-sig").strip() != dataset.digest:
        raise MinefireError(
            f"{DATASET_FILE}: this version has not passed validation. Run `dvc repro validate`."
        )
    return dataset
