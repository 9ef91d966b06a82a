"""The sum of sparse tensors, which DDP needs for embeddings with sparse gradients."""

import torch
from torch import Tensor

from tutti._collectives import Op
from tutti._communicator import Communicator
from tutti._errors import ArgumentError


def allreduce_sparse(communicator: Communicator, tensor: Tensor, op: Op, factor: object) -> None:
    """In place, and blocking. Every rank gathers every rank's entries and adds them up."""
    if op != "sum" or factor is not None:
        raise ArgumentError("sparse tensors can be reduced only by SUM")
    own = tensor.detach().coalesce().cpu()
    lengths = torch.empty(communicator.size, dtype=torch.int64, device="cpu")
    communicator.allgather(torch.tensor(own.values().shape[0], device="cpu"), lengths)

    def gathered(rows: Tensor) -> Tensor:
        everyones = rows.new_empty(int(lengths.sum()), *rows.shape[1:])
        communicator.allgather(rows, list(everyones.split(lengths.tolist())), compress="none")
        return everyones

    indices, values = gathered(own.indices().t()).t(), gathered(own.values())
    total = torch.sparse_coo_tensor(indices, values, own.shape, device=tensor.device, check_invariants=True)
    with torch.no_grad():
        tensor.copy_(total.coalesce())
