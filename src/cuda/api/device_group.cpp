// One thread holds every rank's schedule, so a send and its receive share a pipe and nothing is ever waited for.
#include <fmt/format.h>

#include <deque>
#include <utility>

#include "cuda/api/navigator.hpp"
#include "cuda/repertoire.hpp"
#include "cuda/stream_runner.hpp"
#include "links/refuse.hpp"
#include "tutti/cuda.hpp"
#include "tutti/error.hpp"

namespace tutti::cuda {
namespace {

using links::refuse;

/// Segments only let different links work at once. On one device they gain nothing, and a plan has many hops to fill.
constexpr std::uint32_t kSegmentOnOneDevice = 64 << 20, kSegmentBetweenPeers = 16 << 20, kSegmentOfPlans = 4 << 20;

/// Where lengths may differ, what one rank says that it sends another must be what that one expects.
void compare_lengths(const Call& sender, Rank from, const Call& receiver, Rank to) {
  using enum Collective;
  const Collective kind = sender.signature.collective;
  const Rank root = sender.signature.root;
  if (sender.sent.empty() && kind != reduce_scatter) return;
  if ((kind == gatherv && to != root) || (kind == scatterv && from != root)) return;
  const std::uint64_t sent =
      kind == reduce_scatter ? sender.received[to] : sender.sent[kind == gatherv || kind == allgatherv ? 0 : to];
  const std::uint64_t expected = receiver.received[kind == scatterv ? 0 : kind == reduce_scatter ? to : from];
  if (sent != expected)
    throw Error(Error::Kind::disagreement, fmt::format("{}: rank {} sends {} bytes to rank {}, which expects {}",
                                                       name_of(kind), from, sent, to, expected));
}

}  // namespace

class DeviceGroup::State {
 public:
  State(const std::vector<Placement>& placements, const SettingValues& values)
      : settings_(Settings::from_environment(values)),
        layout_(Layout::regular(1, static_cast<int>(placements.size()))),
        calls_(placements.size()) {
    std::vector<std::string> bus_ids;
    for (const Placement& placement : placements) {
      std::shared_ptr<Device>& device = devices_[placement.device];
      if (!device) (device = open_device(placement.device))->load_kernels();
      Lane*& lane = main_lanes_[{placement.device, placement.stream}];
      if (lane == nullptr)
        lane = placement.stream ? &lanes_.emplace_back(device, *placement.stream) : &lanes_.emplace_back(device);
      Lane* worker = workers_.try_emplace(placement.device, lane).first->second;
      seats_.push_back({placement.device, *lane, *worker, device->allocate(settings_.gpu_pool_bytes),
                        Repertoire(layout_, size(), {}, settings_.preferences)});
      bus_ids.push_back(device->bus_id());
    }
    for (const auto& [to, reader] : devices_)
      for (const auto& [from, source] : devices_)
        links_[{from, to}] = {reader->reach(*source), from == to ? nullptr : &lanes_.emplace_back(reader)};
    for (Lane& lane : lanes_) lane.is_watched = devices_.size() > 1;
    navigator_.emplace(settings_, bus_ids);
  }

  [[nodiscard]] int size() const { return static_cast<int>(seats_.size()); }

  [[nodiscard]] Lane& lane_of(Rank rank) const {
    if (rank < 0 || rank >= size()) refuse("there is no rank {} in a group of {}", rank, size());
    return seats_[rank].lane;
  }

  void submit(Rank rank, const Description& description) {
    guard([&] {
      take(rank, description);
      if (++arrived_ < size()) return;
      check_devices();
      compare_calls();
      lay_out();
      queue();
      forget_calls();
    });
  }

  void synchronize() {
    guard([&] {
      if (arrived_ > 0) refuse("only {} of {} ranks have made the last call", arrived_, size());
      check_devices();
      for (const auto& [key, lane] : main_lanes_) lane->synchronize();
    });
  }

