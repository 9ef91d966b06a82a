#include "engine/exchange.hpp"

#include <algorithm>
#include <cstring>

#include "engine/waiter.hpp"
#include "schedule/builder.hpp"
#include "schedule/hash.hpp"

namespace tutti {
namespace {

/// Unlike any count of calls or creations, from which other contexts get their ids.
constexpr std::uint64_t kSpillSalt = std::uint64_t{1} << 63;
/// In the line of a payload that lies elsewhere, after its slot or its length.
constexpr std::size_t kTrialOffset = 8;
/// From here on, a payload with one reader gains more from a roaming slot than the slot costs. That is later for a
/// rank that only sends, since no slot comes back to it warm.
constexpr std::size_t kSlotBytes = 1024, kOneWaySlotBytes = 4096;
constexpr Pacing kSpillPacing = {Desks::kSheetBytes, 1};

/// The payload of a line whose own lies in a slot.
struct SlotPost {
  Lease lease;
  Rank reader;
  SheetTuner::Trial trial;
  std::uint64_t sequence;
};
static_assert(offsetof(SlotPost, trial) == kTrialOffset);

std::uint32_t nanoseconds_since(Watch::Clock::time_point start) {
  return static_cast<std::uint32_t>((Watch::Clock::now() - start).count());
}

}  // namespace

DeskRegister::Desk* DeskRegister::take(const std::shared_ptr<Seat[]>& board, int seats) {
  for (unsigned tried = 0; tried < Desks::kCount; ++tried) {
    // In turn, so that a desk is taken from a communicator only when all the others have been.
    Desk& desk = desks_[hand_.fetch_add(1, std::memory_order_relaxed) % Desks::kCount];
    if (!desk.lock.try_lock()) continue;
    const auto is_done = [&](const Seat& seat) {
      return distance(seat.record.finished.load(std::memory_order_acquire) >> 32, desk.last_use) >= 0 ||
             seat.record.has_quit.load(std::memory_order_acquire);
    };
    if (desk.board == board || std::all_of(desk.board.get(), desk.board.get() + desk.seats, is_done)) {
      desk.board = board;
      desk.seats = seats;
      return &desk;
    }
    desk.lock.unlock();
  }
  return nullptr;
}

Exchange::Exchange(Engine& engine, Context& context, const NodeMemory& memory, std::shared_ptr<Seat[]> board,
                   DeskRegister& own_desks, std::span<const int> owners)
    : board_(board.get()),
      own_(&board[context.members().me]),
      journal_(own_->journal()),
      last_line_(own_->lines().size() - 1),
      concurrent_(engine.manners().concurrent),
      spins_(engine.brief_spins()),
      queued_(board != context.board()),
      paired_(owners.size() == 2),
      me_(context.members().me),
      ahead_(queued_ ? Shortcut::kMostAhead : 1),
      uses_(last_line_ + 1),
      kept_board_(std::move(board)),
      context_(context),
      own_desks_(own_desks),
      memory_(memory),
      engine_(engine) {
  for (const int owner : owners)
    peers_.push_back({0, board_[peers_.size()].lines().data(), &memory.area(owner).desks, 0});
  if (paired_) grips_ = {{{&board_[0].baton, 0, me_ == 0}, {&board_[1].baton, 0, me_ == 1}}};
}

void Exchange::fail(const Dispute& dispute) {
  engine_.fail(context_, dispute);
  if (spill_ && spill_->sending) engine_.bury(std::move(spill_->sending));
  throw Failure{context_.dispute()};
}

void Exchange::dispute_length(Rank sender, std::uint64_t sent, std::uint64_t expected) {
  fail(Dispute::of_lengths(context_.envelope(), sender, me_, sent, expected));
}

void Exchange::quit() {
  own_->record.has_lent = writing_.valid != 0;
  own_->record.released_in = released_in_;
  own_->record.has_quit.store(true, std::memory_order_release);
  if (board_[0].quitters.fetch_add(1, std::memory_order_acq_rel) + 1 < std::ssize(peers_)) return;
  const std::span<Seat> seats(board_, peers_.size());
  if (std::ranges::any_of(seats, [](const Seat& seat) { return seat.record.has_lent; })) release_unread(seats);
  memory_.return_rings(seats);
}

void Exchange::release_unread(std::span<Seat> seats) {
  const auto sweep = [&](const Line& line) {
    SlotPost post;
    std::memcpy(&post, line.payload, sizeof post);
    if ((line.stamp.load(std::memory_order_relaxed) & kSpilled) == kInSlot &&
        post.sequence > board_[post.reader].record.released_in)
      engine_.release(post.lease, false);
  };
  for (Seat& seat : seats) {
    sweep(seat.baton.line);
    for (const Line& line : seat.lines()) sweep(line);
  }
}

template <class Unmet>
void Exchange::await(Rank peer, const Unmet& unmet) {
  Waiter waiter(engine_);
  while (unmet()) {
    if (context_.has_failed()) fail(context_.dispute());
    if (waiter.turn()) engine_.patrol(context_, peer, unmet, waiter.watch);
  }
}

Line* Exchange::await_line(Rank peer) {
  await(peer, [&] { return find_line(peer) == nullptr; });
  return find_line(peer);
}

const std::byte* Exchange::locate_payload(Rank peer, const Line& line) {
  const Place place = line.stamp.load(std::memory_order_relaxed) & kSpilled;
  if (place < kOnBaton) return sheet_at(peer, peers_[peer].place = place);
  has_loose_ends_ = true;
  if (place == kSpilled) return queued_ ? line.payload : fetch_spilled(peer, line);
  std::memcpy(&reading_.emplace_back(), line.payload, sizeof(Lease));
  return engine_.address(reading_.back());
}

bool Exchange::has_finished(Rank reader, std::uint64_t sequence) {
  std::uint64_t& finished = peers_[reader].finished;
  if (finished >= sequence) return true;
  const Mark mark = board_[reader].record.finished.load(std::memory_order_acquire);
  // The reader is near this call, but `sequence` may lie more than 2^31 calls back.
  const std::uint64_t theirs = sequence_ + distance(mark >> 32, sequence_);
  if (mark == 0 || theirs < sequence) return false;
  // Ranks that each take themselves for the root read nothing else of each other. This one then goes no further, and
  // leaves it to a patrol to find out why.
  const Mark own = entry_for(journal_, mark >> 32).mark.load(std::memory_order_relaxed);
  at_odds_ |= own >> 32 == mark >> 32 && own != mark;
  if (!at_odds_) finished = theirs;
  return !at_odds_;
}

std::optional<Rank> Exchange::look_at_readers(std::uint64_t call) {
  Use seen;  // Its readers have also read what came before it, so the latest go first.
  for (std::uint64_t back = 0; back < std::min(call - read_until_, last_line_ + 1); ++back) {
    const Use use = uses_[(call - back) & last_line_];
    const auto [first, end] = use.readers;
    if (use.sequence > call || use.sequence <= read_until_) continue;
    if (use.sequence < seen.sequence && first >= seen.readers.first && end <= seen.readers.end) continue;
    for (Rank reader = first; end - first > 2 && reader < end; ++reader)
      if (peers_[reader].finished < use.sequence) __builtin_prefetch(&board_[reader].record.finished);
    for (Rank reader = first; reader < end; ++reader)
      if (reader != me_ && !has_finished(reader, use.sequence)) return reader;
    seen = use;
  }
  read_until_ = std::max(read_until_, call);
  return std::nullopt;
}

void Exchange::await_readers(std::uint64_t call) {
  if (!look_at_readers(call)) return;
  // Each look takes a line from its reader, so there are fewer if a rank that must wait lets them catch up halfway.
  call += (sequence_ - call) / 2;
  while (const std::optional<Rank> late = look_at_readers(call))
    await(*late, [&] { return look_at_readers(call) == late; });
}

void Exchange::look_for_trial(const Line& line) {
  SheetTuner::Trial trial;
  std::memcpy(&trial, line.payload + kTrialOffset, sizeof trial);
  trial_.reset();  // Its time would include the wait for this line.
  // A line that holds its own payload holds no trial, and one for a short sheet may hold any bytes.
  if ((line.stamp.load(std::memory_order_relaxed) & kSpilled) >= kInLine || trial.sequence != sequence() ||
      trial.bytes < SheetTuner::kLeastBytes || trial.bytes > kMostBytesForOne)
    return;
  trial_ = trial;
  has_loose_ends_ = true;
  timed_since_ = Watch::Clock::now();
}

std::byte* Exchange::open_sheet(std::size_t bytes, Range readers) {
  if (bytes >= SheetTuner::kLeastBytes) {
    decision_ = tuner_.next(bytes, wish_of(first_other(readers)).load(std::memory_order_relaxed));
    opened_bytes_ = bytes;
    if (decision_.timed) timed_since_ = Watch::Clock::now();
  }
  if (bytes >= (decision_.streamed ? kMostBytes + 1
                : only_sends()     ? kOneWaySlotBytes
                                   : kSlotBytes) &&
      readers.size() - (readers.contains(me_) ? 1 : 0) == 1)
    if (const std::optional<Lease> lease = engine_.lend(bytes, queued_)) {
      opened_ = kInSlot;
      return engine_.address(writing_ = *lease);
    }
  const bool fits = bytes <= kMostBytes, held = fits && desk_ != nullptr && (!concurrent_ || desk_->lock.try_lock());
  if (!held || desk_->board.get() != board_) [[unlikely]] {
    if (held && concurrent_) desk_->lock.unlock();
    desk_ = fits ? own_desks_.take(kept_board_, static_cast<int>(peers_.size())) : nullptr;
    if (desk_ == nullptr) {
      opened_ = kSpilled;
      decision_ = {};
      lacked_room_ = queued_;
      if (queued_) return nullptr;
      if (!spill_) spill_ = std::make_unique<Spill>();
      has_loose_ends_ = true;
      spill_->sent.resize(bytes);
      return spill_->sent.data();
    }
    desk_index_ = own_desks_.index_of(*desk_);
  }
  const bool staggers = halvings_ == 0 && decision_.streamed && bytes <= kMostBytes >> kStreamedHalvings;
  opened_ = desk_index_ + (staggers ? kStreamedHalvings : halvings_) * Desks::kCount;
  return sheet_at(me_, opened_);
}

void Exchange::stream(std::byte* to, const std::byte* from, std::size_t bytes) const {
  // One line left in this core's cache would cost the reader as much as all the others, so the last is padded.
  if (bytes == opened_bytes_) return stream_padded(to, from, bytes);
  copy_past_caches(to, from, bytes, Source::warm);
}

Exchange::Place Exchange::close_sheet(Line& line, std::size_t bytes, Range readers) {
  SheetTuner::Trial trial;
  if (const SheetTuner::Decision decision = std::exchange(decision_, {}); decision.timed) {
    own_->record.finished.fetch_or(0);  // Waits for the stores.
    trial = {sequence(), static_cast<std::uint32_t>(bytes), nanoseconds_since(timed_since_), decision.streamed,
             decision.rival};
  }
  std::memcpy(line.payload + kTrialOffset, &trial, sizeof trial);
  if (opened_ == kInSlot) {
    const SlotPost post = {writing_, first_other(readers), trial, sequence_};
    std::memcpy(line.payload, &post, sizeof post);
  } else if (opened_ != kSpilled) {
    desk_->last_use = sequence();
    desk_->lock.unlock();
  } else if (!queued_) {
    std::vector<Rank> others;
    for (Rank reader = readers.first; reader < readers.end; ++reader)
      if (reader != me_) others.push_back(reader);
    ScheduleBuilder schedule(context_.members().size(), kSpillPacing, nullptr);
    schedule.send(ScheduleBuilder::read({Storage::input, 0, 0, bytes}), others);
    spill_->sending = spill_operation(me_, std::move(schedule).finish(), spill_->sent.data());
    std::memcpy(line.payload, &bytes, sizeof bytes);
  }
  return opened_;
}

std::unique_ptr<Operation> Exchange::spill_operation(Rank writer, Schedule schedule, std::byte* data) {
  auto operation = std::make_unique<Operation>();
  operation->context = &context_;
  operation->envelope = context_.envelope();
  operation->envelope.context = mix(mix(context_.id(), kSpillSalt), writer);  // One operation for each writer.
  operation->schedule = std::make_shared<const Schedule>(std::move(schedule));
  operation->buffers = {{{data}}, {{data}}};
  engine_.start(*operation);
  return operation;
}

void Exchange::complete(std::unique_ptr<Operation> operation) {
  engine_.wait(*operation);
  if (!operation->has_failed()) return;
  engine_.bury(std::move(operation));
  fail(context_.dispute());
}

const std::byte* Exchange::fetch_spilled(Rank peer, const Line& line) {
  std::size_t bytes = 0;
  std::memcpy(&bytes, line.payload, sizeof bytes);
  if (!spill_) spill_ = std::make_unique<Spill>();
  std::byte* data = spill_->received.emplace_back(bytes).data();
  ScheduleBuilder schedule(context_.members().size(), kSpillPacing, nullptr);
  schedule.store(schedule.receive(peer, bytes), {Storage::output, 0, 0, bytes});
  complete(spill_operation(peer, std::move(schedule).finish(), data));
  return data;
}

void Exchange::tie_up() {
  has_loose_ends_ = false;
  if (trial_) {
    trial_->nanoseconds += nanoseconds_since(timed_since_);
    tuner_.judge(*std::exchange(trial_, std::nullopt), wish_of(me_));
  }
  for (const Lease lease : reading_) engine_.release(lease, queued_), released_in_ = sequence_;
  reading_.clear();
  if (spill_ && spill_->sending) complete(std::move(spill_->sending));
  spill_.reset();
}

}  // namespace tutti
