"""Tutti as a backend of torch.distributed. After this import, `init_process_group("tutti")` works."""

from typing import Any

import torch.distributed as dist

from tutti.torch._group import Options, ProcessGroup
from tutti.torch._hook import CompressionState, compression_hook

__all__ = ["CompressionState", "Options", "ProcessGroup", "compression_hook", "register"]


def _create(arguments: Any, options: Options | None) -> ProcessGroup:
    return ProcessGroup(arguments.store, arguments.group_rank, arguments.group_size, arguments.timeout, options)


def register() -> None:
    """Makes the backend known to PyTorch. Importing this module does so."""
    dist.Backend.register_backend("tutti", _create, extended_api=True, devices=["cpu", "cuda"])


register()
