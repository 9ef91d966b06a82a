"""Runs a test's body on several ranks. They are forked from one process that has imported PyTorch."""

import functools
import importlib
import inspect
import multiprocessing
import os
import tempfile
import time
from datetime import timedelta

import pytest
import torch.distributed as dist

import tutti.torch  # noqa: F401

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["pytest", "numpy", "tutti.torch", "torch._dynamo", "torch.distributed.fsdp", "torch.distributed.checkpoint"]
)
_SECONDS = 100

# The second is two pretended hosts, which UCX joins.
ONE_HOST, TWO_HOSTS = "0", "0,1,0,1"


def _run(module, name, rank, size, hosts, folder, arguments):
    os.environ["TUTTI_NODE_MAP"] = hosts
    os.chdir(folder)
    dist.init_process_group("tutti", f"file://{folder}/store", timedelta(seconds=_SECONDS), size, rank)
    getattr(importlib.import_module(module), name).body(rank, size, **arguments)
    if dist.is_initialized():
        dist.destroy_process_group()


def on_ranks(size, layouts=(ONE_HOST, TWO_HOSTS), exit_codes=None):
    """The body takes its rank and the size first. It runs with a default process group, in a folder of its own."""

    def decorate(body):
        @functools.wraps(body)
        def test(hosts, **arguments):
            with tempfile.TemporaryDirectory() as folder:
                processes = [
                    _context.Process(
                        target=_run, args=(body.__module__, body.__name__, rank, size, hosts, folder, arguments)
                    )
                    for rank in range(size)
                ]
                for process in processes:
                    process.start()
                deadline = time.monotonic() + _SECONDS
                for process in processes:
                    process.join(max(0, deadline - time.monotonic()))
                codes = [process.exitcode for process in processes]
                for process in processes:
                    process.kill()
            assert codes == (exit_codes or [0] * size)

        rank, _, *rest = inspect.signature(body).parameters.values()
        test.__signature__ = inspect.Signature([rank.replace(name="hosts"), *rest])
        test.body = body
        return pytest.mark.parametrize("hosts", layouts)(test)

    return decorate
