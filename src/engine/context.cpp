#include "engine/context.hpp"

namespace tutti {
namespace {

std::optional<Envelope> read_entry(std::span<JournalEntry> journal, std::uint64_t context, std::uint32_t sequence) {
  const JournalEntry& entry = entry_for(journal, sequence);
  const Mark mark = entry.mark.load(std::memory_order_acquire);
  const Signature signature = Signature::from(
      {entry.signature[0].load(std::memory_order_acquire), entry.signature[1].load(std::memory_order_acquire)});
  if (mark == 0 || mark >> 32 != sequence || entry.mark.load(std::memory_order_relaxed) != mark) return std::nullopt;
  return Envelope{context, sequence, static_cast<std::uint32_t>(mark), signature};
}

bool shows_finished(const Record& record, std::uint32_t sequence) {
  const Mark mark = record.finished.load(std::memory_order_acquire);
  return mark != 0 && distance(mark >> 32, sequence) >= 0;
}

}  // namespace

std::optional<Dispute> compare(Rank peer, const Envelope& theirs, Rank me, const Envelope& mine) {
  const bool same_call = theirs.signature == mine.signature;
  if (same_call && theirs.digest == mine.digest) return std::nullopt;
  return Dispute{same_call ? Dispute::Kind::earlier : Dispute::Kind::calls,
                 mine.sequence,
                 {peer, me},
                 {theirs.signature, mine.signature}};
}

Envelope Context::envelope() const {
  Envelope current{};
  address(current);
  return current;
}

void Context::sit_at(std::shared_ptr<Seat[]> board) {
  board_ = std::move(board);
  if (!board_) return;
  Seat& seat = board_[members_.seats[members_.me]];
  record_ = &seat.record;
  journal_ = seat.journal();
  for (const JournalEntry& entry : private_journal_) {
    if (entry.mark == 0) continue;
    JournalEntry& copy = entry_for(journal_, entry.mark >> 32);
    for (int word = 0; word < 2; ++word) copy.signature[word].store(entry.signature[word], std::memory_order_release);
    copy.mark.store(entry.mark, std::memory_order_release);
  }
  end();
}

bool Context::has_begun(std::uint32_t sequence) const { return read_entry(journal_, id_, sequence).has_value(); }

bool Context::has_finished(std::uint32_t sequence) const { return shows_finished(*record_, sequence); }

bool Context::has_finished(std::uint32_t sequence, Rank peer) const {
  return board_ && members_.is_local(peer) && shows_finished(board_[members_.seats[peer]].record, sequence);
}

std::optional<Dispute> Context::compare(Rank peer, const Envelope& theirs) const {
  const std::optional<Envelope> mine = read_entry(journal_, id_, theirs.sequence);
  return mine ? tutti::compare(peer, theirs, members_.me, *mine) : std::nullopt;
}

std::optional<Dispute> Context::compare_journals() const {
  if (!board_) return std::nullopt;
  const auto latest_of = [](const Record& record) {
    return static_cast<std::uint32_t>(record.finished.load(std::memory_order_acquire) >> 32) + 1;
  };
  const std::uint32_t own = latest_of(*record_);
  std::optional<Dispute> earliest;
  for (Rank peer = 0; peer < members_.size(); ++peer) {
    if (!members_.is_local(peer) || peer == members_.me) continue;
    Seat& seat = board_[members_.seats[peer]];
    // Backwards from the last call that both may have begun. Ranks that agree on a digest agree on all calls before.
    std::uint32_t sequence = own + std::min(0, distance(latest_of(seat.record), own));
    for (; distance(own, sequence) <= std::ssize(journal_); --sequence) {
      const std::optional<Envelope> theirs = read_entry(seat.journal(), id_, sequence);
      if (!theirs || !has_begun(sequence)) continue;
      const std::optional<Dispute> dispute = compare(peer, *theirs);
      if (!dispute) break;
      if (!earliest || distance(sequence, earliest->sequence) < 0) earliest = dispute;
    }
  }
  return earliest;
}

void Context::fail(const Dispute& dispute) {
  dispute_ = dispute;
  failed_.store(true, std::memory_order_release);
}

}  // namespace tutti
