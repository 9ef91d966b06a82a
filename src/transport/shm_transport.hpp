// Between the ranks of a node: the writer fills one of its own slots and puts a note in each reader's inbox.
#pragma once

#include <deque>
#include <vector>

#include "transport/slot_pool.hpp"

namespace tutti {

class ShmTransport final : public Transport {
 public:
  static constexpr std::uint16_t kElsewhere = 0xffff;

  /// `local_indices` gives each process's index on this node, or kElsewhere, and must outlive this.
  ShmTransport(NodeMemory& memory, std::span<const std::uint16_t> local_indices, Process self, SlotPool::Room room,
               bool may_doze);

  std::byte* claim(std::size_t bytes, std::size_t readers, bool started) override;
  void fill(const std::byte* source) override { fill_from(source, Source::warm); }
  void fill_cold(const std::byte* source) override { fill_from(source, Source::cold); }
  int post(const Note& note, std::span<const Destination> to, Ticket ticket) override;
  [[nodiscard]] bool is_sending(const void* owner, Process to) const override;
  void release(std::uint32_t lease, std::uint32_t read_nanoseconds) override;
  bool poll(Listener& listener) override;

  /// A slot for a payload that the caller announces to its one reader by other means, if there is one to spare.
  std::optional<Lease> lend(std::size_t bytes);
  [[nodiscard]] std::byte* address(Lease lease) const { return pool_.address(lease); }

  [[nodiscard]] bool reaches(Process process) const { return local_indices_[process] != kElsewhere; }
  /// Whether every note that a rank has begun to write here has been polled.
  [[nodiscard]] bool is_drained() const;

  /// Sleeps until a note comes, but no longer than given. All ranks of the node must have been made with `may_doze`.
  void doze(long nanoseconds);

 private:
  struct Letter {
    int reader;
    std::uint32_t slot;
    Note note;
    std::array<std::byte, kInlineBytes> payload;
    Ticket ticket;
  };

  void fill_from(const std::byte* data, Source source);
  bool deliver(int reader, std::uint32_t slot, const Note& note, const std::byte* payload);
  bool deliver_waiting(Listener& listener);

  NodeMemory& memory_;
  std::span<const std::uint16_t> local_indices_;
  Inbox& inbox_;
  bool may_doze_;
  /// For while data comes back, so that slots can roam, and for while it only leaves.
  StoreTuner two_way_tuner_, one_way_tuner_;
  SlotPool pool_;
  std::vector<std::uint64_t> seen_taken_;
  /// For each reader whose inbox was full, the notes that wait for room there, in order.
  std::vector<std::deque<Letter>> waiting_;
  std::atomic<std::uint64_t> next_entry_ = 0;  // Only `doze` reads it outside the engine's lock.
  SlotPool::Loan claimed_{};
  bool claimed_own_ = false;
  Store claimed_store_ = Store::plain;
  alignas(64) std::array<std::byte, kInlineBytes> claimed_inline_{};
};

}  // namespace tutti
