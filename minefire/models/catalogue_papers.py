"""The two papers' models and their baselines, with the papers' settings."""

from minefire.models.entry import Entry
from minefire.models.recipe import Recipe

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


def _anchor_free(model: str, note: str = "", **switches: bool | str) -> Entry:
    recipe = capan_paper_recipe(model, EFFICIENTNET_WEIGHTS, **switches, **EFFICIENTNET_SWITCHES)
    return Entry("anchor_free", recipe, note)


PAPER_MODELS = [
    _yolov9("ppl-yolo-fc", changed=True),
    _yolov9("yolov9m", changed=False),
    _anchor_free("capan", neck="capan", eca="II", dfl=True),
    _anchor_free(
        "fcos",
        "Has capan's EfficientNet-B0, size ranges and CIoU, not ResNet-50 and GIoU.",
        neck="fpn",
        eca="none",
        dfl=False,
    ),
]
