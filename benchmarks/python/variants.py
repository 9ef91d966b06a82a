"""The ways to average a model's gradients that the benchmarks compare."""

from typing import cast

import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.nn.parallel import DistributedDataParallel

from tutti import Format
from tutti.torch import CompressionState, Options, compression_hook

HELP = "gloo, tutti, option-FORMAT, hook-FORMAT, or silent (DDP that sends nothing)"


def distribute(model: nn.Module, variant: str) -> nn.Module:
    kind, _, format = variant.partition("-")
    if kind not in ("gloo", "tutti", "option", "hook", "silent"):
        raise SystemExit(f"a variant is {HELP}, not {variant}")
    options = Options(compress=format) if kind == "option" else None
    group = dist.new_group(backend="gloo" if kind == "gloo" else "tutti", pg_options=options)
    model = DistributedDataParallel(model, process_group=group)
    if kind == "hook":
        model.register_comm_hook(CompressionState(cast(Format, format), group), compression_hook)
    if kind == "silent":
        model.register_comm_hook(None, noop_hook)
    return model
