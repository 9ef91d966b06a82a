#include "cuda/station.hpp"

#include <chrono>
#include <map>
#include <utility>

#include "cuda/ferry.hpp"
#include "cuda/stream_runner.hpp"
#include "schedule/hash.hpp"

namespace tutti::cuda {
namespace {

constexpr std::uint64_t kLeastBytes = 16 << 10;

/// Adds up the words of all ranks.
template <std::size_t kCount>
std::array<std::uint64_t, kCount> tally(Team& team, std::array<std::uint64_t, kCount> words) {
  const Signature signature = {.bytes = sizeof words,
                               .collective = Collective::allreduce,
                               .form = Form::on_gpu,
                               .op = Op::sum,
                               .type = Type::uint64};
  team.run({signature, true, find_reduction(Type::uint64, Op::sum)}, {{}, {{reinterpret_cast<std::byte*>(&words)}}});
  return words;
}

/// Its sum over all ranks is zero if every message has the same length at both ends.
std::uint64_t balance_of(const Schedule& schedule, Rank me) {
  const auto entry = [&](const Schedule::Port& port, Rank from, Rank to) {
    // A hash is nearly linear in its last word, so two wrong lengths would cancel if they came last.
    return mix(mix(mix(mix(1, schedule.steps[port.step].target.bytes), from), to), port.peer.tag);
  };
  std::uint64_t balance = 0;
  for (const Schedule::Port& port : schedule.outbound) balance += entry(port, me, port.peer.rank);
  for (const Schedule::Port& port : schedule.inbound) balance -= entry(port, port.peer.rank, me);
  return balance;
}

/// CUDA forbids freeing memory that another process still maps, and ranks need not end their stations together. So a
/// pool is kept for the process's next station.
std::shared_ptr<Allocation> take_pool(Device& device, std::uint64_t bytes) {
  static std::mutex lock;
  static auto& pools = *new std::multimap<int, std::shared_ptr<Allocation>>;  // By device.
  const std::lock_guard hold(lock);
  for (const auto& [ordinal, pool] : pools)
    if (ordinal == device.ordinal() && pool.use_count() == 1 && pool->bytes() == bytes && !pool->is_lost()) return pool;
  return pools.emplace(device.ordinal(), device.allocate(bytes))->second;
}

}  // namespace

void await(Runtime& runtime, const Team& team, std::string_view what, const std::function<bool()>& done) {
  const std::chrono::duration<double> patience(runtime.engine().manners().timeout_seconds);
  runtime.linger([&, since = std::chrono::steady_clock::now()] {
    team.check();
    if (done()) return true;
    if (patience.count() > 0 && std::chrono::steady_clock::now() - since > patience)
      throw Error(Error::Kind::system, "timed out on the GPU, waiting for " + std::string(what));
    return false;
  });
}

struct Station::Equipment {
  struct Neighbour {
    Memory pool;  ///< Null if it cannot be mapped.
    std::unique_ptr<Lane> lane;
  };

  Equipment(int ordinal, std::uint64_t bytes, Fabric& fabric, Ordering ordering)
      : device(open_device(ordinal)),
        pinned(device->allocate_pinned(bytes / 2)),
        pool(take_pool(*device, bytes)),
        main(device, ordering),
        inward(device, ordering),
        outward(device, ordering),
        ferry(fabric, outward, pool->data()) {
    device->load_kernels();
  }

  template <class Visit>
  void for_each_lane(const Visit& visit) {
    for (Lane* lane : {&main, &inward, &outward}) visit(*lane);
    for (auto& [process, neighbour] : neighbours)
      if (neighbour.lane) visit(*neighbour.lane);
  }

