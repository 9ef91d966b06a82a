#include "topology/surroundings.hpp"

#include <hwloc.h>

#include <algorithm>

namespace tutti {
namespace {

/// From a list such as "0-7,128-135".
CpuSet cpus_in(const std::filesystem::path& file) {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> list(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  hwloc_bitmap_list_sscanf(list.get(), value_in<std::string>(file).c_str());
  return cpus_of(*list);
}

std::uint16_t lowest_of(const CpuSet& cpus) {
  std::uint16_t cpu = 0;
  while (cpu < cpus.size() && !cpus[cpu]) ++cpu;
  return cpu;
}

}  // namespace

Surroundings::Surroundings(const CpuSet& cpus, const std::filesystem::path& root) {
  const auto folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(lowest_of(cpus)));
  const auto name_of = [&](const CpuSet& domain) {
    return (cpus & ~domain).none() ? lowest_of(domain) : Place::kUnbound;
  };
  place.socket = name_of(cpus_in(folder / "topology/core_siblings_list"));
  for (int index = 0;; ++index) {
    const auto cache = folder / "cache" / ("index" + std::to_string(index));
    const int level = value_in<int>(cache / "level");
    if (level == 0) break;
    if (level > 3 || value_in<std::string>(cache / "type") == "Instruction") continue;
    std::uint32_t& bytes = level == 1 ? caches.level1 : level == 2 ? caches.level2 : caches.level3;
    if (const auto kibibytes = value_in<std::uint32_t>(cache / "size"); kibibytes > 0) bytes = kibibytes << 10;
    if (level == 3) cache_mates = cpus_in(cache / "shared_cpu_list");
  }
  place.cache = name_of(cache_mates);
  if (cache_mates.none()) cache_mates.set();
}

std::uint64_t Surroundings::cache_share(const CpuSet& usable, int ranks) const {
  const std::size_t all = std::max<std::size_t>(usable.count(), 1), here = (usable & cache_mates).count();
  return caches.level3 / std::max<std::size_t>((ranks * here + all - 1) / all, 1);
}

}  // namespace tutti
