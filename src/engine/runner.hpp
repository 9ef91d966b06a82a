// Runs steps as they become possible. It never waits, and knows nothing of threads.
//
// Each message has a window: its sender may be that many segments ahead of what the receiver has let go of, and the
// receiver moves the window on with credits. Messages inside a node, and those of one segment, start with the window
// open, unless the call is throttled.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "engine/operation.hpp"
#include "engine/wire_tally.hpp"

namespace tutti {

class Runner {
 public:
  /// Either transport may be null if no peer needs it.
  /// An output that reaches `cached_bytes` together with its input is written past the caches.
  /// If `single_copy` is set, it decides whether long messages are offered; see offers.cpp.
  Runner(Transport* node, DirectTransport* network, std::uint64_t cached_bytes, std::optional<bool> single_copy)
      : node_(node), network_(network), cached_bytes_(cached_bytes), single_copy_(single_copy) {}

  /// Makes the tables for the operation's schedule, unless it has them. Comes before `start`.
  void lay_out(Operation& operation) {
    if (operation.laid_out_ != operation.schedule || operation.sequel) make_tables(operation);
  }
  void start(Operation& operation);
  /// Takes a note that is addressed to one of the operation's steps. Returns what is wrong with it, if anything.
  std::optional<Dispute> accept(Operation& operation, const Parcel& parcel);
  /// A transfer is over. Returns its operation, unless that has been abandoned.
  Operation* complete(Ticket ticket);
  /// The operation has ended.
  static void finish(Operation& operation) {
    if (operation.trial_.tuner != nullptr) [[unlikely]]
      report_trial(operation);
  }
  /// Drops all that the operation has queued or holds.
  void abandon(Operation& operation);

  /// Whether a step that a peer waits for can run now.
  [[nodiscard]] bool has_urgent(bool network) const;
  /// Does one segment of one step, or a piece of an offer, and returns its operation; null if no step can run. Steps of
  /// operations that use the network run only if `network` is set.
  Operation* step(bool network) {
    took_long_ = false;
    return is_idle_ ? nullptr : step_queued(network);
  }
  /// Whether the last step moved so much that the transports need a look before the next.
  [[nodiscard]] bool took_long() const { return took_long_; }
  /// Changes whenever an operation gets further. A step that has run may have found nothing to do.
  [[nodiscard]] unsigned moves() const { return moves_.load(std::memory_order_relaxed); }
  void count_move() { moves_.store(moves() + 1, std::memory_order_relaxed); }
  /// After a wait: lets sends that lack a slot use the reserve, and if `split`, lets sends leave slow readers behind.
  void nudge(Operation& operation, bool split);

  static bool has_sends_under_way(const Operation& operation);
  /// The peers whose data or credit the operation lacks.
  static std::vector<Rank> awaited(const Operation& operation);
  /// The peers that have yet to take what the operation has handed to a transport.
  static std::vector<Rank> unreached(const Operation& operation);

  /// The network keeps no order between segments and notes, so a rank that hears that a peer has left a call tells by
  /// these counts whether more is on its way.
  std::uint32_t segments_sent_to(Process process) { return tally_of(process).sent; }
  std::uint32_t segments_received_from(Process process) { return tally_of(process).received; }
  void count_received(Process process) { ++tally_of(process).received; }

  BufferPool& pool() { return pool_; }

  /// Kept only if it is there.
  std::optional<WireTally> wire_tally;

 private:
  class Queue {
   public:
    [[nodiscard]] Cursor* front() const { return first_; }
    void push(Cursor& cursor) {
      cursor.next = nullptr;
      (first_ == nullptr ? first_ : last_->next) = &cursor;
      last_ = &cursor;
    }
    void pop() { first_ = first_->next; }
    void remove(const Cursor& cursor) {
      remove_if([&](const Cursor& queued) { return &queued == &cursor; });
    }
    template <class Drop>
    void remove_if(const Drop& drop) {
      for (Cursor* cursor = std::exchange(first_, nullptr); cursor != nullptr;) {
        Cursor& current = *std::exchange(cursor, cursor->next);
        if (!drop(current)) push(current);
      }
    }

