"""How processes that something else has started find each other."""

import itertools
from collections.abc import Callable, Iterable
from typing import Protocol

from tutti import _core
from tutti._communicator import Communicator

Setting = str | float | bool
_LENGTH_BYTES = 4


class Store(Protocol):
    """A key-value store that all ranks see, such as PyTorch's. `get` waits until the key is set."""

    def set(self, key: str, value: bytes, /) -> object: ...

    def get(self, key: str, /) -> bytes: ...


def from_allgather(
    rank: int, size: int, allgather: Callable[[bytes], Iterable[bytes]], **settings: Setting
) -> Communicator:
    """Collective. `allgather` returns every rank's bytes in rank order, as mpi4py's does.

    The settings are the flags of `tutti run`, as in `compress="bf16"`.
    """
    texts = {name.replace("_", "-"): str(value) for name, value in settings.items()}
    return Communicator(_core.connect(rank, size, allgather, texts))


def from_store(store: Store, rank: int, size: int, *, name: str = "tutti", **settings: Setting) -> Communicator:
    """Collective. Each communicator that is made through one store needs a name of its own."""
    rounds = itertools.count()

    # Through rank 0, so that the store's work grows with the ranks and not with their square.
    def allgather(own: bytes) -> list[bytes]:
        key = f"{name}/{next(rounds)}"
        if rank != 0:
            store.set(f"{key}/{rank}", own)
            return _unpack(store.get(key))
        parts = [own, *(store.get(f"{key}/{other}") for other in range(1, size))]
        store.set(key, b"".join(len(part).to_bytes(_LENGTH_BYTES, "little") + part for part in parts))
        return parts

    return from_allgather(rank, size, allgather, **settings)


def _unpack(packed: bytes) -> list[bytes]:
    parts, end = [], 0
    while end < len(packed):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(packed[end:start], "little")
        parts.append(packed[start:end])
    return parts
