#include "communicator/runtime.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "communicator/calibration.hpp"
#include "communicator/census.hpp"
#include "engine/waiter.hpp"
#include "transport/network_transport.hpp"

namespace tutti {
namespace {

constexpr std::size_t kRecentGroups = 16;
constexpr double kShortSegmentBytes = 24 << 10;

}  // namespace

void say(const std::string& text) {
  std::fputs(fmt::format("tutti: {}\n", text).c_str(), stderr);
  // An abort may follow, and MPICH's launcher then drops what it has not yet read from its pipe.
  struct stat stream = {};
  if (fstat(STDERR_FILENO, &stream) != 0 || !S_ISFIFO(stream.st_mode)) return;
  for (int naps = 0, unread = 0; naps < 200 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; ++naps)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

Runtime::Runtime(Fabric& fabric, Settings settings, Conditions conditions)
    : settings_(std::move(settings)), self_(fabric.rank()) {
  Census census = take_census(fabric, settings_, conditions.flags | (fabric.is_thread_safe() ? 0 : kSerialFabric));
  flags_ = census.flags;
  memory_problem_ = std::move(census.memory_problem);
  places_ = std::move(census.places);
  local_indices_ = std::move(census.local_indices);
  memory_ = std::move(census.memory);

  std::vector<Process> everyone(fabric.size());
  std::ranges::iota(everyone, 0);
  world_ = std::make_shared<Group>(std::move(everyone), self_, places_, Plans(settings_.plan_files, fabric));
  if (world_->layout().nodes() > 1) fabric.connect();
  model_ = agree_on_model(fabric, world_->layout(), settings_.profile);
  model_.caches = census.caches;
  model_.crowded = census.any_crowded;

  Manners manners;
  manners.crowded = census.crowded;
  const bool dozes = manners.dozes = census.any_crowded && world_->layout().nodes() > 1;
  manners.concurrent = conditions.concurrent;
  manners.helper = helper_style(fabric, census.usable_cpus);
  // Until a buffer is half as long again as the share, enough of it stays in the cache to outweigh streamed stores.
  manners.cached_bytes = census.cache_share * 3 / 2;
  manners.single_copy = settings_.single_copy;
  manners.tallies_wire = settings_.report;
  manners.timeout_seconds = settings_.timeout_seconds;
  manners.host_progress = [&fabric] { fabric.progress(); };
  manners.has_died = [this, &fabric, ids = std::move(census.process_ids)](Process process) {
    if (places_[process].node != places_[self_].node) return fabric.has_lost(process);
    return area_of(process).departed.load(std::memory_order_acquire) || has_ended(ids[local_indices_[process]]);
  };
  const SlotPool::Room room = {census.caches.level2, static_cast<int>(census.usable_cpus.count())};
  engine_ = std::make_unique<Engine>(
      memory_ ? std::make_unique<ShmTransport>(*memory_, local_indices_, self_, room, dozes) : nullptr,
      world_->layout().nodes() > 1 ? std::make_unique<NetworkTransport>(fabric) : nullptr, std::move(manners));
}

Runtime::~Runtime() {
  engine_.reset();
  if (memory_) area_of(self_).departed.store(true, std::memory_order_release);
}

HelperStyle Runtime::helper_style(Fabric& fabric, const CpuSet& taken) {
  HelperStyle style;
  style.network = offloads_network();
  style.attentive = style.network && settings_.offloads();
  style.wire_pace = std::chrono::nanoseconds(std::lround(1e9 * kShortSegmentBytes * model_.network.per_byte));
  if (settings_.offload_cores == 0) return style;
  const int ranks = memory_ ? memory_->ranks() : 1, index = memory_ ? local_indices_[self_] : 0;
  const std::vector<CpuSet> spare = Machine().spare_cores(taken, settings_.offload_cores);
  if (!spare.empty()) style.cpus = spare[index * spare.size() / ranks];
  // The first rank leads, and the helpers of the others must not take turns with its.
  style.spins = !spare.empty() && index == 0;
  if (!spare.empty() && !style.spins) style.sharers = std::max(1, ranks / static_cast<int>(spare.size()));
  lacks_spare_cores_ = first_problem(fabric, spare.empty() ? "none" : "").has_value();
  return style;
}

std::shared_ptr<Group> Runtime::group(std::vector<Process> processes) {
  if (processes == world_->members().processes) return world_;
  const std::lock_guard hold(groups_lock_);
  const auto known =
      std::ranges::find_if(recent_groups_, [&](const auto& group) { return group->members().processes == processes; });
  if (known != recent_groups_.end()) return *known;
  if (recent_groups_.size() == kRecentGroups) recent_groups_.pop_back();
  Plans plans = world_->plans().renumbered(processes);
  return recent_groups_.emplace_front(std::make_shared<Group>(std::move(processes), self_, places_, std::move(plans)));
}

std::vector<int> Runtime::local_indices(const Members& members) const {
  std::vector<int> indices(members.size());
  std::ranges::transform(members.processes, indices.begin(), [&](Process process) { return local_indices_[process]; });
  return indices;
}

void Runtime::linger(const std::function<bool()>& done) {
  for (Waiter waiter(*engine_); !done();)
    if (waiter.turn()) engine_->patrol();
}

}  // namespace tutti