  std::shared_ptr<Device> device;
  std::shared_ptr<Allocation> pinned, pool;
  std::map<Process, Neighbour> neighbours;
  Lane main, inward, outward;
  Ferry ferry;
  StreamRunner runner;
  std::vector<Crossing> crossings;
  Equipment* abandoned_before = nullptr;
};

Station::Station(Runtime& runtime, Fabric& fabric, Habits habits)
    : runtime_(runtime), fabric_(fabric), habits_(habits) {}

Station::~Station() = default;

bool Station::may_run(const Signature& signature) {
  return has_private_lengths(signature.collective) || signature.bytes >= kLeastBytes;
}

void Station::abandon_equipment() {
  static std::atomic<Equipment*> abandoned = nullptr;  // Where a leak checker finds it.
  Equipment* own = equipment_.release();
  own->abandoned_before = abandoned.exchange(own);
  is_retired_ = true;
}

bool Station::is_equipped_for(const Residence& residence) {
  if (!residence.suits) return false;
  if (equipment_ && equipment_->device->was_reset()) equipment_.reset(), is_retired_ = true;
  if (!equipment_ && !is_retired_ && residence.ordinal) {
    try {
      equipment_ = std::make_unique<Equipment>(*residence.ordinal, runtime_.settings().gpu_pool_bytes, fabric_,
                                               habits_.ordering);
    } catch (const Error& error) {
      is_retired_ = true;
      say(std::string(error.what()) + "; this rank's collectives are staged through host memory");
    }
  }
  return equipment_ && (!residence.ordinal || residence.ordinal == equipment_->device->ordinal());
}

bool Station::run(const Party& party, const Call& call, const Buffers& buffers, const Residence& residence) {
  const Members& members = party.group.members();
  std::unique_lock hold(busy_, std::try_to_lock);
  const bool ready = hold && is_equipped_for(residence);
  const std::uint64_t meaning = mix(mix(1, call.signature.words()[0]), call.signature.words()[1]);
  const auto [meanings, unready, unmapped] =
      tally<3>(party.team, {meaning, ready ? 0U : 1U, ready && has_mapped_all(members) ? 0U : 1U});
  // Where the ranks disagree, the host's run of the call finds out how.
  if (unready > 0 || meanings != meaning * members.size() || !lay_out(party, call, unmapped == 0 || meet(party)))
    return false;
  try {
    execute(party, call, buffers, residence);
  } catch (const Error& error) {
    // The peers' errors may end the job before this rank's caller has told anybody.
    if (error.kind() == Error::Kind::system) say("rank " + std::to_string(members.me) + ": " + error.what());
    give_up(party.team);
    throw;
  } catch (...) {
    give_up(party.team);
    throw;
  }
  return true;
}

bool Station::has_mapped_all(const Members& members) const {
  for (Rank rank = 0; rank < members.size(); ++rank) {
    if (rank == members.me || !members.is_local(rank)) continue;
    const auto known = equipment_->neighbours.find(members.processes[rank]);
    if (known == equipment_->neighbours.end() || !known->second.pool) return false;
  }
  return true;
}

bool Station::meet(const Party& party) {
  const Members& members = party.group.members();
  Equipment& own = *equipment_;
  std::vector<IpcHandle> handles(members.size());
  std::string problem;
  try {
    handles[members.me] = own.device->share(*own.pool);
  } catch (const Error& error) {
    problem = error.what();
  }
  party.team.run({{.bytes = sizeof(IpcHandle), .collective = Collective::allgather}, true},
                 {{}, {{reinterpret_cast<std::byte*>(handles.data())}, sizeof(IpcHandle)}});
  bool failed = false;
  for (Rank rank = 0; rank < members.size(); ++rank) {
    if (rank == members.me || !members.is_local(rank)) continue;
    const auto [entry, is_new] = own.neighbours.try_emplace(members.processes[rank]);
    try {
      if (is_new && handles[rank] != IpcHandle{})
        entry->second = {own.device->map(handles[rank]), std::make_unique<Lane>(own.device, habits_.ordering)};
    } catch (const Error& error) {
      problem = error.what();
    }
    failed |= is_new && !entry->second.pool;
  }
  if (failed && !problem.empty()) say(problem + "; GPUs of one node exchange data through pinned host memory");
  return tally<1>(party.team, {has_mapped_all(members) ? 0U : 1U})[0] == 0;
}

bool Station::lay_out(const Party& party, const Call& call, bool maps) {
  using Way = Crossing::Way;
  const Members& members = party.group.members();
  Equipment& own = *equipment_;
  LengthTable table;
  Routing routing = {party.group.plans().find(call.signature)};
  if (party.group.needs_lengths(call.signature, runtime_.settings().preferences)) {
    table.take(call, members.me, members.size());
    party.team.run(table.call(), table.buffers());
    if (tally<1>(party.team, {table.find_mismatch(0) ? 1U : 0U})[0] > 0) return false;
    routing.lengths = table.lengths();
  } else if (has_private_lengths(call.signature.collective)) {
    routing = {};
  }
  for (std::uint32_t segment = party.repertoire.first_segment_bytes(Ferry::kSegmentBytes);; segment /= kShrinkage) {
    const Schedule& schedule = party.repertoire.schedule(call, segment, routing);
    own.crossings.clear();
    for (const Peer peer : schedule.peers) {
      const Process process = members.processes[peer.rank];
      if (maps && members.is_local(peer.rank)) {
        const Equipment::Neighbour& neighbour = own.neighbours.at(process);
        own.crossings.push_back({Way::mapped, process, neighbour.lane.get(), neighbour.pool.get()});
      } else {
        own.crossings.push_back({habits_.sends_device_memory ? Way::direct : Way::pinned, process, &own.inward});
      }
    }
    Arena pool(*own.pool), pinned(*own.pinned);
    const bool possible = has_kernels_for(schedule) && own.ferry.lay_out(schedule, own.crossings, pool, pinned);
    if (possible) own.runner.lay_out(schedule, own.ferry.pipes(), own.main, pool);
    const auto [balance, unable, cramped] = tally<3>(party.team, {balance_of(schedule, members.me), possible ? 0U : 1U,
                                                                  pool.overflows() || pinned.overflows() ? 1U : 0U});
    if (balance != 0 || unable > 0) return false;
    if (cramped == 0 || segment <= kLeastSegmentBytes) return cramped == 0;
  }
}

void Station::execute(const Party& party, const Call& call, const Buffers& buffers, const Residence& residence) {
  Equipment& own = *equipment_;
  own.main.catch_up();
  own.runner.start(buffers, call.signature.wire);
  const auto is_over = [&] { return own.runner.is_over() && own.ferry.is_over(); };
  while (!is_over())
    await(runtime_, party.team, name_of(call.signature.collective), [&] { return advance() || is_over(); });
  own.runner.finish();
  if (residence.epilogue) residence.epilogue(own.main);
  own.main.close();
  own.main.synchronize();
}

bool Station::advance() {
  Equipment& own = *equipment_;
  bool moved = own.ferry.advance();
  while (own.runner.advance()) moved = true;
  own.for_each_lane([&](Lane& lane) { moved |= lane.close(); });
  return moved;
}

/// Messages of the call may still be on their way, so the station never runs another, and its memory stays.
void Station::give_up(Team& team) {
  team.abort();
  equipment_->ferry.abandon();
  // The caller may free its buffers once it has the error.
  equipment_->for_each_lane([](Lane& lane) { lane.drain(); });
  abandon_equipment();
}

}  // namespace tutti::cuda