   private:
    Cursor *first_ = nullptr, *last_ = nullptr;
  };
  struct Queues {
    std::array<Queue, 3> ready;
    /// Sends that lack a slot: those that must wait for an ordinary one, and those that may use the reserve.
    std::array<Queue, 2> starved;
  };

  struct Tally {
    std::uint32_t sent = 0, received = 0;
  };

  /// A collective, its ranks, its rank 0, and the binary digits of the bytes that a rank could offer in it.
  using OfferKind = std::tuple<Collective, int, Process, int>;

  Tally& tally_of(Process process) {
    if (process >= std::ssize(tallies_)) [[unlikely]]
      tallies_.resize(process + 1);
    return tallies_[process];
  }
  void make_tables(Operation& operation);
  void wake(Cursor& cursor);
  Operation* step_queued(bool network);
  Operation* step_starved(Queues& queues);
  void starve(Cursor& cursor);
  static std::uint32_t count_ready(Cursor& cursor);
  static std::span<Outlet> outlets_of(const Cursor& cursor);
  static bool all_started(const Cursor& cursor);
  static Note note_of(const Cursor& cursor, Note::Kind kind, std::uint32_t number);
  static std::span<const Destination> destinations_of(const Cursor& cursor);

  // Each does at most one segment's copying. `send` returns false if it lacks a slot.
  void compute(Cursor& cursor);
  bool send(Cursor& cursor);
  void send_direct(Cursor& cursor);
  void receive(Cursor& cursor);
  void receive_direct(Cursor& cursor);
  void take_delivery(Cursor& cursor);
  void grant(Cursor& cursor, bool always);

  /// The bytes of an operand's segment, if they lie side by side anywhere.
  const std::byte* locate(const Operation& operation, const Value& value, std::uint32_t segment);
  /// The same for a send, if it passes on one operand as it is.
  const std::byte* locate_unchanged(const Cursor& cursor, std::uint32_t segment);
  /// An operand's segment, packed into a buffer that lasts until the step is over if need be.
  const std::byte* fetch(const Operation& operation, const Value& value, std::uint32_t segment);
  void produce(const Cursor& cursor, std::uint32_t segment, std::byte* out);
  static void write_output(const Cursor& cursor, std::uint32_t segment, const std::byte* data, std::size_t bytes);
  void fold_terms(const Cursor& cursor, std::uint32_t segment, std::byte* out);
  /// The length of a segment of a send.
  static std::size_t message_bytes(const Cursor& cursor, std::uint32_t segment);
  void count_sent(const Cursor& cursor, std::uint32_t segment, std::size_t bytes);
  template <class Read>
  void timed(const Read& read);
  void finish_segment(Cursor& cursor);
  void let_go(Cursor& cursor, Cursor::Held& held);
  void free_segment(Cursor& cursor);

  // In offers.cpp.
  void find_offers(Operation& operation) const;
  void make_offers(Operation& operation);
  static void report_trial(Operation& operation);
  void accept_offer(Cursor& cursor, const std::byte* payload);
  void take_offered(Cursor& cursor);
  void answer_offer(Cursor& cursor);
  void end_offer(Cursor& cursor, std::uint32_t taken);
  /// The segments before this one have moved without a slot.
  void skip_to(Cursor& cursor, std::uint32_t segment);

  Transport* node_;
  DirectTransport* network_;
  std::uint64_t cached_bytes_;
  std::optional<bool> single_copy_;
  bool may_take_ = true;
  BufferPool pool_;
  std::array<Queues, 2> queues_;  // Of the operations without and with the network.
  std::vector<Term> terms_;
  std::vector<BufferPool::Buffer> scratch_;
  std::vector<Destination> group_;
  std::vector<Cursor::Held*> timed_;
  std::vector<Tally> tallies_;
  std::map<OfferKind, OfferTuner> offer_tuners_;
  bool took_long_ = false;
  bool is_idle_ = true;              // If set, every queue is empty.
  std::atomic<unsigned> moves_ = 0;  // Changes under the engine's lock.
};

}  // namespace tutti