 private:
  struct Seat {
    int ordinal;
    Lane& lane;
    Lane& worker;
    std::shared_ptr<Allocation> pool;
    Repertoire repertoire;
    bool has_called = false;
    bool has_reachable_buffers = false;
    const Schedule* schedule = nullptr;
    std::vector<Pipe*> pipes{};
    StreamRunner runner{};
  };
  struct Link {
    bool is_readable;
    Lane* lane;
  };

  template <class Action>
  void guard(const Action& action) {
    if (failure_) throw Error(*failure_);
    try {
      action();
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::system) failure_ = error;
      forget_calls();
      throw;
    }
  }

  void check_devices() const {
    for (const auto& [ordinal, device] : devices_) device->refuse_if_reset();
  }

  void forget_calls() {
    arrived_ = 0;
    for (Seat& seat : seats_) seat.has_called = false;
  }

  void take(Rank rank, const Description& description) {
    const int ordinal = lane_of(rank).device().ordinal();
    Seat& seat = seats_[rank];
    if (std::exchange(seat.has_called, true))
      refuse("rank {} makes a second call before every rank has made the first", rank);
    if (description.feedback != nullptr || description.in_blocks != nullptr || description.out_blocks != nullptr)
      refuse("error feedback and separate blocks are not available on GPUs");
    Binding& binding = calls_[rank];
    binding.bind(description, Form::blocking, rank, size());
    Compression compression = settings_.compression;
    compression.inside |= description.format.has_value();
    binding.compress(description, compression, size(), false);

    seat.has_reachable_buffers = true;
    for (const std::span<const std::byte> buffer : {description.in, std::span<const std::byte>(description.out)}) {
      if (buffer.empty()) continue;
      const Whereabouts where = locate(buffer.data());
      seat.has_reachable_buffers &= where.is_reachable;
      if (where.is_on_device && where.ordinal == ordinal) continue;
      refuse("{}: rank {} is on GPU {}, and its {} {}", name_of(description.collective), rank, ordinal,
             buffer.data() == description.in.data() ? "input" : "output",
             where.is_on_device ? fmt::format("on GPU {}", where.ordinal) : "in host memory");
    }
  }

  void compare_calls() const {
    const Signature& first = calls_[0].call.signature;
    for (Rank rank = 1; rank < size(); ++rank)
      if (const Signature& other = calls_[rank].call.signature; other != first)
        throw Error(Error::Kind::disagreement, fmt::format("ranks disagree: rank 0 is in {}, rank {} in {}",
                                                           describe(first, false), rank, describe(other, false)));
    for (Rank from = 0; from < size(); ++from)
      for (Rank to = 0; to < size(); ++to) compare_lengths(calls_[from].call, from, calls_[to].call, to);
  }

  void connect() {
    std::size_t count = 0;
    for (Seat& seat : seats_) {
      seat.pipes.resize(seat.schedule->peers.size());
      count += seat.schedule->outbound.size();
    }
    pipes_.assign(count, {});
    Pipe* pipe = pipes_.data();
    for (Rank from = 0; from < size(); ++from) {
      Seat& sender = seats_[from];
      for (const Schedule::Port& port : sender.schedule->outbound) {
        Seat& receiver = seats_[port.peer.rank];
        const Link link = links_.at({sender.ordinal, receiver.ordinal});
        pipe->takes_buffers = sender.has_reachable_buffers || sender.ordinal == receiver.ordinal;
        pipe->is_readable = link.is_readable;
        pipe->lane = link.lane;
        receiver.pipes[Schedule::find(receiver.schedule->inbound, {from, port.peer.tag})->index] = pipe;
        sender.pipes[port.index] = pipe++;
      }
    }
  }

