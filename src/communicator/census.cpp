#include "communicator/census.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "schedule/hash.hpp"
#include "transport/shm_transport.hpp"
#include "tutti/error.hpp"

namespace tutti {
namespace {

struct Hello {
  std::uint64_t node;
  SharedFile::Address file;  // Used only if this rank turns out to be its node's first.
  std::uint32_t settings;
  std::uint32_t kernel : 24;
  std::uint32_t flags : 8;
};

struct Farewell {
  std::uint16_t socket, cache;
  std::uint32_t level2 : 31;
  std::uint32_t crowded : 1;
};

std::string settings_text(const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings.given)
    text += fmt::format("{}--{} {}", text.empty() ? "" : " ", name, value);
  return text.empty() ? "the defaults" : text;
}

void check_settings(Fabric& fabric, const Settings& settings, const std::vector<Hello>& hellos) {
  const auto other = std::ranges::find_if(hellos, [&](const Hello& h) { return h.settings != hellos[0].settings; });
  if (other == hellos.end()) return;
  const auto rank = static_cast<Rank>(other - hellos.begin());
  const std::string first = text_of(fabric, 0, settings_text(settings)),
                    second = text_of(fabric, rank, settings_text(settings));
  throw Error(Error::Kind::disagreement,
              fmt::format("rank 0 has {} and rank {} has {}; give every rank the same settings", first, rank, second));
}

/// Ranks that are threads of one process share one mapping.
std::shared_ptr<NodeMemory> map_once(const SharedFile::Address& address, int ranks) {
  static std::mutex lock;
  static std::map<std::uint64_t, std::weak_ptr<NodeMemory>> mapped;
  const std::lock_guard hold(lock);
  std::erase_if(mapped, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<NodeMemory> memory = mapped[address.inode].lock();
  if (!memory)
    mapped[address.inode] = memory = std::make_shared<NodeMemory>(std::make_unique<SharedFile>(address), ranks);
  return memory;
}

}  // namespace

std::string text_of(Fabric& fabric, Rank speaker, const std::string& own) {
  std::array<char, 256> text{};
  own.copy(text.data(), text.size() - 1);
  return gather_from_all(fabric, text)[speaker].data();
}

std::optional<std::pair<Rank, std::string>> first_problem(Fabric& fabric, const std::string& own) {
  const auto failed = gather_from_all<char>(fabric, own.empty() ? 0 : 1);
  const auto rank = static_cast<Rank>(std::ranges::find(failed, 1) - failed.begin());
  if (rank == fabric.size()) return std::nullopt;
  return std::pair(rank, text_of(fabric, rank, own));
}

Settings agreed_settings(Fabric& fabric, const std::map<std::string, std::string>& overrides) {
  std::string problem;
  Settings settings;
  try {
    settings = Settings::from_environment(overrides);
  } catch (const Error& error) {
    problem = error.what();
  }
  if (const auto first = first_problem(fabric, problem)) throw Error(Error::Kind::argument, first->second);
  return settings;
}

Census take_census(Fabric& fabric, const Settings& settings, std::uint8_t flags) {
  const Process self = fabric.rank();
  const Place* pretended = settings.node_map.empty() ? nullptr : &settings.node_map[self % settings.node_map.size()];
  std::string problem;
  const auto attempt = [&](const auto& action) {
    try {
      if (problem.empty()) action();
    } catch (const Error& error) {
      problem = error.what();
    }
  };

  std::optional<SharedFile> own_file;
  attempt([&] { own_file.emplace(); });
  const auto hellos =
      gather_from_all(fabric, Hello{mix(node_identity(), pretended != nullptr ? pretended->node : 0),
                                    own_file ? own_file->address() : SharedFile::Address{},
                                    static_cast<std::uint32_t>(std::hash<std::string>()(settings_text(settings))),
                                    static_cast<std::uint32_t>(kernel_identity()) & 0xffffff, flags});
  check_settings(fabric, settings, hellos);

  Census census;
  std::unordered_map<std::uint64_t, std::uint32_t> node_numbers;
  SharedFile::Address node_file;
  int on_kernel = 0;
  for (const Hello& hello : hellos) {
    const bool local = hello.node == hellos[self].node;
    census.places.push_back({node_numbers.try_emplace(hello.node, node_numbers.size()).first->second});
    census.local_indices.push_back(local ? census.process_ids.size() : ShmTransport::kElsewhere);
    if (local && census.process_ids.empty()) node_file = hello.file;
    if (local) census.process_ids.push_back(hello.file.process_id);
    on_kernel += hello.kernel == hellos[self].kernel ? 1 : 0;
    census.flags |= hello.flags;
  }
  const int local_ranks = static_cast<int>(census.process_ids.size()), local_index = census.local_indices[self];
  if (local_ranks == 1) problem.clear();
  if (local_ranks > 1)
    attempt([&] {
      census.memory = map_once(node_file, local_ranks);
      census.memory->reserve_area(local_index);
      census.memory->area(local_index).cpus = own_cpus();
    });
  if (const auto first = first_problem(fabric, problem)) {
    census.memory_problem = fmt::format("rank {} {}", first->first, first->second);
    census.memory.reset();
    for (std::size_t process = 0; process < hellos.size(); ++process) census.places[process].node = process;
  }

  Place place;
  Caches caches;
  census.crowded = on_kernel > std::min<long>(sysconf(_SC_NPROCESSORS_ONLN), cpu_quota().value_or(on_kernel));
  if (census.memory) {
    for (int other = 0; other < local_ranks; ++other) census.usable_cpus |= census.memory->area(other).cpus;
    const Surroundings surroundings;
    place = pretended != nullptr ? *pretended : surroundings.place;
    caches = surroundings.caches;
    census.cache_share = surroundings.cache_share(census.usable_cpus, local_ranks);
    census.crowded |= std::cmp_greater(local_ranks, census.usable_cpus.count());
  }
  const auto farewells = gather_from_all(fabric, Farewell{place.socket, place.cache, caches.level2, census.crowded});
  for (std::size_t process = 0; process < farewells.size(); ++process) {
    census.places[process].socket = farewells[process].socket;
    census.places[process].cache = farewells[process].cache;
    census.any_crowded |= farewells[process].crowded != 0;
  }
  census.caches.level2 = farewells[0].level2;
  return census;
}

}  // namespace tutti
