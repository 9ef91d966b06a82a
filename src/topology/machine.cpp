#include "topology/machine.hpp"

#include <hwloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <string>

namespace tutti {
namespace {

/// The limit set in one control group's folder, in either version's files.
std::optional<int> quota_in(const std::filesystem::path& group) {
  long long allowed = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> allowed >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> allowed;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (allowed <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((allowed + period - 1) / period);
}

}  // namespace

CpuSet cpus_of(const hwloc_bitmap_s& bitmap) {
  CpuSet cpus;
  for (unsigned cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = hwloc_bitmap_isset(&bitmap, cpu) != 0;
  return cpus;
}

CpuSet own_cpus() {
  cpu_set_t mask[CpuSet().size() / CPU_SETSIZE] = {};
  sched_getaffinity(0, sizeof mask, mask);
  CpuSet cpus;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET_S(cpu, sizeof mask, mask) != 0;
  return cpus;
}

void bind_thread(const CpuSet& cpus) {
  cpu_set_t mask[CpuSet().size() / CPU_SETSIZE] = {};
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu)
    if (cpus[cpu]) CPU_SET_S(cpu, sizeof mask, mask);
  sched_setaffinity(0, sizeof mask, mask);
}

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // Each is "number:controllers:path".
    const std::size_t first = line.find(':'), second = line.find(':', first + 1);
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    // A parent's limit binds its children, and a container sees its own group at the top.
    for (auto group = std::filesystem::path(line.substr(second + 1)).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(root / "sys/fs/cgroup" / controllers / group))
        least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

std::uint64_t kernel_identity() {
  return std::hash<std::string>()(value_in<std::string>("/proc/sys/kernel/random/boot_id"));
}

std::uint64_t node_identity() {
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  std::error_code ignored;
  const std::string processes = std::filesystem::read_symlink("/proc/self/ns/pid", ignored);
  return std::hash<std::string>()(host + processes) ^ kernel_identity();
}

bool has_ended(int process_id) {
  const auto watched = static_cast<int>(syscall(SYS_pidfd_open, process_id, 0));
  if (watched < 0) return kill(process_id, 0) != 0 && errno == ESRCH;
  pollfd exit = {watched, POLLIN, 0};
  const bool ended = poll(&exit, 1, 0) == 1;
  close(watched);
  return ended;
}

std::string processor_name() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with("model name") || line.starts_with("CPU part"))
      return line.substr(std::min(line.find(':') + 2, line.size()));
  return "unknown";
}

Machine::Machine() {
  // The program may have brought its own hwloc, which then answers these calls. Another major version has other
  // structures, so the machine stays unknown.
  hwloc_topology_t topology = nullptr;
  if (hwloc_get_api_version() >> 16 != HWLOC_API_VERSION >> 16 || hwloc_topology_init(&topology) != 0) return;
  topology_.reset(topology, hwloc_topology_destroy);
  // This component visits every processor in turn, and adds nothing to what Linux reports.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (hwloc_topology_load(topology) != 0) topology_.reset();
}

std::vector<CpuSet> Machine::spare_cores(const CpuSet& taken, int count) const {
  std::vector<CpuSet> spare, chosen;
  for (int index = 0; index < cores(); ++index) {
    const hwloc_obj* core = hwloc_get_obj_by_type(topology_.get(), HWLOC_OBJ_CORE, index);
    const CpuSet cpus = cpus_of(*core->cpuset);
    if ((cpus & taken).none() &&
        hwloc_bitmap_isincluded(core->cpuset, hwloc_topology_get_allowed_cpuset(topology_.get())) != 0)
      spare.push_back(cpus);
  }
  const std::size_t wanted = std::min<std::size_t>(count, spare.size());
  for (std::size_t i = 0; i < wanted; ++i) chosen.push_back(spare[i * spare.size() / wanted]);
  return chosen;
}

int Machine::sockets() const { return topology_ ? hwloc_get_nbobjs_by_type(topology_.get(), HWLOC_OBJ_PACKAGE) : 0; }

int Machine::last_level_caches() const {
  return topology_ ? hwloc_get_nbobjs_by_type(topology_.get(), HWLOC_OBJ_L3CACHE) : 0;
}

int Machine::cores() const { return topology_ ? hwloc_get_nbobjs_by_type(topology_.get(), HWLOC_OBJ_CORE) : 0; }

}  // namespace tutti
