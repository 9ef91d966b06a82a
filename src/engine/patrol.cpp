// What a rank does when it has waited long: it looks for a disagreement, a dead peer or a timeout.
#include <algorithm>
#include <cstring>

#include "engine/engine.hpp"

namespace tutti {
namespace {

constexpr double kQuerySeconds = 1;

}  // namespace

bool Engine::is_spent(const Note& note, const std::byte* payload) {
  const Envelope& envelope = note.envelope;
  const auto found = contexts_.find(envelope.context);
  if (found == contexts_.end()) {
    const auto closed =
        std::find_if(closed_.begin(), closed_.end(), [&](const Closed& c) { return c.context == envelope.context; });
    if (closed == closed_.end()) return false;
    if (note.kind == Note::Kind::query && distance(envelope.sequence, closed->sequence) >= 0) {
      // The sender waits in a call that this rank, whose last "call" was the closing, will never make.
      const Dispute dispute = {Dispute::Kind::calls,
                               envelope.sequence,
                               {note.from, static_cast<Rank>(note.tag)},
                               {envelope.signature, {.form = Form::closing}}};
      verdicts_.push_back({static_cast<Process>(note.number), envelope, dispute});
    }
    return true;
  }
  Context& context = *found->second;
  if (note.kind == Note::Kind::verdict) {
    Dispute dispute;
    std::memcpy(&dispute, payload, sizeof dispute);
    fail_locked(context, dispute, false);
  }
  if (context.has_failed()) return true;

  const bool finished = context.has_finished(envelope.sequence);
  std::optional<Dispute> dispute = context.compare(note.from, envelope);
  if (!dispute && finished && note.kind == Note::Kind::data)
    dispute = {Dispute::Kind::lengths,
               envelope.sequence,
               {note.from, context.members().me},
               {envelope.signature, envelope.signature},
               {note.length, 0}};
  if (dispute) fail_locked(context, *dispute, true);
  return finished || dispute;
}

void Engine::fail(Context& context, const Dispute& dispute) {
  const Guard guard(*this);
  fail_locked(context, dispute, true);
  send_verdicts();
}

void Engine::fail_locked(Context& context, const Dispute& dispute, bool tell_others) {
  if (context.has_failed()) return;
  context.fail(dispute);
  const Members& members = context.members();
  for (Rank peer = 0; tell_others && peer < members.size(); ++peer)
    if (peer != members.me)
      verdicts_.push_back({members.processes[peer], {context.id(), dispute.sequence, 0, {}}, dispute});
  for (Operation* operation : std::vector(running_))
    if (operation->context == &context) {
      operation->failed_ = true;
      runner_.abandon(*operation);
      retire(*operation);
    }
}

Transport& Engine::transport_to(Process process) {
  if (node_ && node_->reaches(process)) return *node_;
  return *network_;
}

void Engine::send_verdicts() {
  for (const Verdict& verdict : std::exchange(verdicts_, {})) {
    Transport& transport = transport_to(verdict.to);
    std::memcpy(transport.claim(sizeof(Dispute), true), &verdict.dispute, sizeof(Dispute));
    const Destination to = {verdict.to, 0};
    transport.post({verdict.envelope, 0, Note::Kind::verdict, 0, 0, 0, sizeof(Dispute)}, {&to, 1}, {});
  }
}

void Engine::nudge(bool split) {
  const Guard guard(*this);
  for (Operation* operation : running_) runner_.nudge(*operation, split);
}

void Engine::review() {
  if (network_) network_->poll(*this);
  for (std::size_t i = 0; early_notes_ > 0 && i < buckets_.size(); ++i)
    sift(buckets_[i], [&](const Early& early) {
      if (!is_spent(early.note, early.data)) return false;
      if (early.lease != 0) node_->release(early.lease, 0);
      return true;
    });
  send_verdicts();
}

void Engine::patrol(Context& context, const Envelope& envelope, const std::function<std::vector<Rank>()>& awaited,
                    double waited_seconds, bool& queried) {
  const Members& members = context.members();
  if (const auto dispute = context.compare_journals()) return fail_locked(context, *dispute, true);

  // A peer's notes and lines are all here by the time it is seen to have returned or died. So first look at the peers,
  // then take in what they left, and only then ask whether they are still awaited.
  std::vector<std::pair<Rank, Dispute::Kind>> gone;
  for (const Rank peer : awaited()) {
    if (envelope.signature.form == Form::blocking && context.has_finished(envelope.sequence, peer))
      gone.emplace_back(peer, Dispute::Kind::left);
    else if (members.is_local(peer) && manners_.has_died && manners_.has_died(members.processes[peer]))
      gone.emplace_back(peer, Dispute::Kind::died);
  }
  while (!gone.empty() && node_->poll(*this)) continue;
  const std::vector<Rank> still = awaited();
  const auto fail_for = [&](Rank peer, Dispute::Kind kind) {
    fail_locked(context, {kind, envelope.sequence, {peer, members.me}, {envelope.signature, envelope.signature}}, true);
  };
  for (const auto& [peer, kind] : gone)
    if (node_->is_drained() && std::find(still.begin(), still.end(), peer) != still.end()) return fail_for(peer, kind);
  if (manners_.timeout_seconds > 0 && waited_seconds > manners_.timeout_seconds && !still.empty())
    return fail_for(still.front(), Dispute::Kind::late);

  if (waited_seconds < kQuerySeconds || std::exchange(queried, true)) return;
  // A peer that is not yet in the call keeps the query until it is, so one is enough.
  for (const Rank peer : still) {
    const Destination to = {members.processes[peer], static_cast<std::uint32_t>(peer)};
    const auto self = static_cast<std::uint32_t>(members.processes[members.me]);
    transport_to(to.process).post({envelope, 0, Note::Kind::query, members.me, 0, self, 0}, {&to, 1}, {});
  }
}

}  // namespace tutti