  /// Says whether every rank's pool is large enough.
  bool lay_out(std::uint32_t segment_bytes, const Routing& routing) {
    for (Rank rank = 0; rank < size(); ++rank) {
      const Call& call = calls_[rank].call;
      seats_[rank].schedule = &seats_[rank].repertoire.schedule(call, segment_bytes, routing);
      if (!has_kernels_for(*seats_[rank].schedule))
        refuse("{}: a GPU has no arithmetic for this type", describe(call.signature, false));
    }
    connect();
    return std::ranges::all_of(seats_, [&](Seat& seat) {
      Arena arena(*seat.pool);
      seat.runner.lay_out(*seat.schedule, seat.pipes, seat.worker, arena);
      return !arena.overflows();
    });
  }

  void lay_out() {
    const Routing routing = navigator_->route(calls_);
    std::uint32_t segment = seats_[0].repertoire.first_segment_bytes(routing.plan != nullptr ? kSegmentOfPlans
                                                                     : devices_.size() > 1   ? kSegmentBetweenPeers
                                                                                             : kSegmentOnOneDevice);
    for (; !lay_out(segment, routing); segment /= kShrinkage)
      if (segment <= kLeastSegmentBytes)
        refuse("{} needs more GPU memory than the setting gpu-pool gives", describe(calls_[0].call.signature, false));
  }

  void queue() {
    for (const auto& [key, lane] : main_lanes_)
      if (Lane* worker = workers_[key.first]; lane != worker) worker->wait(lane->mark());
    for (const auto& [ordinal, worker] : workers_) worker->catch_up();
    for (Rank rank = 0; rank < size(); ++rank)
      seats_[rank].runner.start(calls_[rank].buffers, calls_[rank].call.signature.wire);
    for (bool has_work = true; has_work;) {
      for (bool moved = true; std::exchange(moved, false);)
        for (Seat& seat : seats_) moved |= seat.runner.advance();
      has_work = false;
      for (Lane& lane : lanes_) has_work |= lane.close();
    }
    for (Seat& seat : seats_) {
      if (!seat.runner.is_over())
        throw Error(Error::Kind::system, "the schedules of " + describe(calls_[0].call.signature, false) +
                                             " wait for each other, which is a fault in Tutti");
      seat.runner.finish();
    }
    Moment end;
    for (const auto& [key, lane] : main_lanes_) {
      Lane* worker = workers_[key.first];
      if (lane != worker) lane->wait(end.lane == worker ? end : end = worker->mark());
    }
  }

  Settings settings_;
  Layout layout_;
  std::vector<Binding> calls_;
  std::map<int, std::shared_ptr<Device>> devices_;
  std::deque<Seat> seats_;
  std::deque<Lane> lanes_;  // After the pools, so that they are drained before those are freed.
  std::map<std::pair<int, std::optional<Stream>>, Lane*> main_lanes_;
  /// The first lane of each device does the work of all its ranks: a few events cost less than a launch for each.
  std::map<int, Lane*> workers_;
  std::map<std::pair<int, int>, Link> links_;  // By the devices that data goes from and to.
  std::optional<Navigator> navigator_;
  std::vector<Pipe> pipes_;
  int arrived_ = 0;
  std::optional<Error> failure_;
};

int device_count() { return count_devices(); }

DeviceGroup::DeviceGroup(const std::vector<Placement>& ranks, const SettingValues& settings) {
  if (ranks.empty() || ranks.size() > kMostRanks)
    refuse("a group has from 1 to {} ranks, not {}", kMostRanks, ranks.size());
  state_ = std::make_unique<State>(ranks, settings);
}

DeviceGroup::DeviceGroup(DeviceGroup&&) noexcept = default;
DeviceGroup& DeviceGroup::operator=(DeviceGroup&&) noexcept = default;
DeviceGroup::~DeviceGroup() = default;

int DeviceGroup::size() const { return state_->size(); }
int DeviceGroup::device(Rank rank) const { return state_->lane_of(rank).device().ordinal(); }
Stream DeviceGroup::stream(Rank rank) const { return state_->lane_of(rank).stream(); }
void DeviceGroup::synchronize() { state_->synchronize(); }
void DeviceGroup::submit(Rank rank, const Description& call) { state_->submit(rank, call); }

}  // namespace tutti::cuda
