"""A prefix for keys that no earlier process group has used."""

import time
import uuid
from datetime import timedelta
from typing import Any

from tutti._errors import PeerError


def fresh_name(store: Any, rank: int, size: int, timeout: timedelta) -> str:
    """Collective. PyTorch reuses the keys of a destroyed group, and torchrun its store after a restart.

    So the name that a rank finds may be stale. It counts only once rank 0 has answered this very rank under it.
    """
    own = uuid.uuid4().hex
    deadline = time.monotonic() + timeout.total_seconds()

    def pause(seconds: float, absent: int) -> float:
        if time.monotonic() > deadline:
            raise PeerError(f"rank {rank} timed out while making a process group; rank {absent} never arrived")
        time.sleep(seconds)
        return min(1.5 * seconds, 0.1)

    nap = 0.001
    if rank == 0:
        store.set("tutti", own)
        for other in range(1, size):
            while not store.check([f"{own}/hello/{other}"]):
                nap = pause(nap, other)
            store.set(f"{own}/welcome/{store.get(f'{own}/hello/{other}').decode()}", "")
        return own
    name = ""
    while not store.check([f"{name}/welcome/{own}"]):
        if store.check(["tutti"]) and (latest := store.get("tutti").decode()) != name:
            name, nap = latest, 0.001
            store.set(f"{name}/hello/{rank}", own)
        nap = pause(nap, 0)
    return name
