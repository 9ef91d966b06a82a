// Matches notes to operations, and shares the time between the transports and the steps.
#include "engine/engine.hpp"

#include <algorithm>

#include "engine/waiter.hpp"

namespace tutti {
namespace {

constexpr std::size_t kBuckets = 1024;

bool same_call(const Envelope& a, const Envelope& b) { return a.context == b.context && a.sequence == b.sequence; }

}  // namespace

Engine::Engine(std::unique_ptr<ShmTransport> node, std::unique_ptr<DirectTransport> network, Manners manners)
    : node_(std::move(node)),
      network_(std::move(network)),
      manners_(std::move(manners)),
      runner_(node_.get(), network_.get()),
      buckets_(kBuckets) {}

Engine::~Engine() = default;

void Engine::open(Context& context) {
  const Guard guard(*this);
  contexts_.emplace(context.id(), &context);
}

void Engine::close(Context& context) {
  const Guard guard(*this);
  contexts_.erase(context.id());
  closed_[next_closed_++ % closed_.size()] = {context.id(), static_cast<std::uint32_t>(context.sequence())};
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

void Engine::start_locked(Operation& operation) {
  operation.failed_ = operation.context->has_failed();
  if (operation.failed_) return;
  operation.over_.store(false, std::memory_order_relaxed);
  Bucket& bucket = bucket_of(operation.envelope);
  operation.next_ = std::exchange(bucket.running, &operation);
  operation.index_ = running_.size();
  running_.push_back(&operation);
  runner_.start(operation);
  network_operations_ += operation.uses_network_ ? 1 : 0;
  if (bucket.first != nullptr)
    sift(bucket, [&](const Early& early) {
      if (operation.failed_ || !same_call(early.note.envelope, operation.envelope)) return false;
      deliver(operation, {early.note, early.data, early.lease, early.timed});
      return true;
    });
  settle(operation);
}

void Engine::start(Operation& operation) {
  const Guard guard(*this);
  start_locked(operation);
}

void Engine::run(Operation& operation) {
  start(operation);
  wait(operation);
}

void Engine::wait(Operation& operation) {
  Waiter waiter(*this);
  while (!operation.is_over()) {
    if (turn(true))
      waiter.reset();
    else if (waiter.pause())
      waiter.patrol(operation);
  }
}

bool Engine::turn(bool network) {
  if (!manners_.concurrent) return turn_locked(network);
  const std::unique_lock hold(lock_, std::try_to_lock);
  return hold.owns_lock() && turn_locked(network);
}

bool Engine::turn_locked(bool network) {
  // Short steps go first, so that a call's sends are all out before it pays for a look at the transports.
  if (!runner_.took_long() || runner_.has_urgent(network))
    if (Operation* operation = runner_.step(network)) {
      settle(*operation);
      return true;
    }
  bool happened = node_ && node_->poll(*this);
  if (network && network_operations_ > 0 && !(happened && !runner_.took_long())) happened |= network_->poll(*this);
  if (network && !verdicts_.empty()) [[unlikely]]
    send_verdicts();
  if (!happened && !runner_.took_long()) return false;
  if (Operation* operation = runner_.step(network)) {
    settle(*operation);
    return true;
  }
  return happened;
}

void Engine::arrived(const Parcel& parcel) {
  const Note& note = parcel.note;
  Bucket& bucket = bucket_of(note.envelope);
  if (note.kind != Note::Kind::verdict)
    for (Operation* operation = bucket.running; operation != nullptr; operation = operation->next_)
      if (same_call(operation->envelope, note.envelope)) {
        deliver(*operation, parcel);
        return settle(*operation);
      }
  if (note.kind != Note::Kind::data && is_spent(note, parcel.data)) return;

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

void Engine::deliver(Operation& operation, const Parcel& parcel) {
  const Note& note = parcel.note;
  Context& context = *operation.context;
  if (note.kind == Note::Kind::verdict) [[unlikely]]
    return static_cast<void>(is_spent(note, parcel.data));
  const bool agrees =
      note.envelope.digest == operation.envelope.digest && note.envelope.signature == operation.envelope.signature;
  if (agrees && note.kind == Note::Kind::query) return;
  const std::optional<Dispute> dispute =
      agrees ? runner_.accept(operation, parcel)
             : compare(note.from, note.envelope, context.members().me, operation.envelope);
  if (!dispute) [[likely]]
    return;
  if (parcel.lease != 0) node_->release(parcel.lease, 0);
  fail_locked(context, *dispute, true);
}

void Engine::completed(Ticket ticket) {
  if (Operation* operation = runner_.complete(ticket)) settle(*operation);
}

void Engine::settle(Operation& operation) {
  if (operation.pending_ == 0 && !operation.failed_) retire(operation);
}

void Engine::retire(Operation& operation) {
  Operation** link = &bucket_of(operation.envelope).running;
  while (*link != &operation) link = &(*link)->next_;
  *link = operation.next_;
  running_.back()->index_ = operation.index_;
  running_[operation.index_] = running_.back();
  running_.pop_back();
  network_operations_ -= operation.uses_network_ ? 1 : 0;
  operation.over_.store(true, std::memory_order_release);
}

}  // namespace tutti
