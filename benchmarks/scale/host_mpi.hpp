// SMPI's models of the collectives of real MPI libraries.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tutti::simulated {

/// The seconds that an allreduce of each size takes on full nodes. `library` is SMPI's name: "ompi" or "mvapich2".
/// A message inside a node takes `copies` passes over its bytes: two through shared memory, as Tutti's do, or one.
std::vector<double> time_host_allreduce(const std::string& library, int copies, int nodes,
                                        std::span<const std::uint64_t> sizes);

}  // namespace tutti::simulated
