"""Dense predictions whose box edges are plain distances, for the detectors without DFL."""

from collections.abc import Sequence

from torch import Tensor

from minefire.models.layers.distribution import DenseOutputs, cell_grid, distances_to_boxes, flatten_levels


class DirectOutputs(DenseOutputs):
    """`edge_logits` is [batch, cells, 4]: the distances themselves, in strides."""

    def boxes(self) -> Tensor:
        return distances_to_boxes(self.centres, self.edge_logits.float() * self.strides)


def direct_outputs(
    class_maps: Sequence[Tensor], edge_maps: Sequence[Tensor], strides: Sequence[int]
) -> DirectOutputs:
    return DirectOutputs(
        flatten_levels(class_maps), flatten_levels(edge_maps), *cell_grid(class_maps, strides)
    )
