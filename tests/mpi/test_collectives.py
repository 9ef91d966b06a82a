"""The results of every collective. A layout gives the node of each rank."""

import re

import pytest

from jobs import COLLECTIVES

ONE_NODE = [",".join("0" * ranks) for ranks in (2, 3, 4, 5, 8)]
SEVERAL_NODES = ["0,1", "0,0,1,1", "0,1,1,1,2", "0,1,0,1,0,2", "0.0.0,0.1.1,1,0.0.0,0.1.2"]
SEMANTICS = ["movement", "user_operations", "arithmetic", "progress", "lifetime"]


@pytest.mark.parametrize("layout", ONE_NODE + SEVERAL_NODES)
def test_semantics_and_properties(mpi, on_layout):
    # Without the flag, non-blocking calls across nodes go to the host, and MPICH 4.0 crashes on some that are in place.
    on_layout("taken_by_tutti", "properties", *SEMANTICS, flags=["--offload"] if mpi.mpi == "mpich" else [])


@pytest.mark.parametrize("layout", ["0,0", "0,0,0"])
def test_long_blocks_that_are_copied_once(on_layout):
    on_layout("movement", flags=["--single-copy"])


def test_one_rank(mpi):
    assert mpi.cases(1, "properties", *SEMANTICS, flags=["--report"]).taken.keys() >= COLLECTIVES


@pytest.mark.parametrize("layout", ["0,0", "0,0,0", "0,1,0"])
def test_every_type_and_operation_is_taken(on_layout):
    outcome = on_layout("predefined_types", "properties", flags=["--report"])
    assert outcome.taken.keys() == COLLECTIVES and not outcome.left


@pytest.mark.parametrize("layout", ["0,0", "0,0,0,0", "0,1,0,1,1"])
def test_every_constructor_is_followed(on_layout):
    outcome = on_layout("every_constructor", "collective_in_comm_free", "wildcard_receive", flags=["--report"])
    assert outcome.taken.keys() == COLLECTIVES and not outcome.left


@pytest.mark.parametrize("layout", ["0,0", "0,0,1"])
def test_the_host_takes_the_rest(on_layout):
    left = on_layout("non_commutative_op", "inter_communicator", "neighbourhood", flags=["--report"]).left
    assert "user-defined operation" in left["MPI_Allreduce"]
    assert any("inter-communicator" in why for why in left["MPI_Gatherv"])
    assert left["MPI_Neighbor_*"] == {"neighbourhood collective"}


@pytest.mark.parametrize("layout", ["0,0", "0,1,0"])
def test_files_and_windows(on_layout):
    on_layout("collective_io", "window_served_in_collective", "taken_by_tutti")


@pytest.mark.openmpi
def test_files_through_romio(mpi):
    assert "MPI_Allreduce" in mpi.cases(3, "collective_io", flags=["--report"], OMPI_MCA_io="^ompio").taken


@pytest.mark.parametrize("layout", ["0,0", "0,1", "0,0,0", "0,1,1,0"])
def test_requests(on_layout):
    outcome = on_layout("requests", flags=["--offload", "--report"])
    assert outcome.taken.keys() >= {"MPI_Iallreduce", "MPI_Ibarrier", "MPI_Allreduce_init"}


@pytest.mark.openmpi  # MPICH 4.0 fails on its own persistent collectives in MPI_Testall.
@pytest.mark.parametrize("layout", ["0,1"])
def test_requests_where_the_host_has_those_across_nodes(on_layout):
    on_layout("idle_persistent_request", "mixed_requests")


@pytest.mark.parametrize("layout", ["0,1", "0,0,1,1"])
@pytest.mark.parametrize("flag", ["--offload", "--offload-cores=1"])
def test_semantics_with_offload(on_layout, flag):
    on_layout(*SEMANTICS, flags=[flag])


@pytest.mark.parametrize("layout", ["0,1", "0,1,2"])
def test_compression(on_layout):
    text = on_layout("compressed_by_flag", flags=["--compress", "fp16", "--offload", "--report"]).text
    assert 49 < float(re.search(r"which saved ([\d.]+)%", text)[1]) < 50
    assert 1e-4 < float(re.search(r"at worst (\S+) of a block", text)[1]) <= 2**-11
    assert "did you mean 'fp16'" in on_layout("compressed_by_info_key").text


@pytest.mark.parametrize("layout", ["0,1", "0.0.0,0.1.1,1,0.0.0"])
@pytest.mark.parametrize("leaders", ["node", "socket"])
def test_leaders_that_call_the_host(on_layout, leaders):
    on_layout("back_to_back", "movement", "lifetime", flags=["--host-allreduce", leaders, "--offload"])
