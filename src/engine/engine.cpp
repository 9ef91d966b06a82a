// Matches notes to operations, and shares the time between the transports and the steps.
#include "engine/engine.hpp"

#include <algorithm>

#include "engine/waiter.hpp"

namespace tutti {
namespace {

constexpr std::size_t kBuckets = 256;
/// Falling asleep and being woken would be a large part of a call that is over within this time.
constexpr std::chrono::microseconds kShortCall(300);

}  // namespace

Engine::Engine(std::unique_ptr<ShmTransport> node, std::unique_ptr<DirectTransport> network, Manners manners)
    : node_(std::move(node)),
      network_(std::move(network)),
      manners_(std::move(manners)),
      runner_(node_.get(), network_.get(), manners_.cached_bytes, manners_.single_copy),
      buckets_(kBuckets) {
  if (manners_.tallies_wire) runner_.wire_tally.emplace();
}

Engine::~Engine() {
  owned_helper_.reset();
  if (!network_ || network_->close()) return;
  // A send to a rank that has failed may never end, and the fabric may read it for as long as it lives.
  for (std::unique_ptr<Operation>& operation : buried_)
    if (Runner::has_sends_under_way(*operation)) static_cast<void>(operation.release());
}

void Engine::open(Context& context, Context* parent) {
  const Guard guard(*this);
  contexts_.emplace(context.id(), &context);
  if (parent == nullptr) return;
  context.has_parent = true;
  context.previous_kin = parent;
  context.next_kin = std::exchange(parent->next_kin, &context);
  context.next_kin->previous_kin = &context;
  if (parent->has_failed()) context.fail(parent->dispute());
}

void Engine::close(Context& context, bool announce) {
  const Guard guard(*this);
  if (announce) {
    for (Rank peer = 0; peer < context.members().size(); ++peer)
      if (peer != context.members().me) tell(context, peer, Note::Kind::query, context.envelope(), {});
    run_errands(true);
  }
  contexts_.erase(context.id());
  context.previous_kin->next_kin = context.next_kin;
  context.next_kin->previous_kin = context.previous_kin;
  closed_[next_closed_++ % closed_.size()] = {
      context.id(), static_cast<std::uint32_t>(context.sequence()),
      context.has_failed() ? std::optional(context.dispute().for_others()) : std::nullopt};
  // Queries about the last call would outlast the record of the closing, and then stay for good.
  const Envelope last = {context.id(), static_cast<std::uint32_t>(context.sequence() - 1), 0, {}};
  sift(bucket_of(last), [&](const Early& early) {
    return early.note.kind == Note::Kind::query && same_call(early.note.envelope, last);
  });
}

void Engine::seat(Context& context, std::shared_ptr<Seat[]> board) {
  const Guard guard(*this);
  context.sit_at(std::move(board));
}

void Engine::bury(std::unique_ptr<Operation> operation) {
  const Guard guard(*this);
  buried_.push_back(std::move(operation));
}

Engine::Bucket& Engine::bucket_of(const Envelope& envelope) {
  return buckets_[((envelope.context >> 32) + envelope.sequence) % kBuckets];
}

[[gnu::hot]] void Engine::start_locked(Operation& operation) {
  operation.failed_ = operation.context->has_failed();
  if (operation.failed_) return;
  operation.over_.store(false, std::memory_order_relaxed);
  Bucket& bucket = bucket_of(operation.envelope);
  operation.next_ = std::exchange(bucket.running, &operation);
  operation.index_ = running_.size();
  running_.push_back(&operation);
  operation.running_ = true;
  busy_.store(true, std::memory_order_relaxed);
  operation.shortcut != nullptr ? enter_shortcut(operation) : run(operation);
}

[[gnu::hot]] void Engine::run(Operation& operation) {
  Bucket& bucket = bucket_of(operation.envelope);
  runner_.lay_out(operation);
  if (operation.uses_network_) ++network_operations_;
  if (operation.uses_network_ && network_fault_) [[unlikely]]
    return fail_for_network(operation);
  guarding_network([&] {
    runner_.start(operation);
    if (bucket.first == nullptr) return;
    sift(bucket, [&](const Early& early) {
      if (operation.failed_ || !same_call(early.note.envelope, operation.envelope)) return false;
      if (early.note.kind >= Note::Kind::query) return is_spent(early.note, early.data);
      if (operation.is_early(early.note)) return false;
      deliver(operation, {early.note, early.data, early.lease, early.timed});
      return true;
    });
  });
  settle(operation);
}

bool Engine::start_sequel(bool network) {
  const auto is_due = [](const Operation* operation) {
    return operation->sequel && operation->pending_ == 0 && !operation->context->has_failed();
  };
  sequels_due_ = std::ranges::any_of(running_, is_due);
  const auto found = std::ranges::find_if(running_, [&](const Operation* operation) {
    return is_due(operation) && (network || !operation->context->members().spans_nodes());
  });
  if (found == running_.end()) return false;
  Operation& operation = **found;
  if (const std::optional<Dispute> dispute = std::exchange(operation.sequel, nullptr)(operation)) {
    fail_locked(*operation.context, *dispute, true);
    run_errands(network);
    return true;
  }
  if (operation.uses_network_) --network_operations_;
  operation.laid_out_.reset();
  run(operation);
  return true;
}

[[gnu::hot]] void Engine::start(Operation& operation) {
  const Guard guard(*this);
  start_locked(operation);
}

[[gnu::hot]] void Engine::wait(Operation& operation) {
  note_wait(operation);
  if (!operation.is_over()) {
    auto dozes_after = Waiter::kNever;
    if (manners_.dozes && node_ && operation.context->members().spans_nodes())
      dozes_after = operation.is_short_.load(std::memory_order_relaxed) ? kShortCall : Watch::Clock::duration();
    for (Waiter waiter(*this, dozes_after); !operation.is_over();)
      if (waiter.turn()) patrol(operation, waiter.watch);
  }
  conclude(operation);
}

void Engine::conclude(const Operation& operation) {
  if (!operation.failed_) [[likely]]
    return;
  const Guard guard(*this);
  run_errands(true);
}

void Engine::move_host() {
  std::unique_lock hold(lock_, std::defer_lock);
  if (manners_.concurrent && !hold.try_lock()) return;
  if (network_fault_ && network_fault_->kind == Dispute::Kind::broken) return;
  guarding_network(manners_.host_progress);
}

[[gnu::hot]] bool Engine::turn(bool network) {
  const bool concurrent = manners_.concurrent;
  if (concurrent && !lock_.try_lock()) return false;
  bool happened = true;
  on_network_ = network;
  guarding_network([&] { happened = turn_locked(network); });
  on_network_ = true;
  if (!concurrent) return happened;
  lock_.unlock();
  run_callbacks();
  return happened;
}

[[gnu::hot]] bool Engine::turn_locked(bool network) {
  if (sequels_due_ && start_sequel(network)) [[unlikely]]
    return true;
  if (!shortcuts_.empty() && advance_shortcuts()) return true;
  // Short steps go first, so that a call's sends are all out before it pays for a look at the transports.
  if (!runner_.took_long() || runner_.has_urgent(network))
    if (Operation* operation = runner_.step(network)) {
      settle(*operation);
      return true;
    }
  bool happened = node_ && node_->poll(*this);
  if (network && polls_network() && !(happened && !runner_.took_long())) happened |= network_->poll(*this);
  if (!errands_.empty()) [[unlikely]]
    run_errands(network);
  if (has_unended_ && network) [[unlikely]]
    end_failed();
  if (!happened && !runner_.took_long()) return false;
  if (Operation* operation = runner_.step(network)) {
    settle(*operation);
    return true;
  }
  return happened;
}

Operation* Engine::running_as(const Envelope& envelope) {
  Operation* operation = bucket_of(envelope).running;
  while (operation != nullptr && !same_call(operation->envelope, envelope)) operation = operation->next_;
  return operation;
}

[[gnu::hot]] void Engine::arrived(const Parcel& parcel) {
  const Note& note = parcel.note;
  if (const auto from = static_cast<Process>(note.number);
      network_ && note.kind == Note::Kind::data && &transport_to(from) != node_.get())
    runner_.count_received(from);
  if (Operation* operation = note.kind < Note::Kind::query ? running_as(note.envelope) : nullptr;
      operation != nullptr && !operation->is_early(note)) {
    deliver(*operation, parcel);
    return settle(*operation);
  }
  if (is_spent(note, parcel.data)) {
    if (parcel.lease != 0) node_->release(parcel.lease, 0);
    return;
  }

  Bucket& bucket = bucket_of(note.envelope);
  if (unused_early_.empty()) unused_early_.push_back(early_store_.emplace_back(std::make_unique<Early>()).get());
  Early& early = *unused_early_.back();
  unused_early_.pop_back();
  early = {note, parcel.data, parcel.lease, parcel.timed, nullptr, nullptr};
  if (parcel.lease == 0 && note.kind != Note::Kind::credit) {
    early.copy = runner_.pool().take(note.extra);
    copy_bytes(early.copy.get(), parcel.data, note.extra);
    early.data = early.copy.get();
  }
  (bucket.first == nullptr ? bucket.first : bucket.last->next) = &early;
  bucket.last = &early;
  ++early_notes_;
}

[[gnu::hot]] void Engine::deliver(Operation& operation, const Parcel& parcel) {
  const Note& note = parcel.note;
  Context& context = *operation.context;
  const bool agrees =
      note.envelope.digest == operation.envelope.digest && note.envelope.signature == operation.envelope.signature;
  const std::optional<Dispute> dispute =
      agrees ? runner_.accept(operation, parcel)
             : compare(note.from, note.envelope, context.members().me, operation.envelope);
  if (!dispute) [[likely]]
    return;
  if (parcel.lease != 0) node_->release(parcel.lease, 0);
  fail_locked(context, *dispute, true);
}

[[gnu::hot]] void Engine::completed(Ticket ticket) {
  if (Operation* operation = runner_.complete(ticket)) settle(*operation);
}

void Engine::settle(Operation& operation) {
  if (operation.pending_ > 0 || operation.failed_) return;
  if (!operation.sequel) [[likely]]
    return retire(operation);
  sequels_due_ = true;
}

[[gnu::hot]] void Engine::retire(Operation& operation) {
  Operation** link = &bucket_of(operation.envelope).running;
  while (*link != &operation) link = &(*link)->next_;
  *link = operation.next_;
  running_.back()->index_ = operation.index_;
  running_[operation.index_] = running_.back();
  running_.pop_back();
  if (operation.uses_network_) --network_operations_;
  busy_.store(!running_.empty(), std::memory_order_relaxed);
  operation.running_ = false;
  Runner::finish(operation);
  if (!operation.on_over_) return operation.over_.store(true, std::memory_order_release);
  due_.push_back(&operation);
  has_due_.store(true, std::memory_order_relaxed);
}

}  // namespace tutti
