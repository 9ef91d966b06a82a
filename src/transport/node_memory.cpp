#include "transport/node_memory.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <utility>

#include "tutti/error.hpp"

namespace tutti {
namespace {

/// Address space, not memory: enough for each rank to sit on this many boards.
constexpr std::size_t kSeatsPerRank = 16384;
constexpr std::size_t kBuckets = 4096;

/// Most communicators are freed long before they have gone round their ring.
void wipe(Ring<kDeep>& ring) {
  const auto is_unused = [](const JournalEntry& entry) { return entry.mark.load(std::memory_order_relaxed) == 0; };
  // The journal has no gaps from call one on, and a rank may have posted for a few calls that are not yet in it.
  const std::size_t used = std::find_if(ring.journal + 1, std::end(ring.journal), is_unused) - ring.journal + kShallow;
  std::memset(static_cast<void*>(ring.lines), 0, std::min(used * sizeof(Line), sizeof ring.lines));
  std::memset(static_cast<void*>(ring.journal), 0, std::min(used * sizeof(JournalEntry), sizeof ring.journal));
}

}  // namespace

// Boards are named by their offset in the arena, in units of kApart, plus one.
struct NodeMemory::Header {
  alignas(kApart) SpinLock lock;
  /// Never cleared: a rank that comes late must get the answer that the first one got.
  bool exhausted;
  std::size_t used, reserved;
  std::uint32_t buckets[kBuckets];

  /// A list of unused boards for each number of seats follows.
  std::uint32_t& unused(int seats) { return reinterpret_cast<std::uint32_t*>(this + 1)[seats]; }
};

struct alignas(kApart) NodeMemory::Board {
  std::uint64_t context;
  std::uint32_t next;
  int size;
  std::atomic<int> staying;

  std::span<Seat> seats() { return {reinterpret_cast<Seat*>(this + 1), static_cast<std::size_t>(size)}; }
};

NodeMemory::NodeMemory(std::unique_ptr<SharedFile> file, int ranks)
    : file_(std::move(file)),
      ranks_(ranks),
      header_bytes_(whole_pages(sizeof(Header) + (ranks + 1) * sizeof(std::uint32_t))),
      arena_offset_(header_bytes_ + ranks * kAreaBytes),
      arena_bytes_(whole_pages(ranks * kSeatsPerRank * (sizeof(Seat) + sizeof(Board) / 2))) {
  file_->map(arena_offset_ + arena_bytes_);
  areas_ = file_->data() + header_bytes_;
}

void NodeMemory::reserve_area(int local_index) const {
  if (!file_->reserve(0, header_bytes_) || !file_->reserve(header_bytes_ + local_index * kAreaBytes, kAreaBytes))
    throw Error(Error::Kind::system, "cannot reserve 4 MiB of shared memory");
}

NodeMemory::Header& NodeMemory::header() const { return *reinterpret_cast<Header*>(file_->data()); }

NodeMemory::Board& NodeMemory::board_at(std::uint32_t index) const {
  return *reinterpret_cast<Board*>(file_->data() + arena_offset_ + (index - 1) * kApart);
}

std::uint32_t NodeMemory::allocate(int seats) {
  Header& shared = header();
  if (shared.exhausted) return 0;
  if (const std::uint32_t index = shared.unused(seats); index != 0) {
    shared.unused(seats) = board_at(index).next;
    std::memset(static_cast<void*>(board_at(index).seats().data()), 0, seats * sizeof(Seat));
    return index;
  }
  const std::size_t end = shared.used + sizeof(Board) + seats * sizeof(Seat);
  if (end > shared.reserved) {
    shared.exhausted =
        end > arena_bytes_ || !file_->reserve(arena_offset_ + shared.reserved, whole_pages(end) - shared.reserved);
    if (shared.exhausted) return 0;
    shared.reserved = whole_pages(end);
  }
  return static_cast<std::uint32_t>(std::exchange(shared.used, end) / kApart + 1);
}

void NodeMemory::lend_rings(Board& board, std::span<const int> owners) const {
  if (std::ranges::any_of(
          owners, [&](int owner) { return std::countr_one(area(owner).rings_lent) == std::ssize(area(owner).rings); }))
    return;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    RankArea& owner = area(owners[i]);
    const int ring = std::countr_one(owner.rings_lent);
    owner.rings_lent |= 1U << ring;
    Seat& seat = board.seats()[i];
    seat.to_deep = reinterpret_cast<std::byte*>(&owner.rings[ring]) - reinterpret_cast<std::byte*>(&seat);
  }
}

void NodeMemory::return_rings(std::span<Seat> seats) const {
  if (seats.front().deep() == nullptr) return;
  for (Seat& seat : seats) wipe(*seat.deep());
  const std::lock_guard hold(header().lock);
  for (Seat& seat : seats) {
    RankArea& owner = area(static_cast<int>((reinterpret_cast<std::byte*>(seat.deep()) - areas_) / kAreaBytes));
    owner.rings_lent &= ~(1U << (seat.deep() - owner.rings));
    seat.to_deep = 0;
  }
}

std::uint32_t& NodeMemory::bucket_of(std::uint64_t context) const {
  return header().buckets[(context >> 32) % kBuckets];
}

std::uint32_t NodeMemory::find(std::uint64_t context) const {
  std::uint32_t index = bucket_of(context);
  while (index != 0 && board_at(index).context != context) index = board_at(index).next;
  return index;
}

std::shared_ptr<Seat[]> NodeMemory::sit_at(std::uint32_t index) {
  if (index == 0) return nullptr;
  return {board_at(index).seats().data(), [this, index](Seat*) { leave(index); }};
}

std::shared_ptr<Seat[]> NodeMemory::board(std::uint64_t context, int seats, std::span<const int> owners) {
  std::unique_lock hold(header().lock);
  std::uint32_t index = find(context);
  if (index == 0) {
    index = allocate(seats);
    if (index == 0) return nullptr;
    lend_rings(*new (&board_at(index)) Board{context, std::exchange(bucket_of(context), index), seats, seats}, owners);
  }
  hold.unlock();
  return sit_at(index);
}

std::shared_ptr<Seat[]> NodeMemory::existing_board(std::uint64_t context) {
  std::unique_lock hold(header().lock);
  const std::uint32_t index = find(context);
  hold.unlock();
  return sit_at(index);
}

void NodeMemory::leave(std::uint32_t index) {
  Board& board = board_at(index);
  if (board.staying.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  const std::lock_guard hold(header().lock);
  std::uint32_t* link = &bucket_of(board.context);
  while (*link != index) link = &board_at(*link).next;
  *link = board.next;
  board.next = std::exchange(header().unused(board.size), index);
}

}  // namespace tutti
