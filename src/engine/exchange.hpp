// The short path: within one call on one node, a rank writes its line and reads the others'.
//
// A line's stamp holds the call's number and digest, so a reader accepts it only if the two ranks agree on this call
// and on all before it. A payload too long for the line lies on a baton, on a desk or in a slot, as the stamp says.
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

/// On its context's board it serves blocking calls: it waits for what it needs, and a rank that finds every desk in use
/// sends the payload through the engine. On any other board it is *queued*: its user holds the engine's lock, asks
/// first whether a post or a read would wait, and may post for later calls before it has read for this one.
class Exchange {
 public:
  static constexpr std::size_t kLineBytes = sizeof(Line::payload), kMostBytes = Desks::kSheetBytes;
  static constexpr std::size_t kMostBytesForOne = kMaxSegmentBytes;  ///< For a payload with one reader.

  /// All of the context's ranks sit on the board. `owners` has their local indices.
  Exchange(Engine& engine, Context& context, const NodeMemory& memory, std::shared_ptr<Seat[]> board,
           DeskRegister& own_desks, std::span<const int> owners);

  /// Names the call that what follows is for.
  [[gnu::always_inline]] void enter(std::uint64_t sequence, std::uint32_t digest) {
    sequence_ = sequence;
    stamp_ = sequence << 40 | std::uint64_t{digest} << 8;
  }

  /// Publishes `bytes` that `fill` writes. Each of the `readers` but this rank must read them in this call. A call
  /// posts at most once. Returns the payload, which lasts until the call ends if it has several
  /// readers. A `caption` travels in the line, wherever the payload lies.
  template <class Fill>
  [[gnu::always_inline]] const std::byte* post(std::size_t bytes, Range readers, const Fill& fill,
                                               std::optional<std::uint64_t> caption = {}) {
    const bool fits_line = bytes <= (caption ? kCaptionOffset : kLineBytes);
    if (!queued_)
      if (const std::uint64_t in_the_way = choose_place(fits_line ? 0 : bytes); in_the_way > read_until_)
        await_readers(in_the_way);
    uses_[sequence_ & last_line_] = {sequence_, readers};
    Seat::Baton* baton = give_baton();
    Line& line = baton != nullptr ? baton->line : line_of(me_);
    std::byte* payload = nullptr;
    Place place = kSpilled;
    if (fits_line) {
      payload = line.payload, place = kInLine;
    } else if (baton != nullptr && bytes <= sizeof baton->sheet) {
      payload = baton->sheet, place = kOnBaton;
    } else if (bytes < SheetTuner::kLeastBytes && !concurrent_ && desk_ != nullptr && desk_->board.get() == board_) {
      place = desk_index_ + halvings_ * Desks::kCount, payload = sheet_at(me_, place);
      desk_->last_use = sequence();
    } else {
      payload = open_sheet(bytes, readers);
    }
    if (place != kSpilled || payload != nullptr) fill(payload);
    if (place == kSpilled) place = close_sheet(line, bytes, readers);
    if (caption) std::memcpy(line.payload + kCaptionOffset, &*caption, sizeof *caption);
    line.stamp.store(stamp_ | place, std::memory_order_release);
    if (only_sends()) __builtin_prefetch(&peers_[me_].lines[(sequence_ + kWriteAhead) & last_line_], 1);
    return payload;
  }

  /// For `fill`: copies a piece of the payload, in the way that suits its readers.
  [[gnu::always_inline]] void put(std::byte* to, View from, std::size_t bytes) const {
    if (decision_.streamed && from.layout == nullptr) return stream(to, from.address, bytes);
    from.read(to, 0, bytes);
  }

