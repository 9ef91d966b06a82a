"""Jobs that follow plans from `tutti plan`."""

import subprocess

import pytest


def plan(mpi, topology, collective, *options):
    name = f"{collective}.json"
    mpi.run([mpi.tutti, "plan", "--topology", topology, "--collective", collective, "--output", name, *options])
    return name


@pytest.mark.openmpi
@pytest.mark.parametrize("flags", [["--node-map", "0,1,2,3"], ["--plan-stepped"]], ids=["pipelined", "stepped"])
def test_cases_with_a_plan_for_each_collective(mpi, flags):
    files = [plan(mpi, "ring:4", name) for name in ("scatter", "gather", "broadcast", "allgather")]
    gossip = plan(mpi, "ring:4", "alltoall", "--method", "rings", "--format", "gossip")
    flags = [*flags, "--plan", ",".join(files), "--plan", gossip, "--plan-from", "64", "--segment", "4K"]
    mpi.cases(4, "random_calls", "random_datatypes", "in_place", "zero_counts", flags=flags)


def test_a_plan_for_other_ranks_stops_the_job(mpi):
    outcome = mpi.attempt(mpi.job(*[mpi.rank("sums", flags=["--plan", plan(mpi, "dgx1", "gather")])] * 2))
    assert outcome.status != 0 and outcome.text.count("gather.json: it is for 8 ranks, and there are 2") == 1


def test_the_front_end_links_no_solver(mpi):
    (module,) = mpi.tutti.parents[1].glob(f"lib*/**/libtutti-{mpi.mpi}.so")
    libraries = subprocess.check_output(["ldd", module], text=True)
    assert "libhwloc" in libraries and "Clp" not in libraries and "Coin" not in libraries
