"""Each collective of torch.distributed, on Tutti and on Gloo. Run it under torchrun."""

import argparse
import statistics
import warnings
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist
from timing import compare, report

import tutti.torch  # noqa: F401

SIZES = {"8 B": 8, "1 KiB": 1 << 10, "64 KiB": 64 << 10, "1 MiB": 1 << 20, "16 MiB": 16 << 20}


def ping_pong(data: torch.Tensor, group: dist.ProcessGroup) -> None:
    rank = dist.get_rank()
    for call in (dist.send, dist.recv)[:: 1 if rank == 0 else -1] if rank < 2 else ():
        call(data, 1 - rank, group)


def calls(size_bytes: int) -> dict[str, Callable[..., object]]:
    """The size is that of one rank's block."""
    ranks, is_root = dist.get_world_size(), dist.get_rank() == 0
    one = torch.zeros(size_bytes // 4)
    whole, other = torch.zeros(ranks * len(one)), torch.zeros(ranks * len(one))
    blocks = [one.clone() for _ in range(ranks)]
    return {
        "all_reduce": partial(dist.all_reduce, one),
        "broadcast": partial(dist.broadcast, one, 0),
        "reduce": partial(dist.reduce, one, 0),
        "all_gather": partial(dist.all_gather, blocks, one),
        "all_gather_into_tensor": partial(dist.all_gather_into_tensor, whole, one),
        "reduce_scatter": partial(dist.reduce_scatter, one, blocks),
        "reduce_scatter_tensor": partial(dist.reduce_scatter_tensor, one, whole),
        "all_to_all_single": partial(dist.all_to_all_single, other, whole),
        "gather": partial(dist.gather, one, blocks if is_root else None, 0),
        "scatter": partial(dist.scatter, one, blocks if is_root else None, 0),
        "send, recv and back": partial(ping_pong, one),
        "barrier": dist.barrier,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collectives", nargs="*", help="all by default")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    dist.init_process_group("tutti")
    groups = {"tutti": dist.group.WORLD, "gloo": dist.new_group(backend="gloo")}
    table = {label: calls(size) for label, size in SIZES.items()}

    report("Gloo's microseconds / Tutti's = speed-up\n")
    report(f"| Call | {' | '.join(SIZES)} | Geometric mean |\n{'|---' * (len(SIZES) + 2)}|")
    for name in arguments.collectives or table["8 B"]:
        cells, ratios = [], []
        for label in ["8 B"] if name == "barrier" else SIZES:
            actions = {backend: partial(table[label][name], group=group) for backend, group in groups.items()}
            seconds = compare(actions, arguments.rounds, 0.02)
            ratios.append(seconds["gloo"] / seconds["tutti"])
            cells.append(f"{seconds['gloo'] * 1e6:.0f} / {seconds['tutti'] * 1e6:.0f} = {ratios[-1]:.1f}")
        cells += [""] * (len(SIZES) - len(cells))
        report(f"| {name} | {' | '.join(cells)} | {statistics.geometric_mean(ratios):.1f} |")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
