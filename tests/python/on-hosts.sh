#!/usr/bin/env bash
# Runs a PyTorch program under torchrun on two hosts made of Linux namespaces, with one rank each. Needs root.
#
#   on-hosts.sh RATE PYTHON PROGRAM [ARG...]        on-hosts.sh 1gbit python benchmarks/python/ddp.py
set -euo pipefail

# The cluster script starts one copy of this on each host, through mpirun. The job itself uses no MPI.
[[ -n ${OMPI_COMM_WORLD_RANK:-} ]] || exec "$(dirname "$0")/../mpi/cluster" 2 1 "$1" "$(readlink -f "$0")" "$(command -v "$2")" "${@:3}"
export GLOO_SOCKET_IFNAME=eth0 UCX_NET_DEVICES=eth0 OMP_NUM_THREADS=1
exec "$1" -m torch.distributed.run --nnodes 2 --node-rank "$OMPI_COMM_WORLD_RANK" --master-addr 10.77.0.1 "${@:2}"
