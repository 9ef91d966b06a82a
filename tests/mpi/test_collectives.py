"""The results of every collective. A layout gives the node of each rank."""

import pytest
from jobs import COLLECTIVES

ONE_NODE = [",".join("0" * ranks) for ranks in range(2, 9)]
SEVERAL_NODES = ["0,1", "0,0,1,1", "0,1,1,1,2", "0,1,0,1,0,2", "0.0.0,0.1.1,1,0.0.0,0.1.2"]
SEMANTICS = ["movement", "user_operations", "arithmetic", "progress", "lifetime"]


@pytest.mark.parametrize("layout", ONE_NODE + SEVERAL_NODES)
def test_semantics_and_properties(on_layout):
    on_layout("taken_by_tutti", "properties", *SEMANTICS)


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
