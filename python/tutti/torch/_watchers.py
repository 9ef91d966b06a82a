"""The threads that complete futures."""

import atexit
import os
import queue
import threading
from collections.abc import Callable

from tutti._communicator import close_all

_jobs: "queue.SimpleQueue[Callable[[], None] | None]" = queue.SimpleQueue()
_idle = threading.Semaphore(0)
_threads: list[threading.Thread] = []


def _forget() -> None:
    """A forked child has none of the threads."""
    global _jobs, _idle, _threads
    _jobs, _idle, _threads = queue.SimpleQueue(), threading.Semaphore(0), []


os.register_at_fork(after_in_child=_forget)


def watch(job: Callable[[], None]) -> None:
    """Runs `job` on a thread that has nothing else to do, because a future's callback may wait for another future.

    A ThreadPoolExecutor would do the same, but at exit it waits for its jobs before anything can abort them.
    """
    _jobs.put(job)
    if not _idle.acquire(blocking=False):
        thread = threading.Thread(target=_serve, name="tutti-watcher", daemon=True)
        thread.start()
        _threads.append(thread)


def _serve() -> None:
    while job := _jobs.get():
        job()
        del job
        _idle.release()


@atexit.register
def _stop() -> None:
    close_all()
    for _ in _threads:
        _jobs.put(None)
    for thread in _threads:
        thread.join()
