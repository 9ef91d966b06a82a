// The order in which steps run, and the events that wake them. steps.cpp has what each kind of step does.
#include "engine/runner.hpp"

#include <algorithm>

namespace tutti {
namespace {

using Action = Step::Action;

/// An operation is short if all its steps together move no more than this. Waking a thread would cost as much.
constexpr std::uint64_t kShortBytes = 48 << 10;

/// In one call out of about 128, senders wait for their receivers even with short messages. That bounds how far a rank
/// that only sends can run ahead, and so the memory that its notes take up.
bool is_throttled(const Envelope& envelope) {
  const Collective collective = envelope.signature.collective;
  return envelope.digest >> 25 == 0 &&
         (is_rooted(collective) || has_private_lengths(collective) || collective >= Collective::reduce_scatter ||
          collective == Collective::allgatherv);
}

}  // namespace

void Runner::make_tables(Operation& operation) {
  const Schedule& schedule = *operation.schedule;
  const Members& members = operation.context->members();
  operation.laid_out_ = operation.schedule;
  operation.uses_network_ = false;
  operation.cursors_.resize(schedule.steps.size());
  operation.outlets_.resize(schedule.peers.size());
  operation.destinations_.clear();
  const std::uint32_t mark = operation.sequel ? Operation::kPreludeTag : 0;
  for (const Peer peer : schedule.peers)
    operation.destinations_.push_back({members.processes[peer.rank], peer.tag | mark});

  std::size_t held = 0;
  std::uint64_t all_bytes = 0, final_bytes = 0, copied_bytes = 0;
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    const bool remote = step.peers.count > 0 && !members.is_local(schedule.peers[step.peers.first].rank);
    Cursor& cursor = operation.cursors_[index];
    cursor.at = {};
    cursor.operation = &operation;
    cursor.step = &step;
    cursor.transport = step.peers.count == 0 ? nullptr : remote ? network_ : node_;
    cursor.direct = remote && step.segments > 1;
    cursor.priority = step.priority(members.spans_nodes(), remote, cursor.direct);
    cursor.window = std::min(std::bit_floor(schedule.pacing.window), std::bit_ceil(step.segments));
    held += cursor.window;
    operation.uses_network_ |= remote;
    all_bytes += step.target.bytes;
    if (step.target.storage == Storage::output && !step.feeds_peer) final_bytes += step.target.bytes;
    cursor.cold = schedule.reduction == nullptr && step.operands.count == 1 &&
                  schedule.operands_of(step).front().producer == kNoStep;
    if (cursor.cold) copied_bytes += step.target.bytes;
  }
  operation.is_short_.store(all_bytes <= kShortBytes, std::memory_order_relaxed);
  // The input takes room in the caches too, but a short output still fits beside the end of a long input.
  operation.streams_output_ = final_bytes + std::min(final_bytes, copied_bytes) >= cached_bytes_;
  for (Cursor& cursor : operation.cursors_) cursor.cold &= copied_bytes >= cached_bytes_;
  find_offers(operation);
  if (operation.held_.size() < held) operation.held_.resize(held);
  held = 0;
  for (Cursor& cursor : operation.cursors_) cursor.ring = &operation.held_[std::exchange(held, held + cursor.window)];
}

[[gnu::hot]] void Runner::start(Operation& operation) {
  operation.pending_ = static_cast<std::uint32_t>(operation.cursors_.size());
  const bool throttled = is_throttled(operation.envelope);
  for (Cursor& cursor : operation.cursors_) {
    const Step& step = *cursor.step;
    const std::uint32_t credit = cursor.direct || throttled ? 0 : cursor.window;
    cursor.at = {.ready = step.dependencies.count == 0 ? step.segments : 0, .granted = credit};
    if (step.action == Action::send)
      for (Outlet& outlet : outlets_of(cursor)) outlet = {.credit = credit};
    if (step.action == Action::receive && !cursor.direct) {
      if (throttled) grant(cursor, false);
    } else if (step.dependencies.count == 0) {
      wake(cursor);
    }
  }
  if (operation.offerable_bytes_ > 0) make_offers(operation);
}

std::span<Outlet> Runner::outlets_of(const Cursor& cursor) {
  return {&cursor.operation->outlets_[cursor.step->peers.first], cursor.step->peers.count};
}

std::span<const Destination> Runner::destinations_of(const Cursor& cursor) {
  return {&cursor.operation->destinations_[cursor.step->peers.first], cursor.step->peers.count};
}

[[gnu::hot]] bool Runner::all_started(const Cursor& cursor) {
  const auto outlets = outlets_of(cursor);
  return cursor.at.asked && std::ranges::all_of(outlets, [&](const Outlet& outlet) {
           return outlet.started || outlet.sent == cursor.step->segments;
         });
}

