"""Hands tensors to the core, through a copy in host memory where it cannot take them as they are."""

import threading
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from tutti._errors import ArgumentError

# Older versions of PyTorch cannot export these. They are moved as bytes.
_EXOTIC = frozenset(
    dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and dtype.is_floating_point and dtype.itemsize == 1
)


class _Result:
    def __init__(self, tensor: Tensor, host: Tensor) -> None:
        self._tensor = tensor
        self._host: Tensor | None = host
        self._lock = threading.Lock()

    def deliver(self) -> None:
        """Only the first time, because the program may have changed the tensor since."""
        with self._lock:
            if self._host is not None:
                with torch.inference_mode(), self._side_stream():
                    self._tensor.copy_(self._host)
            self._host = None

    def _side_stream(self) -> Any:
        return torch.cuda.stream(torch.cuda.Stream(self._tensor.device)) if self._tensor.is_cuda else nullcontext()


class Staging:
    """The tensors of one call.

    A CUDA tensor is read in the order of the current stream, and the caller waits for that. Results go back on another
    stream, and are complete by the time the call is over. So any stream may use them from then on.
    """

    __slots__ = ("_reduces", "_returns")

    def __init__(self, reduces: bool = False) -> None:
        self._reduces = reduces
        self._returns: list[_Result] = []

    def input(self, tensor: Tensor) -> Any:
        return self.output(tensor, read=True, written=False)

    def output(self, tensor: Tensor, read: bool = False, written: bool = True) -> Any:
        """A DLPack capsule for the tensor, or for its copy."""
        # A subclass with its own dispatch, such as a functional collective's result, may hold its data elsewhere.
        wraps = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
        if wraps or not tensor.is_cpu or tensor.is_neg() or tensor.is_conj():
            tensor = self._stand_in(tensor, read, written)
        if tensor.dtype in _EXOTIC:
            if self._reduces:
                raise ArgumentError(f"{tensor.dtype} can be moved but not reduced")
            tensor = tensor.view(torch.uint8)
        return to_dlpack(tensor)

    def inputs(self, tensors: list[Tensor]) -> list[Any]:
        return [self.input(tensor) for tensor in tensors]

    def outputs(self, tensors: list[Tensor]) -> list[Any]:
        return [self.output(tensor) for tensor in tensors]

    def _stand_in(self, tensor: Tensor, read: bool, written: bool) -> Tensor:
        if not (tensor.is_cpu or tensor.is_cuda):
            raise ArgumentError(f"Tutti takes CPU and CUDA tensors, and this one is on {tensor.device}")
        tensor = tensor.detach()
        host = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=tensor.is_cuda)
        if read:
            host.copy_(tensor)
        elif tensor.is_cuda:
            # Kernels that are still queued may use the memory which the result will overwrite.
            torch.cuda.current_stream(tensor.device).synchronize()
        if written:
            self._returns.append(_Result(tensor, host))
        return host

    def adopt(self, other: "Staging") -> None:
        self._returns += other._returns

    def finish(self) -> None:
        """Once the call is over, on any threads."""
        for result in self._returns:
            result.deliver()
