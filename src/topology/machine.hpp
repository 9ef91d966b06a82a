// What this node's hardware is, and how much of it the job may use.
#pragma once

#include <bitset>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "topology/layout.hpp"

struct hwloc_topology;

namespace tutti {

/// Processors, by the operating system's numbers.
using CpuSet = std::bitset<4096>;

/// The processors on which the calling thread may run.
CpuSet own_cpus();

void bind_thread(const CpuSet& cpus);

/// How many processors' worth of time the control groups allow, rounded up. `root` stands for "/".
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

/// Equal for processes under one running kernel, which therefore compete for its processors.
std::uint64_t kernel_identity();

/// Equal for processes that count as one node: the same kernel, host name and process namespace.
std::uint64_t node_identity();

/// Whether a process of this node has exited, also if its parent has not yet collected it.
bool has_ended(int process_id);

/// The processor's model, as the kernel names it.
std::string processor_name();

/// Bytes of data cache that one core reaches. The defaults stand where the system does not say.
struct Caches {
  std::uint32_t level1 = 32 << 10;
  std::uint32_t level2 = 512 << 10;
  std::uint32_t level3 = 8 << 20;
};

/// The node as hwloc sees it. Loading takes milliseconds, so one rank of a node does it for all.
class Machine {
 public:
  Machine();

  /// The socket and cache that hold all of `cpus`, on node 0.
  [[nodiscard]] Place place_of(const CpuSet& cpus) const;
  /// Up to `count` cores, spread over the node, that the job may use and that have none of the `taken` processors.
  [[nodiscard]] std::vector<CpuSet> spare_cores(const CpuSet& taken, int count) const;
  [[nodiscard]] Caches caches() const;
  [[nodiscard]] int sockets() const;
  [[nodiscard]] int last_level_caches() const;
  [[nodiscard]] int cores() const;

 private:
  std::shared_ptr<hwloc_topology> topology_;
};

}  // namespace tutti
