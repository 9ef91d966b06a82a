// What a rank does when it has waited long: it looks for a disagreement, a dead peer or a timeout.
#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/engine.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;

constexpr auto kQueryAfter = 1s;
constexpr int kToldAtOnce = 32;
/// How long the ranks get to answer a roll call. One that waits in Tutti looks at least every 100 ms.
constexpr auto kRollCallTime = 500ms;

Dispute without_peer(Dispute::Kind kind, const Envelope& envelope, Rank peer, Rank me) {
  return {kind, envelope.sequence, {peer, me}, {envelope.signature, envelope.signature}};
}

}  // namespace

Transport& Engine::transport_to(Process process) {
  if (node_ && node_->reaches(process)) return *node_;
  return *network_;
}

void Engine::tell(const Context& context, Rank peer, Note::Kind kind, const Envelope& envelope,
                  const Dispute& dispute) {
  const Members& members = context.members();
  const Process self = members.processes[members.me], to = members.processes[peer];
  const std::uint64_t sent = kind == Note::Kind::gone ? runner_.segments_sent_to(to) : 0;
  errands_.push_back({{to, static_cast<std::uint32_t>(peer)},
                      {envelope, sent, kind, members.me, 0, static_cast<std::uint32_t>(self), 0},
                      dispute});
}

void Engine::run_errands(bool network) {
  for (Errand& errand : std::exchange(errands_, {})) {
    Transport& transport = transport_to(errand.to.process);
    const bool remote = &transport != node_.get();
    if (remote && !network) errands_.push_back(errand);
    if (remote && (!network || network_fault_)) continue;
    guarding_network([&] {
      if (errand.note.kind == Note::Kind::verdict) {
        errand.note.extra = sizeof(Dispute);
        std::memcpy(transport.claim(sizeof(Dispute), 1, true), &errand.dispute, sizeof(Dispute));
      }
      transport.post(errand.note, {&errand.to, 1}, {});
    });
  }
}

void Engine::fail(Context& context, const Dispute& dispute) {
  {
    const Guard guard(*this);
    fail_locked(context, dispute, true);
    run_errands(true);
  }
  run_callbacks();
}

void Engine::fail_locked(Context& context, const Dispute& dispute, bool tell_others) {
  if (context.has_failed()) return;
  Context* kin = &context;
  do {
    kin->fail(dispute);
    // A peer may have closed either.
    if (kin == &context || !kin->has_parent) spread_verdict(*kin, tell_others);
  } while ((kin = kin->next_kin) != &context);
  end_failed();
}

void Engine::spread_verdict(const Context& context, bool found_here) {
  // In a large communicator every rank that hears passes it on to a few, since all may find the fault at once.
  const int ranks = context.members().size();
  for (int step = 1; step < ranks && (found_here || ranks > kToldAtOnce); step += step < kToldAtOnce ? 1 : step)
    tell_verdict(context, (context.members().me + step) % ranks);
}

void Engine::tell_verdict(const Context& context, Rank peer) {
  tell(context, peer, Note::Kind::verdict, {context.id(), context.dispute().sequence, 0, {}},
       context.dispute().for_others());
}

void Engine::end_failed() {
  has_unended_ = false;
  for (Operation* operation : std::vector(running_)) {
    if (!operation->context->has_failed()) continue;
    if (operation->uses_network_ && !on_network_) {
      has_unended_ = true;
      continue;
    }
    operation->failed_ = true;
    runner_.abandon(*operation);
    if (operation->shortcut != nullptr) {
      operation->shortcut->abandon();
      leave_shortcut(*operation);
    }
    retire(*operation);
  }
}

void Engine::lose_network(const std::exception& why) {
  if (!network_fault_) network_fault_ = Dispute::broken(why);
  // The fault may have come in the middle of a step of any operation, so none is left to go on.
  for (Operation* operation : std::vector(running_)) fail_for_network(*operation);
}

void Engine::fail_for_network(Operation& operation) {
  Dispute dispute = *network_fault_;
  dispute.sequence = operation.envelope.sequence;
  dispute.ranks.fill(operation.context->members().me);
  dispute.signatures.fill(operation.envelope.signature);
  fail_locked(*operation.context, dispute, true);
}

/// The context has been closed here, or has yet to be opened.
bool Engine::is_spent_without_context(const Note& note) {
  const Envelope& envelope = note.envelope;
  const auto closed = std::ranges::find_if(closed_, [&](const Closed& c) { return c.context == envelope.context; });
  if (closed == closed_.end()) return note.kind == Note::Kind::roll_call;
  // The sender waits in a call that this rank, whose last "call" was the closing, will never make.
  if (note.kind == Note::Kind::query && (closed->verdict || distance(envelope.sequence, closed->sequence) >= 0))
    errands_.push_back({{static_cast<Process>(note.number), 0},
                        {envelope, 0, Note::Kind::verdict, 0, 0, 0, 0},
                        closed->verdict.value_or(Dispute{Dispute::Kind::calls,
                                                         envelope.sequence,
                                                         {note.from, static_cast<Rank>(note.tag)},
                                                         {envelope.signature, {.form = Form::closing}}})});
  return true;
}

