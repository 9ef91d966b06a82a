"""Collective communication on NumPy and DLPack arrays. For PyTorch, import tutti.torch."""

from tutti._collectives import Collectives, Format, Op
from tutti._communicator import Communicator
from tutti._core import ErrorFeedback, Request
from tutti._core import version as __version__
from tutti._errors import ArgumentError, DisagreementError, Error, PeerError
from tutti._spawn import spawn
from tutti._startup import Store, from_allgather, from_store

__all__ = [
    "ArgumentError",
    "Collectives",
    "Communicator",
    "DisagreementError",
    "Error",
    "ErrorFeedback",
    "Format",
    "Op",
    "PeerError",
    "Request",
    "Store",
    "__version__",
    "from_allgather",
    "from_store",
    "spawn",
]
