// Long messages inside a node that are copied once. The sender offers its memory, and waits. The receiver takes as much
// as it can straight into its output, and then says how much that was. The rest goes through slots, as any message
// does.
#include <algorithm>
#include <cstring>

#include "engine/runner.hpp"

namespace tutti {
namespace {

/// Below this, the wait for the reader's answer costs more than a copy.
constexpr std::uint64_t kLeastOfferedBytes = 128 << 10;
/// A step holds the engine, so it takes no more than this.
constexpr std::uint32_t kMostTakenBytes = 1 << 20;
static_assert(sizeof(Offer) <= kInlineBytes);

/// Whether it only moves the caller's memory, whatever the other steps do.
bool stands_alone(const Step& step) {
  return step.dependencies.count == 0 && !step.folds && step.encoding == Encoding::exact && step.readers == 0;
}

bool is_worth_offering(const Step& step) {
  return step.action == Step::Action::send && step.target.bytes >= kLeastOfferedBytes && step.peers.count == 1 &&
         step.operands.count == 1 && step.successors.count == 0 && stands_alone(step);
}

}  // namespace

void Runner::find_offers(Operation& operation) const {
  operation.offerable_bytes_ = 0;
  const Collective collective = operation.envelope.signature.collective;
  const Members& members = operation.context->members();
  // A sender judges by the time of its own call. That misleads where a reader or the network has more to do.
  const bool sender_is_busiest = exchanges(collective) || (collects(collective) && !gathers(collective)) ||
                                 (scatters(collective) && members.size() > 2);
  if (!sender_is_busiest || members.spans_nodes() || operation.sequel || single_copy_ == false) return;
  // Beyond the caches, streamed stores spare an exchange as much traffic as the single copy would.
  if (operation.streams_output_ && !scatters(collective) && !single_copy_) return;
  const Schedule& schedule = *operation.schedule;
  for (const Step& step : schedule.steps)
    if (is_worth_offering(step)) operation.offerable_bytes_ += step.target.bytes;
  operation.follows_leader_ = std::ranges::any_of(schedule.inbound, [&](const Schedule::Port& port) {
    return port.peer.rank == 0 && schedule.steps[port.step].target.bytes >= kLeastOfferedBytes;
  });
}

void Runner::make_offers(Operation& operation) {
  const auto data_of = [&](const Cursor& cursor) {
    return is_worth_offering(*cursor.step) ? locate_unchanged(cursor, 0) : nullptr;
  };
  if (std::ranges::none_of(operation.cursors_, data_of)) return;
  if (!single_copy_) {
    const int size_class = std::bit_width(operation.offerable_bytes_);
    const Members& members = operation.context->members();
    const OfferKind kind = {operation.envelope.signature.collective, members.size(), members.processes[0], size_class};
    OfferTuner& tuner = offer_tuners_[kind];
    operation.trial_ = {&tuner, operation.follows_leader_ ? tuner.leader_offered : tuner.next(), Watch::Clock::now()};
    if (!operation.trial_.offered) return;
  }
  for (Cursor& cursor : operation.cursors_) {
    const std::byte* data = data_of(cursor);
    if (data == nullptr) continue;
    cursor.offer.make(data);
    cursor.at.offered = true;
    std::memcpy(node_->claim(sizeof(Offer), 1, true), &cursor.offer, sizeof(Offer));
    Note note = note_of(cursor, Note::Kind::offer, 0);
    note.extra = sizeof(Offer);
    operation.pending_ += node_->post(note, destinations_of(cursor), {&cursor, 0});
  }
}

void Runner::report_trial(Operation& operation) {
  const auto [tuner, offered, since, leader_offered] = std::exchange(operation.trial_, {});
  const std::chrono::duration<double, std::nano> taken = Watch::Clock::now() - since;
  if (operation.follows_leader_)
    tuner->leader_offered = leader_offered;
  else if (!operation.failed_)
    tuner->report(offered, taken.count() / static_cast<double>(operation.offerable_bytes_));
}

void Runner::accept_offer(Cursor& cursor, const std::byte* payload) {
  const Step& step = *cursor.step;
  if (cursor.operation->schedule->peers_of(step).front().rank == 0) cursor.operation->trial_.leader_offered = true;
  if (!may_take_ || !stands_alone(step) || step.target.storage != Storage::output ||
      cursor.operation->buffers[step.target].layout != nullptr)
    return answer_offer(cursor);
  std::memcpy(&cursor.offer, payload, sizeof(Offer));
  cursor.at.offered = true;
  wake(cursor);
}

void Runner::take_offered(Cursor& cursor) {
  const Step& step = *cursor.step;
  const std::uint64_t segment_bytes = cursor.operation->schedule->pacing.segment_bytes;
  const auto end = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(step.segments, cursor.at.done + kMostTakenBytes / segment_bytes));
  const std::uint64_t offset = cursor.at.done * segment_bytes;
  std::byte* output = cursor.operation->buffers[step.target].address + step.target.offset;
  const Offer::Outcome outcome =
      cursor.offer.read(offset, {output + offset, std::min(end * segment_bytes, step.target.bytes) - offset});
  took_long_ = true;
  if (outcome == Offer::Outcome::forbidden) may_take_ = false;  // Each refusal may go into the system's log.
  if (outcome == Offer::Outcome::read) skip_to(cursor, end);
  // The credit only shows the sender that the call is moving, or it might time out.
  outcome == Offer::Outcome::read && !cursor.is_finished() ? grant(cursor, true) : answer_offer(cursor);
}

void Runner::answer_offer(Cursor& cursor) {
  cursor.at.offered = false;
  cursor.at.granted = cursor.at.done + cursor.window;
  const Note note = note_of(cursor, Note::Kind::taken, cursor.at.done);
  cursor.operation->pending_ += node_->post(note, destinations_of(cursor), {&cursor, 0});
}

void Runner::end_offer(Cursor& cursor, std::uint32_t taken) {
  // The answer may end the operation, of which nothing may then be left in a queue.
  if (std::exchange(cursor.at.queued, false))
    queues_[cursor.operation->uses_network_].ready[cursor.priority].remove(cursor);
  cursor.at.offered = false;
  outlets_of(cursor).front() = {.sent = taken, .credit = taken + cursor.window, .started = true};
  skip_to(cursor, taken);
  wake(cursor);
}

void Runner::skip_to(Cursor& cursor, std::uint32_t segment) {
  while (cursor.at.done < segment) finish_segment(cursor);
  cursor.at.started = cursor.at.freed = segment;
}

}  // namespace tutti
