"""Picks the device and the number format that train fastest here."""

import os
from dataclasses import dataclass

import torch

from minefire.core.allocator import keep_freed_memory


@dataclass(frozen=True)
class Hardware:
    """The device and dtype to train with."""

    device: torch.device
    dtype: torch.dtype

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if mixed else None, enabled=mixed)

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "the CPU"
        return f"{name} in {str(self.dtype).removeprefix('torch.')}"


def set_up_hardware() -> Hardware:
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware(device, torch.bfloat16 if native else torch.float16)
    keep_freed_memory()
    # Emulated bfloat16 is slower than float32.
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return Hardware(torch.device("cpu"), torch.bfloat16 if native else torch.float32)
