"""Runs other people's programs with and without Tutti in turn, compares their answers, and prints their times."""

import argparse
import math
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from catalogue import HERE, Program, programs

LAUNCHERS = {
    "host": "mpirun.openmpi --allow-run-as-root -mca btl self,vader -mca pml ob1 -mca oob_tcp_if_include lo -np 2".split(),
    "cluster": [str(HERE.parents[1] / "tests/mpi/cluster"), "2", "1", "1gbit"],
}


@dataclass
class Outcome:
    seconds: float
    answer: list[float]
    text: str


def run(program: Program, launcher: list[str], prefix: list[str]) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program.prepare(folder)
        start = time.perf_counter()
        ended = subprocess.run([*launcher, *prefix, *program.command], cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        text = ended.stdout + ended.stderr + ((folder / program.log).read_text() if program.log else "")
    answer = [float(number) for number in re.findall(program.answer, text)]
    if ended.returncode != 0 or not answer:
        sys.exit(f"{text}\n{program.name} ended with status {ended.returncode}, after {len(answer)} answers")
    if program.times:
        seconds = geometric_mean(float(micros) for micros in re.findall(program.times, text)) * 1e-6
    return Outcome(seconds, answer, text)


def calls_in(report: str) -> list[int]:
    """Those that Tutti took, and those that it left."""
    taken, _, left = report.partition("Taken by Tutti")[2].partition("Left to the host MPI")
    return [sum(map(int, re.findall(r"(?m)^  MPI_\S+ +(\d+)", part))) for part in (taken, left)]


def compare(program: Program, launcher: list[str], tutti: str, rounds: int) -> str:
    reported = run(program, launcher, [tutti, "run", "--report"])
    # In a fixed order, one side may always get the pages that a hypervisor has just taken back.
    dice = random.Random(0)
    pairs = []
    for _ in range(rounds):
        outcomes = {ours: run(program, launcher, [tutti, "run"] if ours else []) for ours in dice.sample([0, 1], 2)}
        pairs.append((outcomes[0], outcomes[1]))
    expected = pairs[0][0].answer
    for outcome in (reported, *(ours for _, ours in pairs)):
        if len(outcome.answer) != len(expected) or not all(
            math.isclose(*both, rel_tol=program.tolerance) for both in zip(outcome.answer, expected, strict=True)
        ):
            sys.exit(f"{program.name} answers {outcome.answer} with Tutti, and {expected} without")
    taken, left = calls_in(reported.text)
    if taken == 0:
        sys.exit(f"Tutti took none of the calls of {program.name}")
    seconds = median(ours.seconds for _, ours in pairs)
    speedup = median(theirs.seconds / ours.seconds for theirs, ours in pairs)
    return f"{taken} | {left} | {f'{seconds * 1e6:.2f} µs' if program.times else f'{seconds:.2f} s'} | {speedup:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the programs whose names start with one of these")
    parser.add_argument("--tutti", type=Path, default=HERE.parents[1] / "build/bin/tutti")
    parser.add_argument("--peers", type=Path, default=HERE.parents[1] / "build-peers")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--on", choices=LAUNCHERS, action="append", help="by default both; cluster needs root")
    arguments = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print("| Program | On | Calls taken | Calls left | With Tutti | Speedup |\n|---|---|--:|--:|--:|--:|")
    for program in programs(arguments.peers.resolve()):
        for place in arguments.on or LAUNCHERS:
            if not program.name.startswith(tuple(arguments.names or [""])) or (program.launcher and place != "host"):
                continue
            launcher = program.launcher or LAUNCHERS[place]
            row = compare(program, launcher, str(arguments.tutti.resolve()), arguments.rounds)
            print(f"| {program.name} | {place} | {row} |", flush=True)


if __name__ == "__main__":
    main()