  /// Waits for a peer's payload of this call, and returns its byte `offset`. The payload is expected to be `total`
  /// bytes long, and `bytes` of it will be read; a wrong guess costs only time. A call reads a peer at most once.
  [[gnu::always_inline]] const std::byte* read(Rank peer, std::size_t total, std::size_t offset, std::size_t bytes,
                                               std::uint64_t* caption = nullptr) {
    Line* line = find_line(peer);
    if (line == nullptr) {
      const std::span<const std::byte> ahead = worth_fetching(peer, total, offset, bytes);
      for (unsigned spins = spins_; line == nullptr && spins > 0; --spins) {
        relax();
        fetch(ahead);
        line = find_line(peer);
      }
      if (line == nullptr) [[unlikely]]
        line = await_line(peer);
    }
    const Place place = line->stamp.load(std::memory_order_relaxed) & kSpilled;
    const Seat::Baton* baton = take_baton(*line);
    PeerState& state = peers_[peer];
    const std::byte* payload = place == kInLine       ? line->payload
                               : place == kOnBaton    ? baton->sheet
                               : place == state.place ? sheet_at(peer, state.place)
                                                      : locate_payload(peer, *line);
    state.finished = std::max(state.finished, surely_finished());
    if (caption != nullptr) std::memcpy(caption, line->payload + kCaptionOffset, sizeof *caption);
    if (total >= SheetTuner::kLeastBytes && place != kOnBaton) look_for_trial(*line);
    return payload + offset;
  }
  [[gnu::always_inline]] const std::byte* read(Rank peer, std::size_t bytes) { return read(peer, bytes, 0, bytes); }

  /// Starts fetching a line that will be read, so that the misses on several overlap.
  void expect(Rank peer) const { __builtin_prefetch(&line_of(peer)); }

  /// Says that every rank is known to have entered this call, which spares a look at their progress later.
  void all_have_entered() {
    read_until_ = std::max(read_until_, surely_finished());
    last_meeting_ = sequence_;
  }

  /// Fails the context, and throws Failure.
  [[noreturn]] void dispute_length(Rank sender, std::uint64_t sent, std::uint64_t expected);

  /// Ends a blocking call's exchange.
  [[gnu::always_inline]] void finish() {
    if (has_loose_ends_) [[unlikely]]
      tie_up();
  }

  /// The last use of it. The last rank to quit gives back the rings, and any slots that a failure has left unread.
  void quit();

  // The rest is for a queued exchange.

  /// A rank for which a post of at most `bytes` would wait. Comes before each post.
  std::optional<Rank> find_late_reader(std::size_t bytes) {
    const std::uint64_t in_the_way = choose_place(bytes <= kLineBytes ? 0 : bytes);
    return in_the_way > read_until_ ? look_at_readers(in_the_way) : std::nullopt;
  }
  /// Whether a post since the last such question has left out its payload.
  bool lacked_room() { return std::exchange(lacked_room_, false); }

  enum class News { none, posted, lacked_room };
  /// The peer's payload is expected to be `bytes` long.
  [[gnu::always_inline]] News news_of(Rank peer, std::size_t bytes) {
    fetch(worth_fetching(peer, bytes, 0, bytes));
    const Line* line = find_line(peer);
    if (line == nullptr) return News::none;
    return (line->stamp.load(std::memory_order_relaxed) & kSpilled) == kSpilled ? News::lacked_room : News::posted;
  }

  /// Ends the call. Release: peers may now reuse whatever this rank read in it.
  void leave() {
    finish();
    const Mark mark = sequence_ << 32 | static_cast<std::uint32_t>(stamp_ >> 8);
    entry_for(journal_, sequence_).mark.store(mark, std::memory_order_relaxed);
    own_->record.finished.store(mark, std::memory_order_release);
  }

 private:
  /// The low bits of a stamp say where the payload is: on a desk, at its number plus Desks::kCount times the halvings
  /// of its sheets, or as follows.
  using Place = std::uint64_t;
  static constexpr Place kOnBaton = 60, kInSlot = 61, kInLine = 62, kSpilled = 63;
  static_assert(Place{Desks::kCount} * std::bit_width(kDeep / Desks::kSheets) <= kOnBaton);
  /// Streamed stores are slow on lines that were read only just before, so they take turns on parts of their sheet.
  static constexpr unsigned kStreamedHalvings = 2;
  /// A reader that polls more than this would take the lines from their writer while it is still at work.
  static constexpr std::size_t kFetchAheadBytes = 256;
  /// A rank that only sends takes its line back from the readers this many calls before it writes it.
  static constexpr unsigned kWriteAhead = 4;
  static constexpr std::size_t kCaptionOffset = kLineBytes - sizeof(std::uint64_t);

