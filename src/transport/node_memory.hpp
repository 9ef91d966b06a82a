// The layout of a node's shared memory: an area for each rank, and an arena for the communicators' boards.
// Everything in it starts as zero bytes. A rank's *local index* is its place among the node's ranks.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>

#include "schedule/schedule.hpp"
#include "topology/machine.hpp"
#include "transport/shared_file.hpp"
#include "transport/spin.hpp"
#include "transport/transport.hpp"

namespace tutti {

/// Keeps apart what different cores write. Processors fetch cache lines in pairs.
constexpr std::size_t kApart = 128;
/// Ranges are reserved on these boundaries, which are whole pages on every processor.
constexpr std::size_t kPageBytes = 64 << 10;

/// A ring of notes that any rank of the node writes and one reads.
struct Inbox {
  static constexpr std::uint32_t kEntries = 256;

  struct alignas(kApart) Entry {
    std::atomic<std::uint32_t> stamp;  // The entry's ticket plus one, once it is complete.
    std::uint32_t slot;                // A Lease, or zero if the payload is here.
    Note note;
    std::byte payload[kInlineBytes];
  };

  alignas(kApart) std::atomic<std::uint64_t> next_ticket;
  alignas(kApart) std::atomic<std::uint64_t> taken;
  /// A futex, set while the reader sleeps until a note comes.
  alignas(kApart) std::atomic<std::uint32_t> asleep;
  Entry entries[kEntries];
};
static_assert(sizeof(Inbox::Entry) == kApart);

/// Where a rank writes the segments that it sends. Slots are carved from chunks in powers of two of a unit.
struct Slots {
  static constexpr std::size_t kChunkBytes = kMaxSegmentBytes, kUnitBytes = kChunkBytes / 64;
  /// The last chunks are the reserve, which readers empty on sight.
  static constexpr std::size_t kChunks = 42, kReserveChunks = 2, kUnits = kChunks * 64;

  /// By a slot's first unit. Each reader adds one when it is done, and in the upper half the time that it took.
  alignas(kApart) std::atomic<std::uint64_t> releases[kUnits];
  alignas(4096) std::byte data[kChunks * kChunkBytes];
};

/// A call as its rank sees it. Others read it only to explain a long wait.
struct JournalEntry {
  std::atomic<std::uint64_t> mark;  // Zero while the signature changes.
  std::atomic<std::uint64_t> signature[2];
};

/// Where a rank posts for one call on the short path.
struct alignas(kApart) Line {
  std::atomic<std::uint64_t> stamp;
  std::byte payload[56];
};

/// A rank's latest calls on a communicator. Call s uses line s mod `depth`, so a rank that only sends may be that far
/// ahead of its readers, and the journal still has the call that they are in.
template <unsigned depth>
struct Ring {
  Line lines[depth];
  JournalEntry journal[2 * depth];
};
constexpr unsigned kShallow = 4, kDeep = 128;

/// Where a rank writes short-path payloads that its line cannot hold. A communicator keeps a desk until another needs
/// it.
struct Desks {
  /// Call s uses sheet s mod kSheets.
  static constexpr unsigned kCount = 8, kSheets = 4;
  static constexpr std::size_t kSheetBytes = 32 << 10;

  alignas(4096) std::byte sheets[kCount][kSheets][kSheetBytes];
};

struct RankArea {
  CpuSet cpus;                 ///< Written by the rank at start-up.
  std::atomic<bool> departed;  ///< The rank has left the job, though its process may live on.
  std::uint8_t rings_lent;     ///< A bit for each, under the node's lock.
  Inbox inbox;
  Slots slots;
  Desks desks;
  Ring<kDeep> rings[std::numeric_limits<decltype(rings_lent)>::digits];
};

constexpr std::size_t whole_pages(std::size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }
constexpr std::size_t kAreaBytes = whole_pages(sizeof(RankArea));
static_assert(kAreaBytes + 2 * kPageBytes <= 4 << 20);

/// How far a rank has come on a communicator.
struct Record {
  /// The mark of the last call that has returned. The rank reads nothing more that belongs to it.
  std::atomic<std::uint64_t> finished;
  /// It reads nothing more at all, which after a failure `finished` does not show.
  std::atomic<bool> has_quit;
  /// Set when it quits: whether it has posted any slot, and the last call in which it gave one back.
  bool has_lent;
  std::uint64_t released_in;
};

/// One rank's lines on a communicator's board. Only that rank writes them, but for what a pair shares.
struct Seat {
  /// On a board of two, the rank that has read it writes it next, in a later call. That spares a trip to take its cache
  /// lines over from the other core.
  struct Baton {
    Line line;
    std::byte sheet[256];
    std::byte apart[384];  // A core that reads the sheet also fetches the next few lines.
  };

  /// Null on all seats of a board, or on none.
  Ring<kDeep>* deep() {
    return to_deep == 0 ? nullptr : reinterpret_cast<Ring<kDeep>*>(reinterpret_cast<std::byte*>(this) + to_deep);
  }
  std::span<Line> lines() { return to_deep == 0 ? std::span<Line>(shallow.lines) : deep()->lines; }
  std::span<JournalEntry> journal() {
    return to_deep == 0 ? std::span<JournalEntry>(shallow.journal) : deep()->journal;
  }

  Ring<kShallow> shallow;
  Baton baton;
  alignas(kApart) Record record;
  /// How this rank wants payloads stored; see SheetTuner.
  alignas(kApart) std::atomic<std::uint32_t> wants_streamed;
  std::atomic<int> quitters;  // On the first seat, of all.
  std::ptrdiff_t to_deep;     // In bytes from here, since each process maps the memory elsewhere.
};

class NodeMemory {
 public:
  /// Maps the file for `ranks` ranks.
  NodeMemory(std::unique_ptr<SharedFile> file, int ranks);

  /// Backs a rank's area with memory near the caller. Throws Error::Kind::system if there is none.
  void reserve_area(int local_index) const;

  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] RankArea& area(int local_index) const {
    return *reinterpret_cast<RankArea*>(areas_ + local_index * kAreaBytes);
  }

  /// The board of a communicator with `seats` ranks on this node. The first of them to ask makes it, and it lives
  /// until each has let go. If there is no room, all of them get null. `owners` is empty, or has each seat's local
  /// index; the board then gets a deep ring from each, unless one of them has none left.
  std::shared_ptr<Seat[]> board(std::uint64_t context, int seats, std::span<const int> owners);
  /// The same, but null unless another rank has made it. For a rank that has not yet asked.
  std::shared_ptr<Seat[]> existing_board(std::uint64_t context);
  /// Once no rank uses a board's lines and journals any more.
  void return_rings(std::span<Seat> seats) const;

 private:
  struct Header;
  struct Board;

  [[nodiscard]] Header& header() const;
  [[nodiscard]] Board& board_at(std::uint32_t index) const;
  std::uint32_t allocate(int seats);
  void lend_rings(Board& board, std::span<const int> owners) const;
  [[nodiscard]] std::uint32_t& bucket_of(std::uint64_t context) const;
  /// Under the lock. Zero if there is none.
  [[nodiscard]] std::uint32_t find(std::uint64_t context) const;
  std::shared_ptr<Seat[]> sit_at(std::uint32_t index);
  void leave(std::uint32_t index);

  std::unique_ptr<SharedFile> file_;
  int ranks_;
  std::size_t header_bytes_, arena_offset_, arena_bytes_;
  std::byte* areas_;
};

}  // namespace tutti
