"""Buffers and objects through mpi4py, which loads its MPI late and privately."""

from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)
rank, ranks = comm.rank, comm.size

for length in (1, 50_000, 2, 3, 4):
    data = array("d", [rank + 1]) * length
    comm.Allreduce(MPI.IN_PLACE, data)
    assert set(data) == {ranks * (ranks + 1) / 2}

assert comm.bcast({"from": rank}, root=ranks - 1) == {"from": ranks - 1}
assert comm.allgather("x" * rank) == ["x" * peer for peer in range(ranks)]
assert comm.alltoall([(rank, peer) for peer in range(ranks)]) == [(peer, rank) for peer in range(ranks)]


def keep_first(first, result, _datatype):
    memoryview(result)[:] = memoryview(first)


first = array("i", [rank + 7])
comm.Allreduce(MPI.IN_PLACE, first, MPI.Op.Create(keep_first))
assert first[0] == 7

copy, request = comm.Idup()
request.Wait()
MPI.Win.Allocate(8, comm=copy).Free()
print("right")