  struct Use {
    std::uint64_t sequence = 0;
    Range readers;
  };
  struct PeerState {
    std::uint64_t finished;  // As far as this rank knows.
    Line* lines;
    Desks* desks;
    Place place;  // Of its last payload on a desk.
  };
  /// What this rank knows of a baton.
  struct Grip {
    Seat::Baton* baton;
    std::uint64_t last;  // The last call in which this rank read or wrote it.
    bool held;
  };
  /// What a call sends and receives through the engine.
  struct Spill {
    std::unique_ptr<Operation> sending;
    std::vector<std::byte> sent;
    std::vector<std::vector<std::byte>> received;
  };

  [[nodiscard]] std::uint32_t sequence() const { return static_cast<std::uint32_t>(sequence_); }
  /// Fails the context unless it has failed already, and throws Failure.
  [[noreturn]] void fail(const Dispute& dispute);

  /// The call that a rank has left if it has posted for this one.
  [[nodiscard]] std::uint64_t surely_finished() const { return calls_back(ahead_); }
  [[nodiscard]] bool only_sends() const { return sequence_ > last_meeting_ + Desks::kSheets; }
  [[nodiscard]] std::uint64_t calls_back(std::uint64_t calls) const { return sequence_ - std::min(sequence_, calls); }
  [[nodiscard]] [[gnu::always_inline]] Line& line_of(Rank rank) const {
    return peers_[rank].lines[sequence_ & last_line_];
  }
  [[nodiscard]] [[gnu::always_inline]] std::byte* sheet_at(Rank rank, Place place) const {
    return peers_[rank].desks->sheets[place % Desks::kCount][sequence_ % Desks::kSheets] +
           sequence_ / Desks::kSheets * (kMostBytes >> place / Desks::kCount) % kMostBytes;
  }

  /// Sets `halvings_` for a payload of `bytes` outside the line, and returns the latest call whose post may be in its
  /// way. A rank that has long only sent cuts its sheets into parts that just fit, so as to run further ahead.
  [[gnu::always_inline]] std::uint64_t choose_place(std::size_t bytes) {
    if (bytes == 0) return calls_back(last_line_ + 1);
    const unsigned halvings = !only_sends()
                                  ? 0
                                  : std::bit_width(std::clamp<std::size_t>(kMostBytes / std::bit_ceil(bytes), 1,
                                                                           (last_line_ + 1) / Desks::kSheets)) -
                                        1;
    if (halvings != halvings_) halvings_ = halvings, cut_otherwise_until_ = sequence_ - 1;
    return std::max(calls_back(Desks::kSheets << halvings), std::min(cut_otherwise_until_, calls_back(Desks::kSheets)));
  }

  /// Of the batons that are or are not `held`, the one that this rank used last in an earlier call. Null if none.
  [[gnu::always_inline]] Grip* latest_grip(bool held) {
    const auto age = [&](const Grip& grip) { return grip.held == held && grip.last < sequence_ ? grip.last + 1 : 0; };
    const std::uint64_t first = age(grips_[0]), second = age(grips_[1]);
    return (first | second) == 0 ? nullptr : &grips_[second > first ? 1 : 0];
  }
  [[gnu::always_inline]] Seat::Baton* give_baton() {
    Grip* grip = paired_ ? latest_grip(true) : nullptr;
    if (grip == nullptr) return nullptr;
    *grip = {grip->baton, sequence_, false};
    return grip->baton;
  }
  /// Null unless the line is a baton's.
  [[gnu::always_inline]] const Seat::Baton* take_baton(const Line& line) {
    for (Grip& grip : grips_)
      if (paired_ && &grip.baton->line == &line) return (grip = {grip.baton, sequence_, true}).baton;
    return nullptr;
  }
  /// The line on which a peer has posted for this call, if it has.
  [[gnu::always_inline]] Line* find_line(Rank peer) const {
    const auto is_current = [&](const Line& line) {
      return (line.stamp.load(std::memory_order_acquire) ^ stamp_) <= kSpilled;
    };
    // A baton that this rank has written for this call or a later one bears its own stamp.
    for (const Grip& grip : grips_)
      if (paired_ && !grip.held && grip.last < sequence_ && is_current(grip.baton->line)) return &grip.baton->line;
    Line& line = line_of(peer);
    return is_current(line) ? &line : nullptr;
  }
  /// Where a short payload will most likely be. Fetching it along with the stamp spares a trip.
  [[gnu::always_inline]] std::span<const std::byte> worth_fetching(Rank peer, std::size_t total, std::size_t offset,
                                                                   std::size_t bytes) {
    if (total <= kLineBytes || bytes > kFetchAheadBytes) return {};
    const Grip* grip = paired_ && total <= sizeof(Seat::Baton::sheet) ? latest_grip(false) : nullptr;
    return {(grip != nullptr ? grip->baton->sheet : sheet_at(peer, peers_[peer].place)) + offset, bytes};
  }
  [[gnu::always_inline]] static void fetch(std::span<const std::byte> data) {
    for (std::size_t at = 0; at < data.size(); at += 64) __builtin_prefetch(&data[at]);
  }

