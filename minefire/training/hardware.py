"""Picks the device and the number format that train fastest here."""

import ctypes
import os
import platform
from dataclasses import dataclass

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h


@dataclass(frozen=True)
class Hardware:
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
    _keep_freed_memory()
    # Emulated bfloat16 is slower than float32.
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return Hardware(torch.device("cpu"), torch.bfloat16 if native else torch.float32)


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel, and faulting them in again can halve the speed."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
