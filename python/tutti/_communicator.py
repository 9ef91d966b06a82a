"""A group of processes that make collective calls."""

import atexit
import weakref
from collections.abc import Callable

from tutti._collectives import Array, Collectives
from tutti._core import Endpoint, Manner, Request

_open: "weakref.WeakSet[Endpoint]" = weakref.WeakSet()


class Communicator(Collectives[None]):
    """Comes from `spawn`, `from_store` or `from_allgather`. Its own calls block, and release the GIL.

    `start` has the same calls, which return a Request: `comm.start.allreduce(data).wait()`. As in MPI, a
    collective that blocks on one rank must block on all.
    """

    def __init__(self, endpoint: Endpoint, stream_of: Callable[[int], int] | None = None) -> None:
        super().__init__(endpoint, Manner.block, stream_of)
        self._stream_of = stream_of
        self._endpoint = endpoint
        self.rank = endpoint.rank
        self.size = endpoint.size
        self.start: Collectives[Request] = Collectives(endpoint, Manner.start, stream_of)
        self._start_and_wait: Collectives[None] = Collectives(endpoint, Manner.start_and_wait, stream_of)
        _open.add(endpoint)

    def follow_streams(self, stream_of: Callable[[int], int]) -> None:
        """From now on a call on a GPU's arrays follows the work on the stream `stream_of(device)`, not the default."""
        Communicator.__init__(self, self._endpoint, stream_of)

    def receive_from_any(self, out: Array, tag: int = 0) -> int:
        """Receives the first message with this tag that any rank sends, and returns that rank."""
        return self._endpoint.receive_from_any(out, tag)

    def running(self) -> list[Request]:
        """The collectives that have been started and are not over."""
        return self._endpoint.running()

    def split(self, colour: int, key: int = 0) -> "Communicator":
        """Collective. The ranks that give the same colour, in the order of their keys and then of their ranks."""
        return Communicator(self._endpoint.split(colour, key), self._stream_of)

    def duplicate(self) -> "Communicator":
        """Collective. The same ranks, with calls that are independent of this one's."""
        return Communicator(self._endpoint.duplicate(), self._stream_of)

    def set_timeout(self, seconds: float) -> None:
        """For this rank, here and in all communicators of the same origin. Zero means none."""
        self._endpoint.set_timeout(seconds)

    def abort(self) -> None:
        """Closes it at once. Its collectives raise PeerError, on every rank."""
        self._endpoint.abort()

    def close(self) -> None:
        """Lets collectives and sends finish, withdraws receives, and frees its memory."""
        self._endpoint.close(True)

    def __enter__(self) -> "Communicator":  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._endpoint.close(error_type is None)


@atexit.register
def close_all() -> None:
    """Aborts whatever is still running, so that it cannot hold up the exit."""
    for endpoint in list(_open):
        endpoint.close(False)
