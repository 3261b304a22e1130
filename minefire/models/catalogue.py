"""Every model by name, with its default recipe. Reading it does not import PyTorch."""

from dataclasses import dataclass
from typing import Any

from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from minefire.models.recipe import Augmentation, Recipe


@dataclass(frozen=True)
class Entry:
    """A model of the catalogue."""

    family: str  # The module in `minefire.models.detectors` whose `build(recipe, num_classes)` makes it
    recipe: Recipe  # Its defaults; `recipe.switches` names every switch that it has
    note: str = ""  # Where it departs from its original


NANO = Entry(
    "nano",
    Recipe(
        model="minefire-nano",
        image_size=320,
        weights="timm/mobilenetv4_conv_small.e2400_r224_in1k",
        epochs=100,
        batch_size=16,
        optimizer="muon",
        learning_rate=3e-3,
        backbone_rate=0.15,
        weight_decay=0.05,
        schedule="linear",
        scene_balance=0.5,
        augmentation=Augmentation(
            mosaic=0.6,
            mixup=0,
            rotate_degrees=0,
            scale=0.3,
            stretch=0.25,
            low_resolution=0.1,
            background_crops=0.2,
            calm_scenes=0.7,
            decoy_lights=0.15,
        ),
    ),
)

EFFICIENTNET_WEIGHTS = "timm/efficientnet_b0.ra_in1k"
EFFICIENTNET_SWITCHES = {"narrow_backbone": False, "partly_frozen": False}
_PPL_CHANGES = ("pp_lcnet", "fc_attention", "carafe", "mpdiou")


def ppl_paper_recipe(model: str, weights: str = "scratch", **switches: bool | str) -> Recipe:
    """Section 3.1 and Table 1. The paper starts from COCO weights, which fit no changed backbone."""
    return Recipe(
        model=model,
        switches=switches,
        weights=weights,
        image_size=640,
        epochs=300,
        patience=100,
        batch_size=8,
        optimizer="sgd",
        learning_rate=0.001,
        momentum=0.937,
        weight_decay=0.005,
        schedule="cosine",
    )


def capan_paper_recipe(model: str, weights: str = "scratch", **switches: bool | str) -> Recipe:
    """Section 4.2. It names no optimiser, so that is FCOS's."""
    return Recipe(
        model=model,
        switches=switches,
        weights=weights,
        image_size=512,
        epochs=100,
        batch_size=16,
        optimizer="sgd",
        learning_rate=0.01,
        momentum=0.9,
        weight_decay=1e-4,
        schedule="linear",
    )


def _yolov9(model: str, *, changed: bool) -> Entry:
    return Entry(
        "yolov9", ppl_paper_recipe(model, "scratch", pgi=True, **dict.fromkeys(_PPL_CHANGES, changed))
    )


def _fcos(model: str, note: str = "", **switches: bool | str) -> Entry:
    recipe = capan_paper_recipe(model, EFFICIENTNET_WEIGHTS, **switches, **EFFICIENTNET_SWITCHES)
    return Entry("fcos", recipe, note)


PAPER_MODELS = [
    _yolov9("ppl-yolo-fc", changed=True),
    _yolov9("yolov9m", changed=False),
    _fcos("capan", neck="capan", eca="II", dfl=True),
    _fcos(
        "fcos",
        "Has capan's EfficientNet-B0, size ranges and CIoU, not ResNet-50 and GIoU.",
        neck="fpn",
        eca="none",
        dfl=False,
    ),
]

_NEW_HEAD = "Anchor-free DFL head and task-aligned loss, not anchors."

# Each peer has the recipe of the paper that lists it; the first paper's, if both or neither do.
PEERS = [
    Entry(
        "faster_rcnn",
        ppl_paper_recipe("faster-rcnn", "timm/resnet50.a1_in1k", narrow_backbone=False),
        "ResNet-50 with FPN and RoIAlign, not VGG-16; always 300 proposals, by Fast NMS.",
    ),
    Entry(
        "ssd",
        capan_paper_recipe("ssd"),
        "SSD512 from scratch, with BatchNorm and no L2 norm; negatives are mined over the batch.",
    ),
    Entry(
        "efficientdet",
        capan_paper_recipe("efficientdet", EFFICIENTNET_WEIGHTS, **EFFICIENTNET_SWITCHES),
        "D0. The first BiFPN layer has one projection of P4 and P5, not two.",
    ),
    Entry("ultralytics_peers", capan_paper_recipe("yolov3"), f"Ultralytics' version, with SiLU. {_NEW_HEAD}"),
    Entry("yolov4", capan_paper_recipe("yolov4"), f"{_NEW_HEAD} No DropBlock."),
    Entry("ultralytics_peers", ppl_paper_recipe("yolov5m"), f"Ultralytics' version. {_NEW_HEAD}"),
    Entry("yolov7", ppl_paper_recipe("yolov7"), f"{_NEW_HEAD} No implicit layers."),
    Entry("ultralytics_peers", ppl_paper_recipe("yolov8m")),
    Entry("ultralytics_peers", ppl_paper_recipe("yolo11n")),
    Entry(
        "ultralytics_peers",
        ppl_paper_recipe("yolo26n"),
        "Its one-to-many head with NMS, not its NMS-free head.",
    ),
]

CATALOGUE = {entry.recipe.model: entry for entry in (NANO, *PAPER_MODELS, *PEERS)}


def recipe_for(name: str, /, **overrides: Any) -> Recipe:
    """The model's default recipe with `overrides` on top. Nested settings are merged."""
    if name not in CATALOGUE:
        raise MinefireError(f"There is no model called {name!r}. Choose from: {', '.join(CATALOGUE)}.")
    defaults = CATALOGUE[name].recipe.model_dump()
    merged = {
        key: defaults[key] | value
        if isinstance(value, dict) and isinstance(defaults.get(key), dict)
        else value
        for key, value in overrides.items()
    }
    recipe = validated(Recipe, defaults | merged | {"model": name}, name)
    for switch, value in recipe.switches.items():
        if switch not in defaults["switches"]:
            known = ", ".join(defaults["switches"]) or "none"
            raise MinefireError(f"{name}: there is no switch called {switch!r}. Its switches: {known}.")
        if isinstance(defaults["switches"][switch], bool) and not isinstance(value, bool):
            raise MinefireError(f"{name}: the switch {switch!r} must be true or false.")
    return recipe


def training_code(name: str) -> tuple[str, str]:
    """The modules that train this model, for `code_hash`."""
    return "training.trainer", f"models.detectors.{CATALOGUE[name].family}"
