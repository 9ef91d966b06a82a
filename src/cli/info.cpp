#include "cli/info.hpp"

#include <fmt/format.h>

#include "cli/job/library.hpp"
#include "cli/launch.hpp"
#include "cli/words.hpp"
#include "communicator/profile.hpp"
#include "communicator/settings.hpp"
#include "tutti/error.hpp"

namespace tutti::cli {
namespace {

void show(std::string_view label, std::string_view value) { fmt::print("{:<13}{}\n", label, value); }

/// As in "0-3,8".
std::string ranges_of(const CpuSet& cpus) {
  std::vector<std::string> ranges;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (!cpus[cpu]) continue;
    const std::size_t first = cpu;
    while (cpu + 1 < cpus.size() && cpus[cpu + 1]) ++cpu;
    ranges.push_back(first == cpu ? std::to_string(cpu) : fmt::format("{}-{}", first, cpu));
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

void show_mpi(const MpiRequest& request) {
  try {
    const Launcher launcher = find_launcher(request);
    const MpiLibrary library(find_library(request, launcher));
    const std::string obstacle = library.obstacle();
    show("MPI", library.version());
    show("Launcher", launcher.program.empty() ? "none found" : launcher.program.string());
    show("Library", library.file().string());
    show("Front end", obstacle.empty() ? library.abi() : "none fits: " + obstacle);
  } catch (const Error& error) {
    // To have no MPI is a finding, but to name one that is not there is a mistake.
    if (!request.launcher.empty() || !request.library.empty()) throw;
    show("MPI", error.what());
  }
}

void show_build() {
  std::vector<std::string> built;
  for (const char* abi : {"openmpi", "mpich", "standard"})
    if (exists(module_file(abi))) built.emplace_back(abi);
  show("Tutti", fmt::format("{} in {}", TUTTI_VERSION, module_file("preload").parent_path().string()));
  show("Built for", built.empty() ? "no MPI" : fmt::to_string(fmt::join(built, ", ")));
}

void show_machine() {
  const Machine machine;
  const Caches caches = Surroundings().caches;
  const CpuSet cpus = own_cpus();
  const std::optional<int> quota = cpu_quota();
  show("Processor", processor_name());
  show("SIMD", simd_level());
  show("Topology", machine.cores() == 0 ? "unknown to hwloc"
                                        : fmt::format("{}, {}, {}", count_text(machine.sockets(), "socket"),
                                                      count_text(machine.last_level_caches(), "last-level cache"),
                                                      count_text(machine.cores(), "core")));
  show("Caches", fmt::format("L1 {}, L2 {}, L3 {}", size_text(caches.level1), size_text(caches.level2),
                             size_text(caches.level3)));
  show("Usable CPUs", fmt::format("{} ({})", cpus.count(), ranges_of(cpus)));
  show("CPU quota", quota ? count_text(*quota, "CPU") : "none");
}

void show_settings() {
  const Settings settings = Settings::from_environment();
  std::vector<std::string> given;
  for (const Setting& setting : setting_table())
    if (const auto found = settings.given.find(std::string(setting.name)); found != settings.given.end())
      given.push_back(fmt::format("{}={}", setting.variable(), found->second));
  show("Settings", given.empty() ? "the defaults" : given[0]);
  for (std::size_t i = 1; i < given.size(); ++i) show("", given[i]);
  if (!settings.profile.empty()) load_profile(settings.profile);
}

}  // namespace

void run_info(const MpiRequest& request) {
  if (launched_rank().value_or(0) != 0) return;
  show_mpi(request);
  show_build();
  show_machine();
  show_settings();
}

}  // namespace tutti::cli
