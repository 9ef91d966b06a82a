#include "transport/shm_transport.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

namespace tutti {
namespace {

// An entry's `slot`, which is also its lease. Without kInSlot, it is the length of the inline payload.
constexpr std::uint32_t kInSlot = 1U << 31, kTimed = 1U << 30;
constexpr int kUnitBits = 12;
static_assert(Slots::kUnits <= 1 << kUnitBits);

std::uint32_t unit_of(std::uint32_t slot) { return slot & ((1U << kUnitBits) - 1); }
int writer_of(std::uint32_t slot) { return static_cast<std::uint16_t>(slot >> kUnitBits); }

}  // namespace

ShmTransport::ShmTransport(NodeMemory& memory, std::span<const std::uint16_t> local_indices, Process self)
    : memory_(memory),
      local_indices_(local_indices),
      self_(local_indices[self]),
      own_(memory.area(self_)),
      pool_(own_.slots, knob("WARM", memory.facts().caches.level2 / 2), tuner_),
      seen_taken_(memory.ranks()) {}

std::byte* ShmTransport::claim(std::size_t bytes, bool started) {
  claimed_ = {.bytes = static_cast<std::uint32_t>(bytes)};
  if (bytes <= kInlineBytes) return claimed_inline_.data();
  claimed_.unit = pool_.take(bytes, started);
  if (claimed_.unit != SlotPool::kNone) return own_.slots.data + claimed_.unit * Slots::kUnitBytes;
  claimed_ = {};
  return nullptr;
}

void ShmTransport::fill(const std::byte* source) {
  if (claimed_.bytes <= kInlineBytes) return copy_bytes(claimed_inline_.data(), source, claimed_.bytes);
  std::byte* slot = own_.slots.data + claimed_.unit * Slots::kUnitBytes;
  if (claimed_.bytes < StoreTuner::kLeastBytes || claimed_.unit >= SlotPool::kFirstReserveUnit)
    return copy_bytes(slot, source, claimed_.bytes);
  const auto [store, role] = tuner_.next();
  if (role == StoreTuner::Role::untimed) return copy_for_others(slot, source, claimed_.bytes, store);
  const auto start = std::chrono::steady_clock::now();
  copy_for_others(slot, source, claimed_.bytes, store);
  claimed_.write_nanoseconds = static_cast<std::uint32_t>((std::chrono::steady_clock::now() - start).count());
  claimed_.role = role;
}

bool ShmTransport::deliver(int reader, std::uint32_t slot, const Note& note, const std::byte* payload) {
  Inbox& inbox = memory_.area(reader).inbox;
  std::uint64_t ticket = inbox.next_ticket.load(std::memory_order_relaxed);
  std::uint64_t& taken = seen_taken_[reader];
  do {
    // Acquire: the reader is done with the entry that this one replaces.
    if (ticket >= taken + Inbox::kEntries) taken = inbox.taken.load(std::memory_order_acquire);
    if (ticket >= taken + Inbox::kEntries) return false;
  } while (!inbox.next_ticket.compare_exchange_weak(ticket, ticket + 1, std::memory_order_relaxed));
  Inbox::Entry& entry = inbox.entries[ticket % Inbox::kEntries];
  if ((slot & kInSlot) == 0) copy_bytes(entry.payload, payload, slot);
  entry.slot = slot;
  entry.note = note;
  entry.stamp.store(static_cast<std::uint32_t>(ticket + 1), std::memory_order_release);
  return true;
}

int ShmTransport::post(const Note& note, std::span<const Destination> to, Ticket ticket) {
  std::uint32_t slot = claimed_.bytes;
  if (claimed_.bytes > kInlineBytes) {
    slot = kInSlot | (claimed_.role != StoreTuner::Role::untimed ? kTimed : 0) | self_ << kUnitBits | claimed_.unit;
    claimed_.readers = static_cast<std::uint32_t>(to.size());
    pool_.lend(claimed_);
  }
  claimed_ = {};
  if (to.size() > 1)
    for (const Destination& reader : to)
      __builtin_prefetch(&memory_.area(local_indices_[reader.process]).inbox.next_ticket, 1);

  int late = 0;
  Note own = note;
  for (const Destination& destination : to) {
    own.tag = destination.tag;
    const int reader = local_indices_[destination.process];
    auto queue =
        std::find_if(waiting_.begin(), waiting_.end(), [&](const auto& q) { return q.front().reader == reader; });
    if (queue == waiting_.end()) {
      if (deliver(reader, slot, own, claimed_inline_.data())) continue;
      queue = waiting_.emplace(waiting_.end());
    }
    queue->push_back({reader, slot, own, claimed_inline_, ticket});
    ++late;
  }
  return late;
}

bool ShmTransport::deliver_waiting(Listener& listener) {
  std::vector<Ticket> delivered;
  for (std::deque<Letter>& queue : waiting_)
    for (; !queue.empty(); queue.pop_front()) {
      const Letter& letter = queue.front();
      if (!deliver(letter.reader, letter.slot, letter.note, letter.payload.data())) break;
      delivered.push_back(letter.ticket);
    }
  std::erase_if(waiting_, [](const auto& queue) { return queue.empty(); });
  for (const Ticket ticket : delivered)
    if (ticket.owner != nullptr) listener.completed(ticket);
  return !delivered.empty();
}

void ShmTransport::release(std::uint32_t lease, std::uint32_t read_nanoseconds) {
  memory_.area(writer_of(lease))
      .slots.releases[unit_of(lease)]
      .fetch_add(std::uint64_t{read_nanoseconds} << 32 | 1, std::memory_order_release);
}

bool ShmTransport::poll(Listener& listener) {
  bool happened = !waiting_.empty() && deliver_waiting(listener);
  Inbox& inbox = own_.inbox;
  const Inbox::Entry& entry = inbox.entries[next_entry_ % Inbox::kEntries];
  if (entry.stamp.load(std::memory_order_acquire) != static_cast<std::uint32_t>(next_entry_ + 1)) return happened;
  if ((entry.slot & kInSlot) == 0) {
    listener.arrived({entry.note, entry.payload, 0});
  } else {
    Slots& slots = memory_.area(writer_of(entry.slot)).slots;
    const std::uint32_t unit = unit_of(entry.slot);
    const bool reserve = unit >= SlotPool::kFirstReserveUnit;
    __builtin_prefetch(&slots.releases[unit], 1);
    listener.arrived(
        {entry.note, slots.data + unit * Slots::kUnitBytes, reserve ? 0 : entry.slot, (entry.slot & kTimed) != 0});
    if (reserve) release(entry.slot, 0);
  }
  if (++next_entry_ % (Inbox::kEntries / 4) == 0) inbox.taken.store(next_entry_, std::memory_order_release);
  __builtin_prefetch(&inbox.entries[next_entry_ % Inbox::kEntries]);
  return true;
}

bool ShmTransport::is_drained() const { return own_.inbox.next_ticket.load(std::memory_order_acquire) == next_entry_; }

}  // namespace tutti