bool Engine::is_spent(const Note& note, const std::byte* payload) {
  const Envelope& envelope = note.envelope;
  const auto found = contexts_.find(envelope.context);
  if (found == contexts_.end()) return is_spent_without_context(note);
  Context& context = *found->second;
  if (note.kind == Note::Kind::verdict) {
    Dispute dispute;
    std::memcpy(&dispute, payload, sizeof dispute);
    // A rank that has closed the context answers only the one who asked, and returns the query's envelope.
    fail_locked(context, dispute, note.envelope.digest != 0);
  }
  if (context.has_failed() && note.kind == Note::Kind::query) tell_verdict(context, note.from);
  if (context.has_failed()) return true;

  Inquiry& inquiry = context.inquiry;
  if (note.kind == Note::Kind::present) {
    if (inquiry.sequence == envelope.sequence) std::erase(inquiry.absent, note.from);
    return true;
  }
  if (note.kind == Note::Kind::gone) {
    std::erase_if(inquiry.gone, [&](const Inquiry::Gone& earlier) { return earlier.rank == note.from; });
    inquiry.gone.push_back({envelope.sequence, note.from, static_cast<std::uint32_t>(note.length)});
    return true;
  }
  const bool finished = context.has_finished(envelope.sequence);
  const Operation* running = running_as(envelope);
  std::optional<Dispute> dispute = running != nullptr
                                       ? compare(note.from, envelope, context.members().me, running->envelope)
                                       : context.compare(note.from, envelope);
  if (note.kind == Note::Kind::roll_call) {
    if (note.from < context.members().me) inquiry.others_asked = Watch::Clock::now();
    if (finished || context.has_begun(envelope.sequence)) tell(context, note.from, Note::Kind::present, envelope, {});
  }
  if (!dispute && finished && note.kind == Note::Kind::query && running == nullptr)
    tell(context, note.from, Note::Kind::gone, envelope, {});
  if (!dispute && finished && (note.kind == Note::Kind::data || note.kind == Note::Kind::offer) && running == nullptr)
    dispute = Dispute::of_lengths(envelope, note.from, context.members().me, note.length, 0);
  if (dispute) fail_locked(context, *dispute, true);
  return (finished && running == nullptr) || dispute || note.kind == Note::Kind::roll_call;
}

void Engine::hail(Operation& operation) {
  const Guard guard(*this);
  if (!operation.running_) return;
  for (const Rank peer : Runner::awaited(operation))
    if (operation.outlets_.front().sent == 0) tell(*operation.context, peer, Note::Kind::query, operation.envelope, {});
  run_errands(true);
}

bool Engine::has_heard_of(std::uint64_t context, std::uint32_t sequence) {
  const Envelope call = {context, sequence, 0, {}};
  bool heard = false;
  {
    const Guard guard(*this);
    if (node_) node_->poll(*this);
    guarding_network([&] { poll_network(); });
    for (const Early* early = bucket_of(call).first; early != nullptr; early = early->next)
      heard |= same_call(early->note.envelope, call);
  }
  run_callbacks();
  return heard;
}

void Engine::nudge(bool split) {
  const Guard guard(*this);
  for (Operation* operation : running_) runner_.nudge(*operation, split);
}

void Engine::review() {
  poll_network();
  for (std::size_t i = 0; early_notes_ > 0 && i < buckets_.size(); ++i)
    sift(buckets_[i], [&](const Early& early) {
      if (!is_spent(early.note, early.data)) return false;
      if (early.lease != 0) node_->release(early.lease, 0);
      return true;
    });
}

void Engine::look_for_the_gone(Context& context, const Envelope& envelope, const Awaited& awaited, bool long_quiet) {
  const Members& members = context.members();
  // All that a peer has sent is here by the time it is seen to have returned or died. So first look at the peers,
  // then take in what they left, and only then ask whether they are still awaited.
  std::vector<std::pair<Rank, Dispute::Kind>> gone;
  for (const Rank peer : awaited()) {
    const Process process = members.processes[peer];
    const auto has_left = [&](const Inquiry::Gone& answer) {
      return long_quiet && answer.sequence == envelope.sequence && answer.rank == peer &&
             distance(runner_.segments_received_from(process), answer.segments_sent) >= 0;
    };
    if ((envelope.signature.form == Form::blocking && context.has_finished(envelope.sequence, peer)) ||
        std::ranges::any_of(context.inquiry.gone, has_left))
      gone.emplace_back(peer, Dispute::Kind::left);
    else if (manners_.has_died(process))
      gone.emplace_back(peer, Dispute::Kind::died);
  }
  if (gone.empty()) return;
  while ((node_ && node_->poll(*this)) || poll_network()) continue;
  const std::vector<Rank> still = awaited();
  for (const auto& [peer, kind] : gone)
    if ((!node_ || node_->is_drained()) && std::binary_search(still.begin(), still.end(), peer))
      return fail_locked(context, without_peer(kind, envelope, peer, members.me), true);
}

