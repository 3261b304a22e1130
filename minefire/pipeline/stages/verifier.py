"""Trains the verifier, unless it is off or has already learnt from the same images and clips."""

import hashlib
import shutil

from minefire.core.code_version import code_hash
from minefire.core.files import write_atomically
from minefire.models.weights import weights_hash
from minefire.pipeline.data import dataset_clips, validated_dataset
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import TRAINED_VERIFIER, VERIFIER

_INPUTS = VERIFIER / "inputs.txt"


def run(params: Params) -> None:
    dataset, clips = validated_dataset(), dataset_clips("train")
    is_demo = params.generates_scenes and params.verifier.enabled is None
    if is_demo or not params.verifier.is_enabled(dataset):
        shutil.rmtree(TRAINED_VERIFIER, ignore_errors=True)
        write_atomically(_INPUTS, "off\n")
        return
    from minefire.verifier.train import train_verifier  # Imports PyTorch

    parts = [
        dataset.digest,
        clips,
        code_hash("verifier.train"),
        params.verifier,
        weights_hash(params.verifier.weights),
    ]
    inputs = hashlib.sha256(repr(parts).encode()).hexdigest() + "\n"
    if not (TRAINED_VERIFIER.exists() and _INPUTS.exists() and _INPUTS.read_text() == inputs):
        _INPUTS.unlink(missing_ok=True)
        train_verifier(dataset, list(clips.values()), TRAINED_VERIFIER, params.verifier)
        write_atomically(_INPUTS, inputs)
