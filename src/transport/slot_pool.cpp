#include "transport/slot_pool.hpp"

#include <bit>

namespace tutti {
namespace {

unsigned units_for(std::size_t bytes) {
  return std::bit_ceil(static_cast<unsigned>((bytes - 1) / Slots::kUnitBytes + 1));
}

std::uint64_t low_bits(unsigned count) { return ~std::uint64_t{0} >> (64 - count); }

}  // namespace

SlotPool::SlotPool(Slots& slots, std::size_t warm_bytes, StoreTuner& tuner)
    : slots_(slots), warm_bytes_(warm_bytes), next_sweep_bytes_(warm_bytes), tuner_(tuner), counted_(Slots::kUnits) {
  free_units_.fill(~std::uint64_t{0});
}

std::uint32_t SlotPool::find(std::size_t bytes, std::size_t first_chunk, std::size_t end_chunk) {
  // A bit at every multiple of 1, 2, 4, ... 64.
  static constexpr std::uint64_t kStarts[] = {~std::uint64_t{0},
                                              0x5555555555555555,
                                              0x1111111111111111,
                                              0x0101010101010101,
                                              0x0001000100010001,
                                              0x0000000100000001,
                                              1};
  const unsigned units = units_for(bytes);
  for (std::size_t chunk = first_chunk; chunk < end_chunk; ++chunk) {
    std::uint64_t runs = free_units_[chunk];
    if (runs == 0) continue;
    for (unsigned length = 1; length < units; length *= 2) runs &= runs >> length;
    runs &= kStarts[std::countr_zero(units)];
    if (runs == 0) continue;
    const int unit = std::countr_zero(runs);
    free_units_[chunk] &= ~(low_bits(units) << unit);
    return static_cast<std::uint32_t>(chunk * 64 + unit);
  }
  return kNone;
}

std::uint32_t SlotPool::take(std::size_t bytes, bool may_use_reserve) {
  constexpr std::size_t kReserve = kFirstReserveUnit / 64;
  if (lent_bytes_ >= next_sweep_bytes_) take_back();
  std::uint32_t unit = find(bytes, 0, kReserve);
  if (unit == kNone && take_back()) unit = find(bytes, 0, kReserve);
  return unit == kNone && may_use_reserve ? find(bytes, kReserve, Slots::kChunks) : unit;
}

void SlotPool::lend(const Slot& slot) {
  lent_.push_back(slot);
  lent_bytes_ += units_for(slot.bytes) * Slots::kUnitBytes;
}

bool SlotPool::take_back() {
  for (const Slot& slot : lent_) __builtin_prefetch(&slots_.releases[slot.unit]);
  const std::size_t returned = std::erase_if(lent_, [&](const Slot& slot) {
    // Acquire: the readers are done with the data before the next writer touches it.
    const std::uint64_t added = slots_.releases[slot.unit].load(std::memory_order_acquire) - counted_[slot.unit];
    if (static_cast<std::uint32_t>(added) != slot.readers) return false;
    counted_[slot.unit] += added;
    const unsigned units = units_for(slot.bytes);
    free_units_[slot.unit / 64] |= low_bits(units) << slot.unit % 64;
    lent_bytes_ -= units * Slots::kUnitBytes;
    if (slot.role != StoreTuner::Role::untimed)
      tuner_.report(slot.role, (slot.write_nanoseconds + static_cast<double>(added >> 32) / slot.readers) / slot.bytes);
    return true;
  });
  next_sweep_bytes_ = std::max(warm_bytes_, lent_bytes_ + warm_bytes_ / 2);
  return returned > 0;
}

}  // namespace tutti
