"""Trains under torchrun, and saves the live weights of this process."""

import sys
from pathlib import Path

from safetensors.torch import save_file

from minefire.data.prepare import load_dataset
from minefire.models.catalogue import recipe_for
from minefire.training import trainer
from minefire.training.distributed import is_main_process, process_rank

data, out = map(Path, sys.argv[1:])
models, build_model = [], trainer.build_model


def build_and_keep(*arguments):
    models.append(build_model(*arguments))
    return models[0]


trainer.build_model = build_and_keep
recipe = recipe_for("minefire-nano", epochs=6, image_size=128, width=0.5)
trained = trainer.train(recipe, load_dataset(data), out / "checkpoints")
live = {name: weight.detach().contiguous() for name, weight in models[0].network.named_parameters()}
save_file(live, out / f"replica-{process_rank()}.safetensors")
if is_main_process():
    trained.save(out / "trained")
