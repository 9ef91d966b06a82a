"""The communicator without PyTorch."""

import array
import os
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tutti
from tutti._communicator import close_all


class OnlyDlpack:
    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **keywords):
        return self.data.__dlpack__(**keywords)


def every_call(comm):
    rank, size = comm.rank, comm.size
    comm.allreduce(data := np.full((2, 3), rank + 1j))
    assert_array_equal(data, 3 + 3j)
    comm.allreduce(np.broadcast_to(np.uint16(rank), 4), out := np.empty(4, np.uint16), op="max")
    assert_array_equal(out, 2)
    comm.allreduce(OnlyDlpack(data := np.arange(6.0) * rank), op="avg")
    assert_array_equal(data, np.arange(6))
    comm.reduce(np.array([rank + 1]), out := np.zeros(1, int), root=1, op="product")
    assert out == (6 if rank == 1 else 0)
    comm.scan(np.array([rank + 1]), out)
    assert out == [1, 3, 6][rank]
    comm.scan(np.array([rank + 1]), out, exclusive=True)
    assert out == [1, 1, 3][rank]
    comm.broadcast(data := array.array("d", [rank] * 2), 2)
    assert data.tolist() == [2, 2]
    comm.allgather(b"abc"[: rank + 1], out := bytearray(6), counts=[1, 2, 3])
    assert out == b"aababc"
    comm.gather(np.arange(2)[::-1] + rank, out := np.zeros((size, 2), int, order="F") if rank == 0 else None)
    assert rank != 0 or out.tolist() == [[1, 0], [2, 1], [3, 2]]
    comm.scatter(np.arange(3) if rank == 2 else None, out := np.empty(rank, int), 2, counts=[0, 1, 2])
    assert out.tolist() == [[], [0], [1, 2]][rank]
    comm.alltoall(np.arange(size) + 10 * rank, out := np.empty(size, int))
    assert_array_equal(out, 10 * np.arange(size) + rank)
    comm.reduce_scatter(np.arange(6), out := np.empty(rank + 1, int), counts=[1, 2, 3])
    assert out.tolist() == [[0], [3, 6], [9, 12, 15]][rank]

    sent = comm.start.send(np.full(100000, rank), (rank + 1) % size, tag=3)
    out = np.empty(100000, int)
    assert comm.receive_from_any(out, tag=3) == out[-1] == (rank - 1) % size
    assert sent.wait() and sent.test()
    with comm.split(rank % 2, -rank) as part, part.duplicate() as twin:
        twin.allgather(np.array(rank), out := np.empty(twin.size, int))
    assert "torch" not in sys.modules
    return out.tolist()


@pytest.mark.parametrize("hosts", ["0", "0,1,0"])
def test_every_call(hosts):
    assert tutti.spawn(every_call, 3, node_map=hosts) == [[2, 0], [1], [2, 0]]


def every_numpy_type(comm):
    for code in "?bBhHiIlLqQefdFD":
        values = (np.arange(6).reshape(2, 3) * 60 - 100 * comm.rank).astype(code)
        op = "sum" if code in "FD" else "max"
        comm.allreduce(values, read_directly := np.empty_like(values), op=op)
        comm.allreduce(OnlyDlpack(values), OnlyDlpack(exported := np.empty_like(values)), op=op)
        assert_array_equal(read_directly, exported)
        comm.allreduce(values, OnlyDlpack(exported), op=op)  # It would refuse two types.


def test_numpy_arrays_are_read_as_dlpack_describes_them():
    tutti.spawn(every_numpy_type, 2)


def block_on_one_rank(comm):
    comm.barrier() if comm.rank == 0 else comm.start.barrier().wait()


def test_a_blocking_call_does_not_match_a_started_one():
    with pytest.raises(tutti.DisagreementError, match="rank 0 is in barrier, rank 1 in ibarrier"):
        tutti.spawn(block_on_one_rank, 2)


def pass_a_blocked_call(comm, ending):
    with comm.duplicate() as other:
        for _ in range(8):
            other.barrier()
        if comm.rank == 1:
            other.receive(bytearray(1), 0)
            return comm.barrier()

        def interrupt():
            time.sleep(0.1)
            other.send(b"x", 1)
            other.abort() if ending == "abort" else other.__exit__(KeyError)

        (thread := threading.Thread(target=interrupt)).start()
        with pytest.raises(tutti.Error, match="rank 0 has aborted|closed"):
            other.barrier()
        thread.join()
        comm.barrier()


@pytest.mark.parametrize("ending", ["abort", "exception"])
def test_another_thread_may_send_and_abort_while_one_blocks(ending):
    tutti.spawn(partial(pass_a_blocked_call, ending=ending), 2, timeout=30)


def fail_on_one_rank(comm):
    if comm.rank == 1:
        raise KeyError("mine")
    comm.barrier()


