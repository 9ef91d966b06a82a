#include "transport/node_memory.hpp"

#include <cstring>
#include <mutex>
#include <utility>

#include "tutti/error.hpp"

namespace tutti {
namespace {

/// Address space, not memory: enough for each rank to sit on this many boards.
constexpr std::size_t kSeatsPerRank = 16384;
constexpr std::size_t kBuckets = 4096;

constexpr std::size_t whole_pages(std::size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

}  // namespace

// Boards are named by their offset in the arena, in units of kApart, plus one.
struct NodeMemory::Header {
  NodeFacts facts;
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

  Seat* seats() { return reinterpret_cast<Seat*>(this + 1); }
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

NodeFacts& NodeMemory::facts() const { return header().facts; }

NodeMemory::Board& NodeMemory::board_at(std::uint32_t index) const {
  return *reinterpret_cast<Board*>(file_->data() + arena_offset_ + (index - 1) * kApart);
}

std::uint32_t NodeMemory::allocate(int seats) {
  Header& shared = header();
  if (shared.exhausted) return 0;
  if (const std::uint32_t index = shared.unused(seats); index != 0) {
    shared.unused(seats) = board_at(index).next;
    std::memset(static_cast<void*>(board_at(index).seats()), 0, seats * sizeof(Seat));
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

std::shared_ptr<Seat[]> NodeMemory::board(std::uint64_t context, int seats) {
  std::uint32_t index = 0;
  {
    const std::lock_guard hold(header().lock);
    std::uint32_t& bucket = header().buckets[(context >> 32) % kBuckets];
    for (index = bucket; index != 0 && board_at(index).context != context;) index = board_at(index).next;
    if (index == 0) {
      index = allocate(seats);
      if (index == 0) return nullptr;
      new (&board_at(index)) Board{context, std::exchange(bucket, index), seats, seats};
    }
  }
  return {board_at(index).seats(), [this, index](Seat*) { leave(index); }};
}

void NodeMemory::leave(std::uint32_t index) {
  Board& board = board_at(index);
  if (board.staying.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  const std::lock_guard hold(header().lock);
  std::uint32_t* link = &header().buckets[(board.context >> 32) % kBuckets];
  while (*link != index) link = &board_at(*link).next;
  *link = board.next;
  board.next = std::exchange(header().unused(board.size), index);
}

}  // namespace tutti
