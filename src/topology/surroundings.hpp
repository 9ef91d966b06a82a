// The socket and the caches around one rank. Every rank of a job asks at start-up, so this reads only what the kernel
// says of one processor. hwloc would read that of all processors, and load its plug-ins into the user's program.
#pragma once

#include "topology/layout.hpp"
#include "topology/machine.hpp"

namespace tutti {

/// Bytes of data cache that one core reaches. The defaults stand where the system does not say.
struct Caches {
  std::uint32_t level1 = 32 << 10;
  std::uint32_t level2 = 512 << 10;
  std::uint32_t level3 = 8 << 20;
};

struct Surroundings {
  /// For a rank that may run on `cpus`. `root` stands for "/".
  explicit Surroundings(const CpuSet& cpus = own_cpus(), const std::filesystem::path& root = "/");

  /// The rank's part of its level-3 cache, if the node's `ranks` are spread evenly over the `usable` processors.
  [[nodiscard]] std::uint64_t cache_share(const CpuSet& usable, int ranks) const;

  Place place;         ///< The socket and the cache that hold all of `cpus`, on node 0.
  Caches caches;       ///< Those of the first of `cpus`.
  CpuSet cache_mates;  ///< The processors that share its level-3 cache; all, where the system does not say.
};

}  // namespace tutti
