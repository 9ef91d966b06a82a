// The short path: within one blocking call on one node, a rank writes its line and reads the others'.
//
// A line's stamp holds the call's number and digest, so a reader accepts it only if the two ranks agree on this call
// and on all before it. A payload too long for the line lies on a desk or in a slot, as the stamp says. A rank that
// finds every desk in use sends the payload through the engine.
#pragma once

#include <array>
#include <vector>

#include "engine/engine.hpp"
#include "engine/sheet_tuner.hpp"
#include "topology/nesting.hpp"

namespace tutti {

/// Which communicator has each of a rank's desks.
class DeskRegister {
 public:
  struct Desk {
    SpinLock lock;  // Held while a sheet is written, or the desk changes hands.
    std::shared_ptr<Seat[]> board;
    int seats = 0;
    std::uint32_t last_use = 0;
  };

  /// Locks the board's own desk, or one whose sheets have all been read. Null if there is none.
  Desk* take(const std::shared_ptr<Seat[]>& board, int seats);
  [[nodiscard]] unsigned index_of(const Desk& desk) const { return static_cast<unsigned>(&desk - desks_.data()); }

 private:
  std::array<Desk, Desks::kCount> desks_;
  std::atomic<unsigned> hand_ = 0;
};

class Exchange {
 public:
  static constexpr std::size_t kLineBytes = sizeof(Seat::Line::payload), kMostBytes = Desks::kSheetBytes;
  static constexpr std::size_t kMostBytesForOne = kMaxSegmentBytes;  ///< For a payload with one reader.

  /// The context must have a board on which all of its ranks sit. `desks` are those of each rank.
  Exchange(Engine& engine, Context& context, DeskRegister& own_desks, const std::vector<Desks*>& desks);

  /// Publishes `bytes` that `fill` writes. Each of the `readers` but this rank must read them in this call. A call
  /// posts at most once. Returns the payload, which lasts until the call ends if it has several readers.
  template <class Fill>
  [[gnu::always_inline]] const std::byte* post(std::size_t bytes, Range readers, const Fill& fill) {
    const std::uint64_t sequence = context_.sequence();
    Use& use = uses_[sequence % kLines];
    if (use.sequence > all_finished_) await_readers(use);
    use = {sequence, readers};
    Seat::Line& line = line_of(me_, *own_);
    if (bytes <= kLineBytes) {
      fill(line.payload);
      line.stamp.store(stamp() | kInLine, std::memory_order_release);
      return line.payload;
    }
    if (bytes < SheetTuner::kLeastBytes && !concurrent_ && desk_ != nullptr && desk_->board.get() == board_)
        [[likely]] {
      std::byte* sheet = own_sheets_[sequence % kLines];
      fill(sheet);
      publish_sheet(line);
      return sheet;
    }
    std::byte* sheet = open_sheet(bytes, readers);
    fill(sheet);
    close_sheet(line, bytes, readers);
    return sheet;
  }

  /// For `fill`: copies a piece of the payload, in the way that suits its readers.
  [[gnu::always_inline]] void put(std::byte* to, View from, std::size_t bytes) const {
    if (decision_.streamed && from.layout == nullptr) return copy_past_caches(to, from.address, bytes);
    from.read(to, 0, bytes);
  }

  /// Waits for a peer's payload of this call, and returns its byte `offset`. The payload is expected to be `total`
  /// bytes long, and `bytes` of it will be read; a wrong guess costs only time.
  [[gnu::always_inline]] const std::byte* read(Rank peer, std::size_t total, std::size_t offset, std::size_t bytes) {
    const std::uint64_t sequence = context_.sequence();
    const Seat::Line& line = line_of(peer, board_[peer]);
    PeerState& state = peers_[peer];
    // The address does not depend on the stamp, so the processor fetches the data and the stamp together.
    const bool in_line = total <= kLineBytes;
    const std::byte* data = (in_line ? line.payload : state.desks->sheets[state.desk][sequence % kLines]) + offset;
    const std::uint64_t wanted = stamp() | (in_line ? kInLine : state.desk);
    const std::size_t ahead = in_line || bytes > kFetchAheadBytes ? 0 : bytes;
    for (unsigned spins = spins_;; --spins) {
      const std::uint64_t difference = line.stamp.load(std::memory_order_acquire) ^ wanted;
      if (difference == 0) break;
      if (spins == 0 || difference <= kSpilled) [[unlikely]] {
        data = (difference <= kSpilled ? locate_payload(peer, line) : await_payload(peer, line)) + offset;
        break;
      }
      relax();
      for (std::size_t at = 0; at < ahead; at += 64) __builtin_prefetch(data + at);
    }
    state.finished = sequence - 1;
    if (total >= SheetTuner::kLeastBytes) look_for_trial(line);
    return data;
  }
  [[gnu::always_inline]] const std::byte* read(Rank peer, std::size_t bytes) { return read(peer, bytes, 0, bytes); }

