#include "transport/shm_transport.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstring>

namespace tutti {
namespace {

bool take_ticket(Inbox& inbox, std::uint64_t& ticket, bool sole_writer) {
  if (!sole_writer) return inbox.next_ticket.compare_exchange_weak(ticket, ticket + 1, std::memory_order_relaxed);
  inbox.next_ticket.store(ticket + 1, std::memory_order_relaxed);
  return true;
}

}  // namespace

ShmTransport::ShmTransport(NodeMemory& memory, std::span<const std::uint16_t> local_indices, Process self,
                           SlotPool::Room room, bool may_doze)
    : memory_(memory),
      local_indices_(local_indices),
      inbox_(memory.area(local_indices[self]).inbox),
      may_doze_(may_doze),
      pool_(memory, local_indices[self], room),
      seen_taken_(memory.ranks()) {}

[[gnu::hot]] std::byte* ShmTransport::claim(std::size_t bytes, std::size_t readers, bool started) {
  claimed_ = {{}, static_cast<std::uint32_t>(bytes), static_cast<std::uint32_t>(readers)};
  if (bytes <= kInlineBytes) return claimed_inline_.data();
  const bool one_way = pool_.only_sends();
  claimed_.tuner = one_way ? &one_way_tuner_ : &two_way_tuner_;
  claimed_.could_roam = readers == 1 && !one_way;
  const StoreTuner::Decision decision =
      bytes >= StoreTuner::kLeastBytes ? claimed_.tuner->next() : StoreTuner::Decision{};
  // A trial must compare like with like. A rank that streams also passes on warm slots, or their owner would run out.
  const bool untimed = decision.role == StoreTuner::Role::untimed;
  std::optional<Lease> lease = readers == 1 && untimed ? pool_.take_warm(bytes) : std::nullopt;
  const bool may_roam = claimed_.could_roam && untimed && decision.store != Store::streamed;
  claimed_own_ = !lease;
  if (claimed_own_) lease = pool_.take(bytes, may_roam, started);
  if (!lease) {
    claimed_ = {};
    return nullptr;
  }
  claimed_.lease = *lease;
  claimed_.lease.sole = readers == 1;
  claimed_.role = decision.role;
  claimed_store_ = claimed_own_ ? decision.store : Store::plain;
  return pool_.address(*lease);
}

[[gnu::hot]] void ShmTransport::fill_from(const std::byte* data, Source source) {
  if (claimed_.bytes <= kInlineBytes) return copy_bytes(claimed_inline_.data(), data, claimed_.bytes);
  const auto copy = [&] {
    copy_for_others(pool_.address(claimed_.lease), data, claimed_.bytes, claimed_store_, source);
  };
  if (claimed_.role == StoreTuner::Role::untimed || SlotPool::is_reserve(claimed_.lease)) return copy();
  const auto start = std::chrono::steady_clock::now();
  copy();
  claimed_.write_nanoseconds = static_cast<std::uint32_t>((std::chrono::steady_clock::now() - start).count());
  claimed_.lease.timed = true;
}

std::optional<Lease> ShmTransport::lend(std::size_t bytes) {
  if (const std::optional<Lease> warm = pool_.take_warm(bytes)) return warm;
  std::optional<Lease> lease = pool_.take(bytes, true, false);
  if (!lease) return std::nullopt;
  lease->sole = true;
  pool_.lend({*lease, static_cast<std::uint32_t>(bytes), 1});
  return lease;
}

[[gnu::hot]] bool ShmTransport::deliver(int reader, std::uint32_t slot, const Note& note, const std::byte* payload) {
  Inbox& inbox = memory_.area(reader).inbox;
  // Taken first, or GCC mistakes the entries for a part of the ticket counter and warns of an overflow.
  const std::span entries = inbox.entries;
  std::uint64_t ticket = inbox.next_ticket.load(std::memory_order_relaxed);
  std::uint64_t& taken = seen_taken_[reader];
  do {
    // Acquire: the reader is done with the entry that this one replaces.
    if (ticket >= taken + Inbox::kEntries) taken = inbox.taken.load(std::memory_order_acquire);
    if (ticket >= taken + Inbox::kEntries) return false;
  } while (!take_ticket(inbox, ticket, memory_.ranks() == 2));
  Inbox::Entry& entry = entries[ticket % Inbox::kEntries];
  if (slot == 0 && note.kind != Note::Kind::credit) copy_bytes(entry.payload, payload, note.extra);
  entry.slot = slot;
  entry.note = note;
  entry.stamp.store(static_cast<std::uint32_t>(ticket + 1), std::memory_order_release);
  // Of this exchange and the sleeper's, the later sees what came before the earlier.
  if (may_doze_ && inbox.asleep.exchange(0) != 0) syscall(SYS_futex, &inbox.asleep, FUTEX_WAKE, INT_MAX);
  return true;
}

void ShmTransport::doze(long nanoseconds) {
  inbox_.asleep.exchange(1);
  const timespec longest = {0, nanoseconds};
  if (is_drained()) syscall(SYS_futex, &inbox_.asleep, FUTEX_WAIT, 1, &longest);
  inbox_.asleep.store(0, std::memory_order_relaxed);
}

[[gnu::hot]] int ShmTransport::post(const Note& note, std::span<const Destination> to, Ticket ticket) {
  const std::uint32_t slot = claimed_.lease.word();
  if (!claimed_.lease.timed) claimed_.role = StoreTuner::Role::untimed;
  if (slot != 0 && claimed_own_) pool_.lend(claimed_);
  claimed_ = {};
  if (to.size() > 1)
    for (const Destination& reader : to)
      __builtin_prefetch(&memory_.area(local_indices_[reader.process]).inbox.next_ticket, 1);

  int late = 0;
  Note own = note;
  for (const Destination& destination : to) {
    own.tag = destination.tag;
    const int reader = local_indices_[destination.process];
    auto queue = std::ranges::find_if(waiting_, [&](const auto& q) { return q.front().reader == reader; });
    if (queue == waiting_.end()) {
      if (deliver(reader, slot, own, claimed_inline_.data())) continue;
      queue = waiting_.emplace(waiting_.end());
    }
    queue->push_back({reader, slot, own, claimed_inline_, ticket});
    ++late;
  }
  return late;
}

bool ShmTransport::is_sending(const void* owner, Process to) const {
  const auto is_it = [&](const Letter& letter) {
    return letter.ticket.owner == owner && letter.reader == local_indices_[to];
  };
  return std::ranges::any_of(waiting_, [&](const auto& queue) { return std::ranges::any_of(queue, is_it); });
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
  pool_.release(Lease::from(lease), read_nanoseconds);
}

[[gnu::hot]] bool ShmTransport::poll(Listener& listener) {
  bool happened = !waiting_.empty() && deliver_waiting(listener);
  std::uint64_t next = next_entry_.load(std::memory_order_relaxed);
  const Inbox::Entry& entry = inbox_.entries[next % Inbox::kEntries];
  if (entry.stamp.load(std::memory_order_acquire) != static_cast<std::uint32_t>(next + 1)) return happened;
  if (entry.slot == 0) {
    __builtin_prefetch(entry.payload);  // It is in the next cache line.
    listener.arrived({entry.note, entry.payload, 0});
  } else {
    const Lease lease = Lease::from(entry.slot);
    if (!lease.roams) __builtin_prefetch(&memory_.area(lease.home).slots.releases[lease.unit], 1);
    listener.arrived(
        {entry.note, pool_.address(lease), SlotPool::is_reserve(lease) ? 0 : entry.slot, lease.timed != 0});
    if (SlotPool::is_reserve(lease)) pool_.release(lease, 0);
  }
  next_entry_.store(++next, std::memory_order_relaxed);
  if (next % (Inbox::kEntries / 4) == 0) inbox_.taken.store(next, std::memory_order_release);
  __builtin_prefetch(&inbox_.entries[next % Inbox::kEntries]);
  return true;
}

bool ShmTransport::is_drained() const { return inbox_.next_ticket.load(std::memory_order_acquire) == next_entry_; }

}  // namespace tutti
