"""Plots a trained CAPAN detector's ECA weights and DFL edge distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import Tensor

from minefire.core.boxes import box_iou
from minefire.core.images import read_image
from minefire.core.letterbox import letterbox
from minefire.data.dataset import Sample
from minefire.evaluation.charts import COLOURS, as_png, styled
from minefire.evaluation.images import Evaluation
from minefire.metrics.matching import match
from minefire.models.blocks.eca import ECA
from minefire.models.heads.dense import DenseOutputs
from minefire.models.network import SIZE_MULTIPLE
from minefire.studies.report import Diagram
from minefire.training.batches import network_input, to_rgb
from minefire.training.trained import TrainedModel

_EDGES = ("Left", "Top", "Right", "Bottom")


def visualise_capan(trained: TrainedModel, evaluation: Evaluation) -> list[Diagram]:
    """Shows, for each class, the image of the model's most confident hit."""
    views = []
    matches = match(evaluation.samples, evaluation.detections, evaluation.classes)
    for class_id, matched in enumerate(matches.values()):
        if len(matched.images):
            best = matched.hits[:, 0].argmax()
            views.append(_View(trained, evaluation.samples[matched.images[best]], class_id))
    diagrams = []
    if views and views[0].attention:
        explanation = (
            "The channels of the finest level that ECA weighs most and least, and its weight for each "
            "channel of each level. The images are those of capan's most confident hit of each class."
        )
        diagrams.append(Diagram("ECA's channel maps", explanation, _attention_chart(views)))
    if views and trained.recipe.switches["dfl"]:
        explanation = (
            "DFL predicts a distribution over the distance from a cell (the dot) to each edge of its box. "
            "A broad one marks an uncertain edge. The dashed line is the nearest label's edge."
        )
        diagrams.append(Diagram("DFL's edge distributions", explanation, _edge_chart(views)))
    return diagrams


class _View:
    """One image's pass through the network, and its best cell for one class."""

    def __init__(self, trained: TrainedModel, sample: Sample, class_id: int) -> None:
        network, size = trained.network, trained.recipe.image_size
        frame = letterbox(read_image(sample.path), size, SIZE_MULTIPLE)
        self.pixels = to_rgb(frame.pixels)
        self.labels = sample.boxes[sample.class_ids == class_id] * np.array(frame.scale * 2, np.float32)
        self.class_name = trained.classes[class_id]
        self.attention: list[tuple[Tensor, Tensor]] = []  # For each level: maps [C, H, W] and weights [C]

        def record(layer: Any, inputs: tuple[Tensor], _: Tensor) -> None:
            self.attention.append((inputs[0][0], layer.channel_weights(inputs[0])[0]))

        hooks = [layer.register_forward_hook(record) for layer in network.modules() if isinstance(layer, ECA)]
        with torch.no_grad():
            outputs = network(network_input(torch.from_numpy(self.pixels[None])))
            boxes, scores = network.decode(outputs)
        for hook in hooks:
            hook.remove()
        self.attention.sort(key=lambda level: -level[0].numel())
        self.dense: DenseOutputs = outputs.dense
        self.cell = int(scores[0, :, class_id].argmax())
        self.box = boxes[0, self.cell].numpy()


def _show(axes: Axes, image: Any, title: str) -> None:
    axes.imshow(image, cmap="magma")
    axes.set_title(title, fontsize=8)
    axes.axis("off")


@styled()
def _attention_chart(views: Sequence[_View]) -> bytes:
    figure = Figure((11, 2 * len(views)))
    rows = figure.subplots(len(views), 6, squeeze=False, width_ratios=[1, 1, 1, 1, 1, 2.2])
    for view, (photo, *map_axes, levels) in zip(views, rows, strict=True):
        _show(photo, view.pixels, view.class_name)
        maps, weights = view.attention[0]
        ranked = weights.argsort(descending=True).tolist()
        for axes, channel in zip(map_axes, ranked[:2] + ranked[-2:], strict=True):
            _show(axes, maps[channel], f"channel {channel}\nweight {weights[channel]:.2f}")
        all_weights = torch.stack([weights for _, weights in view.attention])
        figure.colorbar(levels.imshow(all_weights, aspect="auto", interpolation="nearest"), label="Weight")
        levels.set_yticks(range(len(all_weights)), [f"P{3 + level}" for level in range(len(all_weights))])
        levels.set_xlabel("Channel")
        levels.grid(False)
    return as_png(figure)


@styled()
def _edge_chart(views: Sequence[_View]) -> bytes:
    figure = Figure((11, 2.2 * len(views)))
    for view, (photo, *edge_axes) in zip(views, figure.subplots(len(views), 5, squeeze=False), strict=True):
        centre, stride = view.dense.centres[view.cell].numpy(), float(view.dense.strides[view.cell])
        x1, y1, x2, y2 = view.box
        _show(photo, view.pixels, view.class_name)
        photo.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=COLOURS[5], linewidth=1.5))
        photo.plot(*centre, "o", color=COLOURS[5], markersize=4)
        probabilities = view.dense.edge_logits[0, view.cell].softmax(-1).numpy()
        for axes, edge, bins in zip(edge_axes, _EDGES, probabilities, strict=True):
            axes.bar(np.arange(len(bins)) * stride, bins, width=0.8 * stride, color=COLOURS[1])
            axes.set(title=edge, xlabel="Pixels from the cell", ylim=(0, 1))
        if len(view.labels):
            label = view.labels[box_iou(view.box[None], view.labels).argmax()]
            for axes, distance in zip(edge_axes, [*(centre - label[:2]), *(label[2:] - centre)], strict=True):
                axes.axvline(distance, color=COLOURS[0], linestyle="--")
    return as_png(figure)
