"""The manual's examples in Python."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FRAME = """
import torch.distributed as dist
{}
dist.all_reduce(total := torch.ones(1))
print(total.item())
"""


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def output_of(tmp_path, program, **variables):
    (tmp_path / "example.py").write_text(program)
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), sys.executable, "example.py"]
    return subprocess.run(command, cwd=tmp_path, check=True, text=True, stdout=subprocess.PIPE, timeout=120).stdout


(README,), (START, COMPRESSION, ARRAYS) = examples("README.md"), examples("docs/pytorch.md")
MODEL = "import torch\nmodel = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))\nmodel."


@pytest.mark.parametrize("example", [README, START, COMPRESSION.replace("\nmodel.", f"\n{MODEL}")], ids=range(3))
def test_pytorch(tmp_path, example):
    alone = {"RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 0}
    assert output_of(tmp_path, FRAME.format(example), **alone) == "1.0\n"


def test_arrays(tmp_path):
    assert output_of(tmp_path, ARRAYS).count("1.5") == 4
