// What this node's hardware is, and how much of it the job may use.
#pragma once

#include <bitset>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct hwloc_bitmap_s;
struct hwloc_topology;

namespace tutti {

/// Processors, by the operating system's numbers.
using CpuSet = std::bitset<4096>;

/// The first word or number in one of the kernel's files. The default, if the file is missing or holds something else.
template <class T>
T value_in(const std::filesystem::path& file) {
  T value{};
  std::ifstream(file) >> value;
  return value;
}

CpuSet cpus_of(const hwloc_bitmap_s& bitmap);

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

/// The whole node, as hwloc sees it. Loading takes from milliseconds to much longer on a large one.
class Machine {
 public:
  Machine();

  /// Up to `count` cores, spread over the node, that the job may use and that have none of the `taken` processors.
  [[nodiscard]] std::vector<CpuSet> spare_cores(const CpuSet& taken, int count) const;
  [[nodiscard]] int sockets() const;
  [[nodiscard]] int last_level_caches() const;
  [[nodiscard]] int cores() const;

 private:
  std::shared_ptr<hwloc_topology> topology_;
};

}  // namespace tutti
