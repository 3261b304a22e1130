import copy

import torch

from minefire.models.blocks.conv import CoarseConvBlock


def test_the_gradient_over_a_single_column_is_right_under_bfloat16():
    torch.manual_seed(0)
    block, features, target = (
        CoarseConvBlock(32, 64, stride=2),
        torch.randn(6, 32, 1, 1),
        torch.randn(6, 64, 1, 1),
    )
    reference = copy.deepcopy(block)
    reference(features).backward(target)
    with torch.autocast("cpu", torch.bfloat16):
        output = block(features)
    output.backward(target)
    torch.testing.assert_close(block[0].weight.grad, reference[0].weight.grad)
