// Communicators from MPI's. Works with any MPI, with or without `tutti run`.
#pragma once

#include "tutti/mpi_fabric.hpp"
#include "tutti/tutti.hpp"  // IWYU pragma: export

namespace tutti {

/// Collective over an intra-communicator. The result has the same ranks, and does not depend on `comm` afterwards. Make
/// one, and split it for subgroups: each takes 4 MiB of shared memory a rank.
inline Communicator from_mpi(MPI_Comm comm, const SettingValues& settings = {}) {
  int started = 0, between_groups = 1;
  PMPI_Initialized(&started);
  if (started != 0 && comm != MPI_COMM_NULL) PMPI_Comm_test_inter(comm, &between_groups);
  if (between_groups != 0) throw Error(Error::Kind::argument, "from_mpi needs an intra-communicator, after MPI_Init");
  return Communicator(std::make_shared<MpiFabric>(comm), settings);
}

}  // namespace tutti
