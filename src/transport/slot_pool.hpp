// A rank's own account of its slots.
#pragma once

#include <array>
#include <vector>

#include "transport/node_memory.hpp"
#include "transport/store_tuner.hpp"

namespace tutti {

class SlotPool {
 public:
  struct Slot {
    std::uint32_t unit = 0;
    std::uint32_t bytes = 0;
    std::uint32_t readers = 0;
    StoreTuner::Role role = StoreTuner::Role::untimed;
    std::uint32_t write_nanoseconds = 0;
  };
  static constexpr std::uint32_t kNone = ~0U, kFirstReserveUnit = (Slots::kChunks - Slots::kReserveChunks) * 64;

  /// Slots are taken back once `warm_bytes` are out, so that the same few stay in the caches.
  SlotPool(Slots& slots, std::size_t warm_bytes, StoreTuner& tuner);

  /// The first unit of a free slot, or kNone.
  std::uint32_t take(std::size_t bytes, bool may_use_reserve);
  /// The slot comes back once its readers have released it.
  void lend(const Slot& slot);

 private:
  std::uint32_t find(std::size_t bytes, std::size_t first_chunk, std::size_t end_chunk);
  /// Returns whether any slot came back.
  bool take_back();

  Slots& slots_;
  std::size_t warm_bytes_, lent_bytes_ = 0, next_sweep_bytes_;
  StoreTuner& tuner_;
  std::array<std::uint64_t, Slots::kChunks> free_units_;
  std::vector<Slot> lent_;
  /// What each counter in Slots::releases read when its slot last came back. Only readers write the counters.
  std::vector<std::uint64_t> counted_;
};

}  // namespace tutti
