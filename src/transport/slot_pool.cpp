#include "transport/slot_pool.hpp"

#include <algorithm>

namespace tutti {
namespace {

constexpr std::size_t kRoamingBytesPerCpu = 1 << 20;

std::uint64_t mask_of(unsigned size_class) { return ~std::uint64_t{0} >> (64 - (1 << size_class)); }

}  // namespace

SlotPool::SlotPool(NodeMemory& memory, int local_index, Room room)
    : memory_(memory),
      self_(local_index),
      sweep_bytes_(room.level2_bytes / 4),
      most_roaming_bytes_(std::clamp(kRoamingBytesPerCpu * room.usable_cpus / memory.ranks(), 4 * Slots::kChunkBytes,
                                     kRoamingBytesPerCpu)),
      counted_(Slots::kUnits) {
  free_units_.fill(~std::uint64_t{0});
}

std::optional<std::uint32_t> SlotPool::find(unsigned size_class, std::size_t first_chunk, std::size_t end_chunk) {
  // A bit at every multiple of the slot's length.
  static constexpr std::uint64_t kStarts[] = {~std::uint64_t{0},
                                              0x5555555555555555,
                                              0x1111111111111111,
                                              0x0101010101010101,
                                              0x0001000100010001,
                                              0x0000000100000001,
                                              1};
  for (std::size_t chunk = first_chunk; chunk < end_chunk; ++chunk) {
    std::uint64_t runs = free_units_[chunk];
    if (runs == 0) continue;
    for (unsigned doubling = 0; doubling < size_class; ++doubling) runs &= runs >> (1 << doubling);
    runs &= kStarts[size_class];
    if (runs == 0) continue;
    const int unit = std::countr_zero(runs);
    free_units_[chunk] &= ~(mask_of(size_class) << unit);
    return static_cast<std::uint32_t>(chunk * 64 + unit);
  }
  return std::nullopt;
}

std::optional<Lease> SlotPool::take_warm(std::size_t bytes) {
  std::deque<Lease>& kept = kept_[Lease::class_for(bytes)];
  if (kept.empty()) return std::nullopt;
  const Lease lease = kept.back();
  kept.pop_back();
  kept_bytes_ -= lease.bytes();
  return lease;
}

std::optional<Lease> SlotPool::take(std::size_t bytes, bool may_roam, bool may_use_reserve) {
  const unsigned size_class = Lease::class_for(bytes);
  if (lent_since_sweep_ >= sweep_bytes_) take_back();
  std::optional<std::uint32_t> unit = find(size_class, 0, kOrdinaryChunks);
  if (!unit && take_back()) unit = find(size_class, 0, kOrdinaryChunks);
  const bool roams = unit && may_roam && roaming_bytes_ + (Slots::kUnitBytes << size_class) <= most_roaming_bytes_;
  if (!unit && may_use_reserve) unit = find(size_class, kOrdinaryChunks, Slots::kChunks);
  if (!unit) return std::nullopt;
  return Lease{*unit, static_cast<std::uint32_t>(self_), size_class, roams, roams, false, true};
}

void SlotPool::lend(const Loan& loan) {
  lent_.push_back(loan);
  lent_since_sweep_ += loan.lease.bytes();
  lent_since_read_ += loan.lease.bytes();
  if (loan.lease.roams) roaming_bytes_ += loan.lease.bytes();
}

bool SlotPool::take_back() {
  const auto& releases = memory_.area(self_).slots.releases;
  for (const Loan& loan : lent_) __builtin_prefetch(&releases[loan.lease.unit]);
  lent_since_sweep_ = 0;
  return 0 < std::erase_if(lent_, [&](const Loan& loan) {
           const Lease lease = loan.lease;
           // Acquire: the readers are done with the data before the next writer touches it.
           const std::uint64_t added = releases[lease.unit].load(std::memory_order_acquire) - counted_[lease.unit];
           if (static_cast<std::uint32_t>(added) != loan.readers) return false;
           counted_[lease.unit] += added;
           free_units_[lease.unit / 64] |= mask_of(lease.size_class) << lease.unit % 64;
           if (lease.roams) roaming_bytes_ -= lease.bytes();
           if (loan.role != StoreTuner::Role::untimed)
             loan.tuner->report(
                 loan.role, loan.could_roam,
                 (loan.write_nanoseconds + static_cast<double>(added >> 32) / loan.readers) / loan.bytes);
           return true;
         });
}

void SlotPool::release(Lease lease, std::uint32_t read_nanoseconds) {
  lent_since_read_ = 0;
  if (!lease.roams) return send_home(lease, read_nanoseconds);
  kept_[lease.size_class].push_back(lease);
  kept_bytes_ += lease.bytes();
  // Less is kept than one rank lets roam, so that slots of a size no longer in use make way for others.
  while (kept_bytes_ > most_roaming_bytes_ * 3 / 4) {
    const auto others_first = [&](const auto& list) { return !list.empty() && &list != &kept_[lease.size_class]; };
    const auto other = std::find_if(kept_.rbegin(), kept_.rend(), others_first);
    std::deque<Lease>& coldest = other != kept_.rend() ? *other : kept_[lease.size_class];
    kept_bytes_ -= coldest.front().bytes();
    send_home(coldest.front(), 0);
    coldest.pop_front();
  }
}

void SlotPool::send_home(Lease lease, std::uint32_t read_nanoseconds) {
  std::atomic<std::uint64_t>& counter = memory_.area(lease.home).slots.releases[lease.unit];
  const std::uint64_t added = std::uint64_t{read_nanoseconds} << 32 | 1;
  // An atomic addition would also wait for the copy's stores to finish.
  if (lease.sole)
    counter.store(counter.load(std::memory_order_relaxed) + added, std::memory_order_release);
  else
    counter.fetch_add(added, std::memory_order_release);
}

}  // namespace tutti
