"""Augmented training batches. Each depends only on the seed, the epoch and its place in it."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from minefire.core.images import Pixels
from minefire.data.dataset import Sample
from minefire.models.network import Targets
from minefire.models.recipe import Recipe
from minefire.training.augment.appearance import change_appearance, with_decoy_light
from minefire.training.augment.calm import paint_calm_scene
from minefire.training.augment.geometry import Example, background_crop, instance_mixup, mosaic, random_affine
from minefire.training.distributed import process_count, process_rank
from minefire.training.image_cache import ImageCache

_LIGHT_LEVELS = 3
# Sampled like any other scene, one false alarm is lost among thousands, and the next model repeats it.
FALSE_ALARM_SCENE_SHARE = 0.05
FALSE_ALARMS_SHARE = 0.2  # The most for all of them together

Batch = tuple[Tensor, Targets]


def sampling_weights(samples: Sequence[Sample], scene_balance: float) -> NDArray[np.float64]:
    """Each image's sampling probability. False alarms are oversampled."""
    scene_sizes = Counter(sample.scene for sample in samples)
    weights = np.array([scene_sizes[sample.scene] ** -scene_balance for sample in samples], np.float64)
    weights /= weights.sum()

    marked = np.array([sample.false_alarm for sample in samples])
    events = Counter(sample.scene for sample in samples if sample.false_alarm)
    wanted = min(len(events) * FALSE_ALARM_SCENE_SHARE, FALSE_ALARMS_SHARE)
    if wanted > weights[marked].sum():
        weights[~marked] *= (1 - wanted) / weights[~marked].sum()
        weights[marked] = [wanted / len(events) / events[each.scene] for each in samples if each.false_alarm]
    return weights


class Draw(NamedTuple):
    """An image's index, and the seed of its augmentation."""

    image: int
    seed: tuple[int, ...]


def to_rgb(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)


def network_input(pixels: Tensor) -> Tensor:
    """From uint8 [batch, height, width, 3], RGB, to what networks take, in channels-last order."""
    return pixels.permute(0, 3, 1, 2).float().mul_(1 / 255)


def collate(examples: Sequence[Example]) -> Batch:
    most = max(1, *(len(example.boxes) for example in examples))
    boxes = np.zeros((len(examples), most, 4), np.float32)
    class_ids = np.full((len(examples), most), -1, np.int64)
    for row, example in enumerate(examples):
        boxes[row, : len(example.boxes)] = example.boxes
        class_ids[row, : len(example.boxes)] = example.class_ids
    labelled = np.stack([example.labelled for example in examples])
    pixels = torch.from_numpy(np.stack([example.pixels for example in examples]))
    return pixels, Targets(*map(torch.from_numpy, (boxes, class_ids, labelled)))


class TrainingBatches(Dataset[Example]):
    """Samples and augments the training images."""

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self.recipe = recipe
        self.images = ImageCache(samples, recipe.image_size)
        self.steps_per_epoch = math.ceil(len(samples) / recipe.batch_size)

        weights = sampling_weights(samples, recipe.scene_balance)
        # The cumulative sampling weights, sorted by brightness.
        self.by_brightness = np.argsort([sample.brightness for sample in samples], kind="stable")
        self.cumulative = np.cumsum(weights[self.by_brightness])
        self.light_level = np.empty(len(samples), int)
        self.light_level[self.by_brightness] = np.minimum(self.cumulative * _LIGHT_LEVELS, _LIGHT_LEVELS - 1)

    def _sample(self, quantiles: np.ndarray) -> list[int]:
        return list(self.by_brightness[np.searchsorted(self.cumulative[:-1], quantiles)])

    def mosaic_partners(self, index: int, rng: Generator) -> list[int]:
        """Three images lit like this one, so that a dark scene stays dark."""
        return self._sample((self.light_level[index] + rng.random(3)) / _LIGHT_LEVELS)

    def __getitem__(self, draw: Draw) -> Example:
        rng, settings = default_rng(draw.seed), self.recipe.augmentation
        example, size = self.images[draw.image], self.recipe.image_size
        if rng.random() < settings.background_crops:
            example = background_crop(example, rng)
            if not len(example.boxes) and example.labelled.all() and rng.random() < settings.calm_scenes:
                whole = np.asarray(cv2.resize(example.pixels, (size, size)), np.uint8)
                example = example._replace(pixels=paint_calm_scene(whole, rng))
            example = random_affine(example, size, settings, rng)
        elif rng.random() < settings.mosaic:
            four = [example, *(self.images[index] for index in self.mosaic_partners(draw.image, rng))]
            example = mosaic([four[place] for place in rng.permutation(4)], size, settings, rng)
        else:
            example = random_affine(example, size, settings, rng)
        if rng.random() < settings.mixup:
            donor = self.images[self._sample(rng.random(1))[0]]
            example = instance_mixup(example, random_affine(donor, size, settings, rng), rng)
        if rng.random() < settings.decoy_lights:
            example = with_decoy_light(example, rng)
        return example._replace(pixels=to_rgb(change_appearance(example.pixels, settings, rng)))

    def draws(self, epoch: int) -> list[list[Draw]]:
        """This process's part of each batch of the epoch."""
        seed, batch = self.recipe.seed, self.recipe.batch_size
        rng, count = default_rng((seed, epoch)), self.steps_per_epoch * batch
        # Evenly spaced quantiles sample each image in proportion to its weight.
        order = self._sample(rng.permutation((np.arange(count) + rng.random()) / count))
        draws = [Draw(index, (seed, epoch, place + 1)) for place, index in enumerate(order)]
        return [
            draws[start : start + batch][process_rank() :: process_count()]
            for start in range(0, count, batch)
        ]

    def epoch(self, epoch: int, device: torch.device) -> Iterator[Batch]:
        draws = self.draws(epoch)
        if device.type == "cuda":
            workers = min(max((os.cpu_count() or 1) // process_count() - 1, 1), 12)
            yield from DataLoader(
                self, batch_sampler=draws, num_workers=workers, collate_fn=collate, pin_memory=True
            )
            return
        # On a CPU the step uses every core, so loading alternates with it.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for batch in draws:
                yield collate(list(pool.map(self.__getitem__, batch)))
