// The start of a job: the ranks find out who shares a node, and set up each node's memory.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "communicator/settings.hpp"
#include "topology/surroundings.hpp"
#include "transport/node_memory.hpp"
#include "tutti/fabric.hpp"

namespace tutti {

/// Every rank's `own`, by rank.
template <class T>
std::vector<T> gather_from_all(Fabric& fabric, const T& own) {
  static_assert(std::is_trivially_copyable_v<T>);
  std::vector<T> all(fabric.size());
  fabric.allgather(&own, all.data(), sizeof own);
  return all;
}

/// One rank's text, cut to a few hundred bytes, on every rank.
std::string text_of(Fabric& fabric, Rank speaker, const std::string& own);

/// Collective. The `own` of the lowest rank where it is not empty, on every rank, or else nothing.
std::optional<std::pair<Rank, std::string>> first_problem(Fabric& fabric, const std::string& own);

/// Collective. The environment's settings, then `overrides`. Throws on every rank if any has a bad one.
Settings agreed_settings(Fabric& fabric, const std::map<std::string, std::string>& overrides = {});

struct Census {
  std::vector<Place> places;                 ///< By process.
  std::vector<std::uint16_t> local_indices;  ///< By process; see ShmTransport.
  std::vector<std::int32_t> process_ids;     ///< By local index.
  std::shared_ptr<NodeMemory> memory;
  std::string memory_problem;
  std::uint8_t flags = 0;
  Caches caches;                                ///< Level 2, which shapes schedules, is rank 0's.
  std::uint64_t cache_share = Caches().level3;  ///< This rank's part of its own last-level cache.
  CpuSet usable_cpus = own_cpus();              ///< By any rank of this node.
  bool crowded = false, any_crowded = false;
};

/// Collective. Throws on every rank if their settings differ.
Census take_census(Fabric& fabric, const Settings& settings, std::uint8_t flags);

}  // namespace tutti
