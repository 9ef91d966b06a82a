// A communicator as the engine knows it: who is in it, and the calls that this rank has made on it.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/dispute.hpp"
#include "transport/node_memory.hpp"

namespace tutti {

struct Members {
  std::vector<Process> processes;  ///< By rank.
  std::vector<int> seats;          ///< By rank: its seat on this node's board, or -1 if it is on another node.
  int local_count = 0;
  Rank me = 0;

  [[nodiscard]] int size() const { return static_cast<int>(processes.size()); }
  [[nodiscard]] bool is_local(Rank rank) const { return seats[rank] >= 0; }
  [[nodiscard]] bool spans_nodes() const { return local_count < size(); }
};

/// A call's number in the upper half, and its digest in the lower.
using Mark = std::uint64_t;

/// How far `sequence` is past `reference`. Only the low 32 bits of the numbers travel.
constexpr std::int32_t distance(std::uint64_t sequence, std::uint64_t reference) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(sequence - reference));
}

/// A journal's length is a power of two.
inline JournalEntry& entry_for(std::span<JournalEntry> journal, std::uint64_t sequence) {
  return journal[sequence & (journal.size() - 1)];
}

/// What a rank that has waited long has learnt by asking. Under the engine's lock.
struct Inquiry {
  struct Gone {
    std::uint32_t sequence;
    Rank rank;
    std::uint32_t segments_sent;
  };
  std::vector<Gone> gone;

  std::optional<std::uint32_t> sequence;  ///< Of the call in which this rank has called the roll.
  std::vector<Rank> absent;
  std::chrono::steady_clock::time_point asked, others_asked;
};

/// One thread at a time makes calls. Others may read the journal and `finished` under the engine's lock.
class Context {
 public:
  Context(std::uint64_t id, const Members& members) : id_(id), members_(members), digest_(id) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Numbers the call, adds it to the digest of all calls so far, and enters it in the journal.
  [[gnu::always_inline]] void begin(const Signature& signature) {
    const Signature::Words words = signature.words();
    ++sequence_;
    digest_ = (digest_ + words[0] * 0x9e3779b97f4a7c15 + words[1] * 0xc2b2ae3d27d4eb4f + 1) * 0xd6e8feb86659fd93;
    JournalEntry& entry = entry_for(journal_, sequence_);
    // Releases, so that a reader who finds the same mark before and after the signature has the whole of it.
    entry.mark.store(0, std::memory_order_relaxed);
    entry.signature[0].store(words[0], std::memory_order_release);
    entry.signature[1].store(words[1], std::memory_order_release);
    entry.mark.store(mark(), std::memory_order_release);
  }
  /// Release: peers may now reuse whatever this rank read in the call.
  [[gnu::always_inline]] void end() { record_->finished.store(mark(), std::memory_order_release); }

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const Members& members() const { return members_; }
  [[nodiscard]] std::uint64_t sequence() const { return sequence_; }
  [[nodiscard]] std::uint32_t digest() const { return static_cast<std::uint32_t>(digest_ >> 32); }
  [[nodiscard]] Mark mark() const { return sequence_ << 32 | digest_ >> 32; }
  /// Of the current call. In place, since a copy would have to wait for the stores that made it.
  void address(Envelope& envelope) const {
    const JournalEntry& entry = entry_for(journal_, sequence_);
    envelope.context = id_;
    envelope.sequence = static_cast<std::uint32_t>(sequence_);
    envelope.digest = digest();
    envelope.signature = Signature::from(
        {entry.signature[0].load(std::memory_order_relaxed), entry.signature[1].load(std::memory_order_relaxed)});
  }
  [[nodiscard]] Envelope envelope() const;

  /// Moves the journal to where the node's other ranks can see it.
  void sit_at(std::shared_ptr<Seat[]> board);
  [[nodiscard]] const std::shared_ptr<Seat[]>& board() const { return board_; }

  /// Whether the call is in the journal.
  [[nodiscard]] bool has_begun(std::uint32_t sequence) const;
  /// Whether this rank has returned from the call.
  [[nodiscard]] bool has_finished(std::uint32_t sequence) const;
  /// Whether the board shows that a peer has.
  [[nodiscard]] bool has_finished(std::uint32_t sequence, Rank peer) const;
  /// The difference between a peer's view of a call and this rank's, if that is still in the journal.
  [[nodiscard]] std::optional<Dispute> compare(Rank peer, const Envelope& theirs) const;
  /// The earliest difference from the journal of a peer on the board.
  [[nodiscard]] std::optional<Dispute> compare_journals() const;

  [[nodiscard]] bool has_failed() const { return failed_.load(std::memory_order_acquire); }
  /// Under the engine's lock, and once only.
  void fail(const Dispute& dispute);
  [[nodiscard]] const Dispute& dispute() const { return dispute_; }

  Inquiry inquiry;
  /// A communicator's context and those that serve it, as for persistent calls, form a ring, and fail together. Under
  /// the engine's lock.
  Context *next_kin = this, *previous_kin = this;
  bool has_parent = false;

 private:
  std::uint64_t id_;
  const Members& members_;
  std::uint64_t sequence_ = 0;
  std::uint64_t digest_;
  Record* record_ = &private_record_;
  std::span<JournalEntry> journal_{private_journal_};
  std::atomic<bool> failed_ = false;
  std::shared_ptr<Seat[]> board_;
  Dispute dispute_{};
  Record private_record_{};
  JournalEntry private_journal_[2 * kShallow]{};
};

inline bool same_call(const Envelope& a, const Envelope& b) {
  return a.context == b.context && a.sequence == b.sequence;
}

/// The difference between two ranks' envelopes of one call.
std::optional<Dispute> compare(Rank peer, const Envelope& theirs, Rank me, const Envelope& mine);

/// Thrown inside the library when a call's context has failed. The front ends give it its words.
struct Failure {
  Dispute dispute;
};

}  // namespace tutti