def test_spawn_raises_the_cause():
    with pytest.raises(KeyError, match="mine"):
        tutti.spawn(fail_on_one_rank, 2)


@pytest.fixture
def alone():
    with tutti.from_allgather(0, 1, lambda own: [own]) as comm:
        yield comm


def test_bad_arguments(alone):
    data = np.ones(4)
    for text, call in {
        "a writable array": lambda: alone.allreduce(np.broadcast_to(1.0, 4)),
        "writable array of": lambda: alone.allreduce(data, np.frombuffer(bytes(32))),
        "this ndarray is not one": lambda: alone.allreduce(data.astype(object)),
        "this str is not one": lambda: alone.allreduce("text", data),
        "array of numbers": lambda: alone.allreduce(data.astype(">f8")),
        "no operation 'mean'; choose from sum": lambda: alone.allreduce(data, op="mean"),
        "no format 'int4'": lambda: alone.allreduce(data, compress="int4"),
        "a list was given": lambda: alone.allreduce([data]),
        "avg is not defined on bool": lambda: alone.allreduce(data > 0, op="avg"),
        "2 counts for 1 ranks": lambda: alone.allgather(data, data, counts=[2, 2]),
        "did you mean 'timeout'": lambda: tutti.from_allgather(0, 1, lambda own: [own], time_out=1),
        "must return 2 parts": lambda: tutti.from_allgather(0, 2, lambda own: [own]),
        "no rank 2": lambda: tutti.from_allgather(2, 2, lambda own: [own]),
    }.items():
        with pytest.raises(tutti.ArgumentError, match=text):
            call()
    alone.close()
    with pytest.raises(tutti.ArgumentError, match="closed"):
        alone.barrier()


def test_arrays_are_let_go(alone):
    data = np.ones(4)
    references = sys.getrefcount(data)
    alone.allreduce(data)
    request = alone.start.allreduce(data)
    request.wait()
    assert sys.getrefcount(data) == references
    alone.start.allreduce(data)
    alone.close()
    assert sys.getrefcount(data) == references


def drop_the_communicator(comm):
    data = np.ones(4)
    if comm.rank == 1:
        comm.receive(np.empty(1), 0)
    request = comm.duplicate().start.allreduce(data)
    if comm.rank == 0:
        comm.send(np.empty(1), 1)
    request.wait()
    return data.tolist()


def test_a_request_keeps_its_communicator():
    assert tutti.spawn(drop_the_communicator, 2) == [[2] * 4] * 2


def leave_a_request_behind(comm):
    request = comm.duplicate().start.receive(np.empty(1), 1 - comm.rank)
    close_all()
    with pytest.raises(tutti.PeerError, match="aborted"):
        request.wait()


def test_the_exit_ends_a_request_that_has_outlived_its_communicator():
    tutti.spawn(leave_a_request_behind, 2, timeout=30)


def withdraw_calls(comm):
    data = np.arange(1000.0)
    twin = comm.duplicate()
    if comm.rank == 0:
        requests = [twin.start.receive(data[::2], 1), twin.start.allreduce(np.ones(500), data[1::2], op="avg")]
        twin.abort()
        for request in requests:
            with pytest.raises(tutti.PeerError):
                request.wait()
    comm.barrier()
    assert_array_equal(data, np.arange(1000.0))


def test_a_failed_call_leaves_a_strided_array_alone():
    tutti.spawn(withdraw_calls, 2)


def drop_requests(comm):
    data = np.ones(4)
    references = sys.getrefcount(data)
    for next_call in (lambda: comm.start.barrier().wait(), comm.barrier):
        comm.start.allreduce(data)
        while comm.running():
            time.sleep(0.001)
        next_call()
        assert sys.getrefcount(data) == references
    comm.start.allreduce(data[::2], op="product")
    while data[2] != 4:
        time.sleep(0.001)


def test_a_dropped_request_finishes_and_is_let_go():
    tutti.spawn(drop_requests, 2)


def fork_a_child(comm):
    comm.start.barrier().wait()
    if (child := os.fork()) == 0:
        with pytest.raises(tutti.ArgumentError, match="forked child"):
            comm.barrier()
        comm.close()
        os._exit(7)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    comm.barrier()
    return code


def test_a_forked_child_leaves_the_job_alone():
    assert tutti.spawn(fork_a_child, 2) == [7, 7]


def loaded_ucx(comm):
    with open("/proc/self/maps") as maps:
        return "libucp" in maps.read()


def test_ucx_is_needed_only_across_hosts(tmp_path, monkeypatch):
    (tmp_path / "libucp.so.0").write_text("not a library")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert tutti.spawn(loaded_ucx, 2) == [False, False]
    with pytest.raises(tutti.Error, match="spans hosts, which needs UCX, but on rank 0 UCX .* cannot be loaded"):
        tutti.spawn(loaded_ucx, 2, node_map="0,1")
