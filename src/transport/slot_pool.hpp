// The slots that a rank may write: its own, and some that it has just read.
//
// Writing a slot that another core has read means first taking every line back from that core. A slot that this core
// has just read is already here, so where messages go both ways, slots roam between the ranks and each line crosses
// once for each use in place of twice. Only a part of a rank's slots may roam, since an idle rank never returns them.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "transport/lease.hpp"
#include "transport/store_tuner.hpp"

namespace tutti {

class SlotPool {
 public:
  /// What is known of one of the rank's own slots while others have it.
  struct Loan {
    Lease lease;
    std::uint32_t bytes;
    std::uint32_t readers;
    StoreTuner::Role role = StoreTuner::Role::untimed;
    std::uint32_t write_nanoseconds = 0;
    StoreTuner* tuner = nullptr;  ///< That gave the role.
    bool could_roam = false;
  };

  struct Room {
    std::uint32_t level2_bytes;
    int usable_cpus;  ///< By all ranks of the node together.
  };

  SlotPool(NodeMemory& memory, int local_index, Room room);

  /// A slot that this rank has read lately, for a message with one reader.
  std::optional<Lease> take_warm(std::size_t bytes);
  /// One of the rank's own, which `lend` must follow.
  std::optional<Lease> take(std::size_t bytes, bool may_roam, bool may_use_reserve);
  void lend(const Loan& loan);
  /// The rank has read the slot.
  void release(Lease lease, std::uint32_t read_nanoseconds);

  /// Whether the rank has written so much since it last read a slot that roaming gains it nothing.
  [[nodiscard]] bool only_sends() const { return lent_since_read_ >= most_roaming_bytes_ / 2; }
  [[nodiscard]] std::byte* address(Lease lease) const {
    return memory_.area(lease.home).slots.data + lease.unit * Slots::kUnitBytes;
  }
  /// Its reader must empty it on sight.
  static bool is_reserve(Lease lease) { return lease.unit >= kOrdinaryChunks * 64; }

 private:
  static constexpr std::size_t kOrdinaryChunks = Slots::kChunks - Slots::kReserveChunks;

  std::optional<std::uint32_t> find(unsigned size_class, std::size_t first_chunk, std::size_t end_chunk);
  /// Returns whether any slot came back.
  bool take_back();
  void send_home(Lease lease, std::uint32_t read_nanoseconds);

  NodeMemory& memory_;
  int self_;
  /// Slots are taken back each time about this much has gone out, so that the same few stay in the caches.
  std::size_t sweep_bytes_;
  /// Ranks that share a processor also share its caches, so fewer of their slots stay warm.
  std::size_t most_roaming_bytes_;
  std::size_t lent_since_sweep_ = 0, lent_since_read_ = 0, roaming_bytes_ = 0, kept_bytes_ = 0;
  std::array<std::uint64_t, Slots::kChunks> free_units_;
  std::vector<Loan> lent_;
  /// What each counter in Slots::releases read when its slot last came back. Only readers write the counters.
  std::vector<std::uint64_t> counted_;
  std::array<std::deque<Lease>, 7> kept_;  // By size class, the warmest last.
};

}  // namespace tutti
