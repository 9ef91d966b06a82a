"""What a user types."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import tutti

HERE = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("tutti")


def output_of(*words):
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE, timeout=120).stdout


def test_the_command():
    assert tutti.__version__ in output_of(COMMAND, "--version")
    status = output_of(COMMAND, "run", "cat", "/proc/self/status", "/proc/self/maps")
    assert "libtutti-preload" in status
    assert int(re.search(r"SigIgn:\s*(\w+)", status)[1], 16) & 1 << 12 == 0, "SIGPIPE is ignored"


def test_the_types_are_installed():
    assert {"py.typed", "_core.pyi"} <= {file.name for file in Path(tutti.__file__).parent.iterdir()}


def test_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", port]
    output = output_of(*launcher, "--nproc-per-node", "2", HERE / "torchrun_job.py")
    assert sorted(output.splitlines()) == ["rank 0 has 3", "rank 1 has 3"]


def test_torchrun_on_two_hosts():
    if not shutil.which("tc") or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode != 0:
        pytest.skip("needs root and iproute2")
    output = output_of(HERE / "on-hosts.sh", "1gbit", sys.executable, HERE / "torchrun_job.py")
    assert sorted(output.splitlines()) == ["rank 0 has 3", "rank 1 has 3"]
