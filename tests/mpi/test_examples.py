"""The programs in examples/. Each checks its own answer."""

import pytest

EXAMPLES = [
    (["conjugate_gradient", "classic", "12", "11"], "MPI_Allreduce"),
    (["conjugate_gradient", "pipelined", "12", "11"], "MPI_Iallreduce"),
    (["shortest_paths", "67"], "MPI_Bcast"),
]


@pytest.mark.parametrize("words", [words for words, _ in EXAMPLES])
def test_without_tutti(mpi, words):
    outcome = mpi.run(mpi.job(*[[mpi.programs / words[0], *words[1:]]] * 2))
    assert "2 ranks: right" in outcome.text


@pytest.mark.parametrize("words, call", EXAMPLES)
@pytest.mark.parametrize("layout, flags", [("0,0", []), ("0,0,1", ["--offload"])])
def test_with_tutti(mpi, words, call, layout, flags):
    ranks = len(layout.split(","))
    outcome = mpi.run(mpi.job(*[mpi.rank(*words, flags=["--report", "--node-map", layout, *flags])] * ranks))
    assert f"{ranks} ranks: right" in outcome.text
    assert outcome.taken[call] > 20 and not outcome.left