/// The awaited rank may itself be waiting, so all are asked whether they have come.
void Engine::time_out_if_due(Context& context, const Envelope& envelope, Rank awaited, const Watch& watch) {
  const Members& members = context.members();
  // Higher ranks wait up to a second longer, so that few call the roll.
  const std::chrono::duration<double> limit(manners_.timeout_seconds + std::min(1.0, members.me / 1000.0));
  if (manners_.timeout_seconds <= 0 || watch.waited() <= limit) return;
  Inquiry& inquiry = context.inquiry;
  const auto now = Watch::Clock::now();
  if (inquiry.sequence != envelope.sequence) {
    // Another rank's roll call may be under way, or this one's for another call.
    if (now - std::max(inquiry.others_asked, inquiry.asked) < 4 * kRollCallTime) return;
    inquiry.sequence = envelope.sequence;
    inquiry.asked = now;
    inquiry.absent.clear();
    for (Rank peer = 0; peer < members.size(); ++peer) {
      if (peer == members.me) continue;
      inquiry.absent.push_back(peer);
      tell(context, peer, Note::Kind::roll_call, envelope, {});
    }
  }
  if (now - inquiry.asked < kRollCallTime) return;
  // A rank that has come and gone does not answer, but the board shows it. One that was stopped in the call is awaited.
  std::erase_if(inquiry.absent, [&](Rank peer) { return context.has_finished(envelope.sequence, peer); });
  if (inquiry.absent.empty()) inquiry.absent.push_back(awaited);
  fail_locked(context, Dispute::timeout(envelope, members.me, inquiry.absent), true);
}

void Engine::investigate(Context& context, const Envelope& envelope, const Awaited& awaited, Watch& watch) {
  if (const auto dispute = context.compare_journals()) return fail_locked(context, *dispute, true);
  look_for_the_gone(context, envelope, awaited, watch.waited() >= kQueryAfter);
  const std::vector<Rank> peers = context.has_failed() ? std::vector<Rank>() : awaited();
  if (peers.empty()) return;
  // A peer that is not yet in the call keeps the query until it is, so one is enough.
  if (watch.waited() >= kQueryAfter && !std::exchange(watch.queried, true))
    for (const Rank peer : peers) tell(context, peer, Note::Kind::query, envelope, {});
  time_out_if_due(context, envelope, peers.front(), watch);
}

/// For an operation that only waits for its sends to leave: a reader's inbox may be full, or the fabric may need its
/// answer. A reader may return before the sender hears that, so only a death or a timeout counts.
void Engine::look_for_the_unreached(Operation& operation, const Watch& watch) {
  Context& context = *operation.context;
  const Members& members = context.members();
  const Envelope envelope = operation.envelope;
  const std::vector<Rank> peers = Runner::unreached(operation);
  for (const Rank peer : peers)
    if (manners_.has_died(members.processes[peer]))
      return fail_locked(context, without_peer(Dispute::Kind::died, envelope, peer, members.me), true);
  if (!peers.empty()) time_out_if_due(context, envelope, peers.front(), watch);
}

template <class Look>
void Engine::go_round(const Look& look) {
  {
    const Guard guard(*this);
    guarding_network([&] {
      review();
      look();
    });
    run_errands(true);
  }
  run_callbacks();
}

void Engine::patrol() {
  go_round([] {});
}

void Engine::patrol(Operation& operation, Watch& watch) {
  go_round([&] {
    const auto awaited = [&] {
      if (operation.shortcut != nullptr) return operation.shortcut->awaited();
      return operation.running_ ? Runner::awaited(operation) : std::vector<Rank>();
    };
    if (operation.running_) investigate(*operation.context, operation.envelope, awaited, watch);
    if (operation.running_ && awaited().empty()) look_for_the_unreached(operation, watch);
  });
}

void Engine::patrol(Context& context, Rank peer, const std::function<bool()>& unmet, Watch& watch) {
  go_round([&] {
    if (!context.has_failed())
      investigate(
          context, context.envelope(), [&] { return unmet() ? std::vector{peer} : std::vector<Rank>(); }, watch);
  });
}

}  // namespace tutti