  /// Two ranks choose together: if one streamed, the other's slots would never come back to it.
  [[nodiscard]] std::atomic<std::uint32_t>& wish_of(Rank reader) const {
    return board_[paired_ ? 0 : reader].wants_streamed;
  }
  [[nodiscard]] Rank first_other(Range ranks) const { return ranks.first + (ranks.first == me_ && ranks.size() > 1); }
  void stream(std::byte* to, const std::byte* from, std::size_t bytes) const;
  void look_for_trial(const Line& line);
  bool has_finished(Rank reader, std::uint64_t sequence);
  /// A rank that has yet to read one of this rank's posts up to a call, if there is one.
  std::optional<Rank> look_at_readers(std::uint64_t call);
  void await_readers(std::uint64_t call);
  Line* await_line(Rank peer);
  const std::byte* locate_payload(Rank peer, const Line& line);
  template <class Unmet>
  void await(Rank peer, const Unmet& unmet);
  /// Null if a queued exchange has no room.
  std::byte* open_sheet(std::size_t bytes, Range readers);
  Place close_sheet(Line& line, std::size_t bytes, Range readers);
  std::unique_ptr<Operation> spill_operation(Rank writer, Schedule schedule, std::byte* data);
  const std::byte* fetch_spilled(Rank peer, const Line& line);
  void complete(std::unique_ptr<Operation> operation);
  void tie_up();
  void release_unread(std::span<Seat> seats);

  std::uint64_t sequence_ = 0, stamp_ = 0;
  Seat* board_;
  Seat* own_;
  std::span<JournalEntry> journal_;
  std::uint64_t last_line_;  // A power of two, less one.
  const bool& concurrent_;   // The first non-blocking call sets it, since the helper may then take a desk.
  unsigned spins_;
  bool queued_, paired_;
  Rank me_;
  std::uint64_t ahead_;
  std::array<Grip, 2> grips_{};
  std::uint64_t read_until_ = 0;    // This rank's posts have been read, up to this call.
  std::uint64_t last_meeting_ = 0;  // The last call that all ranks are known to have entered.
  std::uint64_t cut_otherwise_until_ = 0;
  unsigned halvings_ = 0;  // Of the sheets, in all posts since that call.
  std::vector<Use> uses_;  // Of each line.
  std::vector<PeerState> peers_;
  DeskRegister::Desk* desk_ = nullptr;
  unsigned desk_index_ = 0;
  bool has_loose_ends_ = false, lacked_room_ = false, at_odds_ = false;
  SheetTuner::Decision decision_{};  // Of the post that is being written.
  Place opened_ = kSpilled;          // Likewise.
  std::size_t opened_bytes_ = 0;     // Likewise.
  SheetTuner tuner_;
  std::optional<SheetTuner::Trial> trial_;  // That is being read.
  Watch::Clock::time_point timed_since_;
  Lease writing_{};
  std::uint64_t released_in_ = 0;
  std::vector<Lease> reading_;
  std::unique_ptr<Spill> spill_;
  std::shared_ptr<Seat[]> kept_board_;
  Context& context_;
  DeskRegister& own_desks_;
  const NodeMemory& memory_;
  Engine& engine_;
};

}  // namespace tutti
