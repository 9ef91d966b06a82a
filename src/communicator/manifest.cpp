#include "communicator/manifest.hpp"

namespace tutti {

/// A root knows all the lengths. In an alltoall, each rank knows a row.
void LengthTable::take(const Call& call, Rank me, int ranks) {
  subject_ = &call;
  me_ = me;
  const auto known = call.signature.collective == Collective::gatherv ? call.received : call.sent;
  told_.assign(known.begin(), known.end());
  told_.resize(ranks);
  told_[me] = 0;
  table_.resize(is_rooted(call.signature.collective) ? told_.size() : told_.size() * ranks);
}

Call LengthTable::call() const {
  return {{.bytes = told_.size() * sizeof(std::uint64_t),
           .root = subject_->signature.root,
           .collective = is_rooted(subject_->signature.collective) ? Collective::bcast : Collective::allgather}};
}

Buffers LengthTable::buffers() {
  std::copy(told_.begin(), told_.end(), table_.begin());  // Where a root's broadcast starts.
  return {{{reinterpret_cast<std::byte*>(told_.data())}},
          {{reinterpret_cast<std::byte*>(table_.data())}, static_cast<std::int64_t>(call().signature.bytes)}};
}

std::optional<Dispute> LengthTable::find_mismatch(std::uint32_t sequence) const {
  const Signature& signature = subject_->signature;
  const Rank ranks = static_cast<Rank>(told_.size()), root = signature.root;
  const auto compare = [&](Rank from, Rank to, std::uint64_t sent, std::uint64_t expected) -> std::optional<Dispute> {
    if (sent == expected) return std::nullopt;
    return Dispute::of_lengths({0, sequence, 0, signature}, from, to, sent, expected);
  };
  if (is_rooted(signature.collective)) {
    if (me_ == root) return std::nullopt;
    return signature.collective == Collective::gatherv ? compare(me_, root, subject_->sent[0], table_[me_])
                                                       : compare(root, me_, table_[me_], subject_->received[0]);
  }
  for (Rank from = 0; from < ranks; ++from)
    if (auto dispute = compare(from, me_, table_[from * ranks + me_], from == me_ ? 0 : subject_->received[from]))
      return dispute;
  return std::nullopt;
}

void Manifest::take(const Call& call, const Buffers& buffers) {
  sent_.assign(call.sent.begin(), call.sent.end());
  received_.assign(call.received.begin(), call.received.end());
  call_ = call;
  call_.sent = sent_;
  call_.received = received_;
  buffers_ = buffers;
  table_.take(call_, group_->members().me, group_->members().size());
  counts_ = group_->program(table_.call(), model_, preferences_);
}

void Manifest::arm(Operation& operation) {
  operation.schedule = {counts_, &counts_->schedule};
  operation.buffers = table_.buffers();
  operation.sequel = [this](Operation& running) { return go_on(running); };
}

std::optional<Dispute> Manifest::go_on(Operation& operation) {
  if (auto dispute = table_.find_mismatch(operation.envelope.sequence)) return dispute;
  if (!data_ || table_.lengths() != built_for_ || !data_->serves(call_)) {
    data_ = group_->program(call_, table_.lengths(), model_, preferences_);
    built_for_ = table_.lengths();
  }
  operation.schedule = {data_, &data_->schedule};
  operation.buffers = buffers_;
  return std::nullopt;
}

}  // namespace tutti