  /// Starts fetching a line that will be read, so that the misses on several overlap.
  void expect(Rank peer) const { __builtin_prefetch(&board_[peer].lines[context_.sequence() % kLines]); }

  /// Says that every rank is known to have entered this call, which spares a look at their progress later.
  void all_have_entered() { all_finished_ = context_.sequence() - 1; }

  /// Fails the context unless it has failed already, and throws Failure.
  [[noreturn]] void fail(const Dispute& dispute);
  [[nodiscard]] std::uint32_t sequence() const { return static_cast<std::uint32_t>(context_.sequence()); }

  /// Ends the call's exchange.
  [[gnu::always_inline]] void finish() {
    if (has_loose_ends_) [[unlikely]]
      tie_up();
  }

 private:
  /// The low bits of a stamp say where the payload is: on the desk of that number, or as follows.
  static constexpr std::uint64_t kInSlot = 13, kInLine = 14, kSpilled = 15;
  /// From here on, a payload with one reader gains more from a roaming slot than the slot costs.
  static constexpr std::size_t kSlotBytes = 4096;
  /// A reader that polls more than this would take the lines from their writer while it is still at work.
  static constexpr std::size_t kFetchAheadBytes = 512;

  struct Use {
    std::uint64_t sequence = 0;
    Range readers;
  };
  struct PeerState {
    std::uint64_t finished;  // As far as this rank knows.
    Desks* desks;
    unsigned desk;  // The one that it used last.
  };
  /// A line that its reader writes next, in a later call. That spares a trip to take the line over from the other core.
  struct Baton {
    Seat::Line* line;
    std::uint64_t since;
    Rank holder;
  };
  /// What a call sends and receives through the engine.
  struct Spill {
    std::unique_ptr<Operation> sending;
    std::vector<std::byte> sent;
    std::vector<std::vector<std::byte>> received;
  };

  [[nodiscard]] std::uint64_t stamp() const { return context_.sequence() << 40 | context_.digest() >> 28 << 4; }

  /// Where a rank posts in this call. Ask once for each post. Two ranks each read all that the other posts, so they
  /// agree on who holds the batons.
  [[gnu::always_inline]] Seat::Line& line_of(Rank writer, Seat& seat) {
    const std::uint64_t sequence = context_.sequence();
    if (paired_) {
      const auto age = [&](const Baton& baton) {
        return baton.holder == writer && baton.since < sequence ? baton.since + 1 : 0;
      };
      const std::uint64_t first = age(batons_[0]), second = age(batons_[1]);
      if ((first | second) != 0) {
        Baton& latest = batons_[second > first ? 1 : 0];
        latest = {latest.line, sequence, 1 - writer};
        return *latest.line;
      }
    }
    return seat.lines[sequence % kLines];
  }
  [[gnu::always_inline]] void publish_sheet(Seat::Line& line) {
    line.stamp.store(stamp() | desk_index_, std::memory_order_release);
    desk_->last_use = static_cast<std::uint32_t>(context_.sequence());
  }
  void look_for_trial(const Seat::Line& line);
  void await_readers(const Use& use);
  const std::byte* await_payload(Rank peer, const Seat::Line& line);
  const std::byte* locate_payload(Rank peer, const Seat::Line& line);
  template <class Unmet>
  void await(Rank peer, const Unmet& unmet);
  std::byte* open_sheet(std::size_t bytes, Range readers);
  void close_sheet(Seat::Line& line, std::size_t bytes, Range readers);
  std::unique_ptr<Operation> spill_operation(Rank writer, Schedule schedule, std::byte* data);
  const std::byte* fetch_spilled(Rank peer, const Seat::Line& line);
  void complete(std::unique_ptr<Operation> operation);
  void tie_up();

  Context& context_;
  Seat* board_;
  Seat* own_;
  unsigned spins_;
  bool concurrent_, paired_;
  Rank me_;
  std::array<Baton, 2> batons_{};
  std::uint64_t all_finished_ = 0;
  std::array<Use, kLines> uses_{};
  std::vector<PeerState> peers_;
  DeskRegister::Desk* desk_ = nullptr;
  unsigned desk_index_ = 0;
  std::byte (*own_sheets_)[kMostBytes] = nullptr;
  bool has_loose_ends_ = false;
  SheetTuner::Decision decision_{};  // Of the post that is being written.
  SheetTuner tuner_;
  std::optional<SheetTuner::Trial> trial_;  // That is being read.
  Watch::Clock::time_point timed_since_;
  std::optional<Lease> writing_;
  std::vector<Lease> reading_;
  std::unique_ptr<Spill> spill_;
  DeskRegister& own_desks_;
  Engine& engine_;
};

}  // namespace tutti
