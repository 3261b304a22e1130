import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from minefire.data.prepare import load_dataset
from minefire.models.catalogue import recipe_for
from minefire.models.recipe import Augmentation
from minefire.training.augment.appearance import change_appearance, infrared
from minefire.training.augment.calm import paint_orange, paint_sky, paint_walls
from minefire.training.augment.geometry import Example, background_crop, instance_mixup, mosaic, random_affine
from minefire.training.batches import Draw, TrainingBatches
from minefire.training.depthwise import FastDepthwise, with_fast_backward
from minefire.training.image_cache import ImageCache
from minefire.training.muon import orthogonalise

RNGS = st.integers(0, 10_000).map(np.random.default_rng)


def ellipse(labelled=(True, True)):
    y, x = np.mgrid[:120, :200] + 0.5
    inside = ((x - 110) / 30) ** 2 + ((y - 55) / 15) ** 2 <= 1
    pixels = np.dstack([inside * 255] * 3).astype(np.uint8)
    return Example(pixels, np.array([[80, 40, 140, 70]], np.float32), np.array([0]), np.array(labelled))


@given(RNGS)
def test_a_box_stays_tight_on_its_object(rng):
    warped = random_affine(ellipse(), 160, Augmentation(stretch=0.2), rng)
    rows, columns = np.nonzero(warped.pixels[..., 0] > 127)
    extent = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert warped.boxes[0] == pytest.approx(extent, abs=1.5)


@given(RNGS)
def test_a_mosaic_boxes_its_objects_and_knows_only_what_all_four_label(rng):
    made = mosaic([ellipse(), ellipse(), ellipse(), ellipse((True, False))], 256, Augmentation(), rng)
    unboxed = made.pixels[..., 0] > 200
    for left, top, right, bottom in made.boxes.astype(int):
        assert unboxed[top:bottom, left:right].mean() > 0.4
        unboxed[top : bottom + 1, left : right + 1] = False
    assert not unboxed.any()
    assert made.labelled.tolist() == [True, False]


@given(RNGS)
def test_a_background_crop_is_empty_only_if_it_shows_no_object(rng):
    crop = background_crop(ellipse(), rng)
    assert bool(crop.pixels.any()) == bool(len(crop.boxes))


def test_mixup_blends_an_object_in_with_its_box():
    donor = ellipse()
    empty = Example(np.zeros_like(donor.pixels), donor.boxes[:0], donor.class_ids[:0], donor.labelled)
    mixed = instance_mixup(empty, donor, np.random.default_rng(0))
    assert mixed.boxes.tolist() == [[80, 40, 140, 70]]
    assert 60 < mixed.pixels[55, 110, 0] < 200
    assert not empty.pixels.any()


@pytest.mark.parametrize(
    "change", ["noise", "motion_blur", "low_resolution", "infrared", "low_light", "dust", "hue_degrees"]
)
def test_each_appearance_setting_changes_the_image(change):
    image, rng = np.random.default_rng(0).integers(0, 255, (40, 70, 3), np.uint8), np.random.default_rng(1)
    off = dict.fromkeys(Augmentation.model_fields, 0)
    assert np.array_equal(change_appearance(image, Augmentation(**off), rng), image)
    on = Augmentation(**off | {change: 180 if change == "hue_degrees" else 1})
    assert not np.array_equal(change_appearance(image, on, rng), image)


def test_infrared_is_grey():
    grey = infrared(np.full((4, 4, 3), (10, 120, 250), np.uint8), np.random.default_rng(0))
    assert np.ptp(grey) == 0


def test_mosaic_partners_share_a_level_of_light(demo_data):
    samples = load_dataset(demo_data).split("train")
    batches = TrainingBatches(samples, recipe_for("minefire-nano", image_size=64))
    light = np.array([sample.brightness for sample in samples])
    rng = np.random.default_rng(0)
    dark, bright = (batches.mosaic_partners(index, rng) for index in (light.argmin(), light.argmax()))
    assert light[dark].max() < np.median(light) < light[bright].min()


@given(RNGS, st.sampled_from([paint_sky, paint_walls, paint_orange]))
def test_a_calm_scene_is_painted_on_a_copy(rng, paint):
    image = np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8)
    before = image.copy()
    painted = paint(image, rng)
    assert (painted.shape, painted.dtype) == (image.shape, np.uint8)
    assert np.array_equal(image, before)
    assert not np.array_equal(painted, before)


def test_a_calm_scene_never_covers_an_object(demo_data):
    def drawn(chance):
        changes = {"background_crops": 1, "calm_scenes": chance, "decoy_lights": 0}
        return TrainingBatches([filled], recipe_for("minefire-nano", image_size=64, augmentation=changes))[
            Draw(0, (1,))
        ]

    sample = load_dataset(demo_data).split("train")[0]
    whole = np.array([[0, 0, sample.width, sample.height]], np.float32)
    filled = replace(sample, boxes=whole, class_ids=np.array([0]))
    assert np.array_equal(drawn(1).pixels, drawn(0).pixels)


def test_images_past_the_cache_limit_read_the_same(demo_data):
    samples = load_dataset(demo_data).split("val")[:6]
    whole, limited = ImageCache(samples, 64), ImageCache(samples, 64, limit=15_000)
    assert 0 < len(limited.cached) < len(whole.cached)
    assert np.array_equal(limited[5].pixels, whole[5].pixels)


@pytest.mark.parametrize(("kernel", "stride", "side"), [(3, 2, 10), (5, 1, 7), (5, 2, 9), (7, 2, 12)])
def test_the_quick_depthwise_gradients_are_pytorchs(kernel, stride, side):
    plain = nn.Conv2d(8, 8, kernel, stride, kernel // 2, groups=8, bias=False)
    quick = with_fast_backward(copy.deepcopy(plain))
    assert isinstance(quick, FastDepthwise)
    features = torch.randn(
        2, 8, side, side + 3, generator=torch.Generator().manual_seed(0), requires_grad=True
    )
    gradients = [
        torch.autograd.grad(each(features).square().sum(), (features, each.weight)) for each in (plain, quick)
    ]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_evens_out_singular_values(shape):
    matrices = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    singular = torch.linalg.svdvals(orthogonalise(matrices))
    assert 0.6 < singular.min() <= singular.max() < 1.25


@pytest.fixture(scope="module")
def samples(demo_data):
    return load_dataset(demo_data).split("train")[:8]


@pytest.mark.parametrize("key", Augmentation.model_fields)
def test_each_augmentation_key_reaches_the_training_images(samples, key):
    def images(value):
        off = dict.fromkeys(Augmentation.model_fields, 0) | {"background_crops": int(key == "calm_scenes")}
        batches = TrainingBatches(
            samples, recipe_for("minefire-nano", image_size=64, augmentation=off | {key: value})
        )
        return np.stack([batches[draw].pixels for draw in batches.draws(1)[0]])

    assert np.array_equal(images(0), images(0))
    assert not np.array_equal(images(0), images(0.9))
