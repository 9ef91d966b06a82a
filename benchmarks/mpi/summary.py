"""Summarises runs of the yardstick.

    summary.py [--from BYTES] [--to BYTES] [--table] PEER.csv...

Each file holds the rows of several runs beside one MPI. A point's figure is its median over the runs.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median

Point = tuple[str, int]


def read(path: Path, least: int, most: int) -> dict[Point, list[float]]:
    """Gives Tutti's time, the library's time and their ratio at each point."""
    runs: dict[Point, list[list[float]]] = defaultdict(list)
    for name, size, *figures in csv.reader(path.read_text().splitlines()):
        if least <= int(size) <= most:
            runs[name, int(size)].append([float(figure) for figure in figures])
    return {point: [median(column) for column in zip(*rows, strict=True)] for point, rows in runs.items()}


def describe(name: str, speedups: dict[Point, float]) -> str:
    worst = sorted(speedups, key=speedups.__getitem__)[:4]
    listed = ", ".join(f"{kind} {size} {speedups[kind, size]:.2f}" for kind, size in worst)
    return f"{name:<14}{geometric_mean(speedups.values()):6.2f}x   lowest: {listed}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="least", type=int, default=0)
    parser.add_argument("--to", dest="most", type=int, default=1 << 62)
    parser.add_argument("--table", action="store_true", help="also print each point beside its best peer")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    peers = {path.stem: read(path, arguments.least, arguments.most) for path in arguments.files}
    for name, points in peers.items():
        print(describe(name, {point: figures[2] for point, figures in points.items()}))
    best = {point: min((peer[point] for peer in peers.values()), key=lambda figures: figures[2]) for point in points}
    print(describe("best of all", {point: figures[2] for point, figures in best.items()}))
    for (kind, size), (tutti, library, speedup) in best.items() if arguments.table else ():
        print(f"{kind:<16}{size:>10}{tutti:12.3f}{library:12.3f}{speedup:7.2f}")


if __name__ == "__main__":
    main()