Note Runner::note_of(const Cursor& cursor, Note::Kind kind, std::uint32_t number) {
  const Operation& operation = *cursor.operation;
  return {operation.envelope, cursor.step->target.bytes, kind, operation.context->members().me, 0, number, 0};
}

[[gnu::hot]] std::optional<Dispute> Runner::accept(Operation& operation, const Parcel& parcel) {
  const Note& note = parcel.note;
  const Schedule& schedule = *operation.schedule;
  const bool from_sender = note.kind != Note::Kind::credit && note.kind != Note::Kind::taken;
  // A prelude may end with a credit, or a request for one, still on its way.
  if (note.tag >= Operation::kPreludeTag && !operation.sequel) [[unlikely]]
    return std::nullopt;
  const Schedule::Port* port = Schedule::find(from_sender ? schedule.inbound : schedule.outbound,
                                              {note.from, note.tag & ~Operation::kPreludeTag});
  const std::uint64_t length = port != nullptr ? schedule.steps[port->step].target.bytes : 0;
  if (port == nullptr || length != note.length) [[unlikely]] {
    const Rank me = operation.context->members().me;
    return from_sender ? Dispute::of_lengths(note.envelope, note.from, me, note.length, length)
                       : Dispute::of_lengths(note.envelope, me, note.from, length, note.length);
  }

  Cursor& cursor = operation.cursors_[port->step];
  count_move();
  if (note.kind == Note::Kind::data) {
    Cursor::Held& held = cursor.held(cursor.at.started++);
    held.data = parcel.data;
    held.lease = parcel.lease;
    held.timed = parcel.timed;
    held.read_nanoseconds = 0;
    const std::size_t bytes = note.extra;
    const bool at_once = !cursor.at.queued && cursor.at.started == cursor.at.done + 1 &&
                         count_ready(cursor) > cursor.at.done &&
                         (cursor.step->target.storage == Storage::result || parcel.lease == 0 || bytes <= 4096);
    if (parcel.lease == 0 && !(at_once && cursor.step->target.storage == Storage::output)) {
      held.buffer = pool_.take(bytes);
      copy_bytes(held.buffer.get(), parcel.data, bytes);
      held.data = held.buffer.get();
    }
    at_once ? receive(cursor) : wake(cursor);
  } else if (note.kind == Note::Kind::ask) {
    grant(cursor, true);
  } else if (note.kind == Note::Kind::offer) {
    accept_offer(cursor, parcel.data);
  } else if (note.kind == Note::Kind::taken) {
    end_offer(cursor, note.number);
  } else {
    Outlet& outlet = operation.outlets_[port->index];
    outlet = {outlet.sent, std::max(outlet.credit, note.number), static_cast<std::uint16_t>(note.extra), true};
    if (cursor.at.starved && all_started(cursor)) {
      for (Queue& queue : queues_[operation.uses_network_].starved) queue.remove(cursor);
      starve(cursor);
    }
    wake(cursor);
  }
  return std::nullopt;
}

[[gnu::hot]] Operation* Runner::complete(Ticket ticket) {
  Cursor& cursor = *static_cast<Cursor*>(ticket.owner);
  if (cursor.direct && cursor.step->action == Action::receive) count_received(destinations_of(cursor).front().process);
  if (cursor.operation->failed_) return nullptr;
  count_move();
  if (cursor.direct) {
    cursor.held(ticket.segment).complete = true;
    wake(cursor);
  } else {
    --cursor.operation->pending_;
  }
  return cursor.operation;
}

void Runner::abandon(Operation& operation) {
  const auto own = [&](Cursor& cursor) { return cursor.operation == &operation; };
  for (Queue& queue : queues_[operation.uses_network_].ready) queue.remove_if(own);
  for (Queue& queue : queues_[operation.uses_network_].starved) queue.remove_if(own);
  for (Cursor& cursor : operation.cursors_) {
    if (cursor.at.offered) cursor.offer.withdraw();
    if (cursor.at.channel != 0) network_->close_channel(std::exchange(cursor.at.channel, 0));
    for (std::uint32_t segment = 0; segment < cursor.window; ++segment) {
      // The network may still read what it was given to send.
      if (cursor.direct && cursor.step->action == Action::send) continue;
      let_go(cursor, cursor.held(segment));
    }
  }
}

[[gnu::hot]] void Runner::wake(Cursor& cursor) {
  if (cursor.at.queued || cursor.at.starved || cursor.is_finished()) return;
  cursor.at.queued = true;
  is_idle_ = false;
  queues_[cursor.operation->uses_network_].ready[cursor.priority].push(cursor);
}

void Runner::starve(Cursor& cursor) {
  cursor.at.starved = true;
  is_idle_ = false;
  queues_[cursor.operation->uses_network_].starved[all_started(cursor)].push(cursor);
}

