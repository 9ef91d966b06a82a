"""A job for torchrun. It ends with calls still running, and without destroying its process group."""

import torch
import torch.distributed as dist

import tutti.torch  # noqa: F401

dist.init_process_group("tutti")
rank = dist.get_rank()
data = torch.full([500_000], rank + 1.0)
dist.all_reduce(data, async_op=True).get_future().wait()
print(f"rank {rank} has {data.mean():g}\n", end="")
dist.irecv(data, (rank + 1) % dist.get_world_size()).get_future()
dist.irecv(torch.ones(1), tag=1)
