"""Content-aware upsampling (Wang et al., CARAFE): equations 11 to 15 of the PPL-YOLO-F-C paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

KERNEL, FACTOR, COMPRESSION = 3, 2, 4


class CARAFE(nn.Module):
    """Upsamples by two, with a kernel predicted for each output pixel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.compress = nn.Conv2d(channels, channels // COMPRESSION, 1)  # Equation 11
        # Equation 12's unfold and 1×1 convolution together are one k×k convolution.
        self.encode = nn.Conv2d(channels // COMPRESSION, FACTOR**2 * KERNEL**2, KERNEL, padding=KERNEL // 2)

    def forward(self, features: Tensor) -> Tensor:
        batch, channels, height, width = features.shape
        logits = self.encode(self.compress(features)).permute(0, 2, 3, 1)
        kernels = logits.reshape(-1, FACTOR**2, KERNEL**2).softmax(-1)  # Equation 13

        # The four pixels made from one cell share its window, so it is gathered before upsampling.
        padded = F.pad(features, [KERNEL // 2] * 4).permute(0, 2, 3, 1)
        shifts = [slice(start, start + 1 - KERNEL or None) for start in range(KERNEL)]
        windows = torch.cat([padded[:, rows, columns] for rows in shifts for columns in shifts], dim=-1)
        pixels = kernels @ windows.reshape(-1, KERNEL**2, channels)  # Equations 14 and 15

        by_row = pixels.reshape(-1, width, FACTOR, FACTOR * channels).transpose(1, 2)
        return by_row.reshape(batch, FACTOR * height, FACTOR * width, channels).permute(0, 3, 1, 2)