[[gnu::hot]] std::uint32_t Runner::count_ready(Cursor& cursor) {
  Cursor::Progress& at = cursor.at;
  const auto dependencies = cursor.operation->schedule->dependencies_of(*cursor.step);
  for (; at.ready < cursor.step->segments; ++at.ready, at.met = 0)
    for (; at.met < dependencies.size(); ++at.met) {
      const Cursor& earlier = cursor.operation->cursors_[dependencies[at.met].step];
      if (!earlier.is_finished() && (dependencies[at.met].whole || earlier.at.done <= at.ready)) return at.ready;
    }
  return at.ready;
}

bool Runner::has_urgent(bool network) const {
  return queues_[0].ready[Step::kFeedsPeer].front() != nullptr ||
         (network && queues_[1].ready[Step::kFeedsPeer].front() != nullptr);
}

Operation* Runner::step_starved(Queues& queues) {
  // Only the first in line tries, so slots go out in the order in which the steps asked for them.
  for (Queue& queue : queues.starved) {
    Cursor* cursor = queue.front();
    if (cursor == nullptr || !send(*cursor)) continue;
    count_move();
    queue.pop();
    cursor->at.starved = false;
    wake(*cursor);
    return cursor->operation;
  }
  return nullptr;
}

[[gnu::hot]] Operation* Runner::step_queued(bool network) {
  bool any_starved = false;
  const std::span<Queues> allowed(queues_.data(), network ? 2 : 1);
  for (Queues& queues : allowed)
    if (queues.starved[0].front() != nullptr || queues.starved[1].front() != nullptr) [[unlikely]] {
      if (Operation* operation = step_starved(queues)) return operation;
      any_starved = true;
    }
  for (const Step::Priority priority : {Step::kFeedsPeer, Step::kLocal, Step::kFinal})
    for (Queues& queues : allowed) {
      Cursor* cursor = queues.ready[priority].front();
      if (cursor == nullptr) continue;
      queues.ready[priority].pop();
      // It counts as queued while it runs, so that it joins no second queue.
      const Step& step = *cursor->step;
      const std::uint32_t before = cursor->at.done + cursor->at.started;
      bool has_slot = true;
      if (step.action == Action::compute) {
        compute(*cursor);
      } else if (cursor->at.offered) {
        if (step.action == Action::receive) take_offered(*cursor);
      } else if (step.action == Action::receive) {
        cursor->direct ? receive_direct(*cursor) : receive(*cursor);
      } else if (cursor->direct) {
        send_direct(*cursor);
      } else {
        has_slot = send(*cursor);
      }
      cursor->at.queued = false;
      if (!has_slot) {
        starve(*cursor);
      } else if (cursor->at.done + cursor->at.started != before) {
        count_move();
        wake(*cursor);
      }
      return cursor->operation;
    }
  is_idle_ = network && !any_starved;
  return nullptr;
}

void Runner::nudge(Operation& operation, bool split) {
  for (Cursor& cursor : operation.cursors_) {
    if (cursor.step->action == Action::receive && cursor.direct && cursor.at.channel == 0) wake(cursor);
    if (cursor.step->action != Action::send || cursor.is_finished()) continue;
    if (cursor.at.starved && !std::exchange(cursor.at.asked, true))
      cursor.transport->post(note_of(cursor, Note::Kind::ask, 0), destinations_of(cursor), {});
    if (split && cursor.step->peers.count > 1) {
      cursor.at.splits = true;
      wake(cursor);
    }
  }
}

bool Runner::has_sends_under_way(const Operation& operation) {
  return std::ranges::any_of(operation.cursors_, [](const Cursor& cursor) {
    return cursor.direct && cursor.step->action == Action::send && cursor.at.started > cursor.at.done;
  });
}

std::vector<Rank> Runner::awaited(const Operation& operation) {
  std::vector<Rank> ranks;
  for (const Cursor& cursor : operation.cursors_) {
    if (cursor.is_finished()) continue;
    const auto peers = operation.schedule->peers_of(*cursor.step);
    for (std::size_t i = 0; i < peers.size(); ++i) {
      const Outlet& outlet = outlets_of(cursor)[i];
      const auto all_here = [&] {
        std::uint32_t next = cursor.at.done;
        while (cursor.direct && next < cursor.at.started && cursor.held(next).complete) ++next;
        return (cursor.direct ? next : cursor.at.started) == cursor.step->segments;
      };
      if (cursor.step->action == Action::receive ? !all_here() : outlet.sent < cursor.step->segments)
        ranks.push_back(peers[i].rank);
    }
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

std::vector<Rank> Runner::unreached(const Operation& operation) {
  std::vector<Rank> ranks;
  for (const Cursor& cursor : operation.cursors_) {
    const auto peers = operation.schedule->peers_of(*cursor.step);
    for (std::size_t i = 0; i < peers.size(); ++i)
      if (cursor.transport->is_sending(&cursor, destinations_of(cursor)[i].process)) ranks.push_back(peers[i].rank);
  }
  return ranks;
}

}  // namespace tutti
