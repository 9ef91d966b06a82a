#include "communicator/manifest.hpp"

namespace tutti {

void Manifest::take(const Call& call, const Buffers& buffers) {
  sent_.assign(call.sent.begin(), call.sent.end());
  received_.assign(call.received.begin(), call.received.end());
  call_ = call;
  call_.sent = sent_;
  call_.received = received_;
  buffers_ = buffers;

  // A root knows all the lengths. In an alltoall, each rank knows a row.
  const Members& members = group_->members();
  const Signature& signature = call.signature;
  const bool rooted = is_rooted(signature.collective);
  const std::size_t ranks = members.size();
  told_ = signature.collective == Collective::gatherv ? received_ : sent_;
  told_.resize(ranks);
  told_[members.me] = 0;
  table_.resize(rooted ? ranks : ranks * ranks);
  counts_ = group_->program({{.bytes = ranks * sizeof(std::uint64_t),
                              .root = signature.root,
                              .collective = rooted ? Collective::bcast : Collective::allgather}},
                            model_, preferences_);
}

void Manifest::arm(Operation& operation) {
  std::copy(told_.begin(), told_.end(), table_.begin());  // Where a root's broadcast starts.
  operation.schedule = {counts_, &counts_->schedule};
  operation.buffers = {{{reinterpret_cast<std::byte*>(told_.data())}},
                       {{reinterpret_cast<std::byte*>(table_.data())}, std::int64_t(counts_->signature.bytes)}};
  operation.sequel = [this](Operation& running) { return go_on(running); };
}

std::optional<Dispute> Manifest::find_mismatch(const Envelope& envelope) const {
  const Rank me = group_->members().me, ranks = group_->members().size(), root = call_.signature.root;
  const auto compare = [&](Rank from, Rank to, std::uint64_t sent, std::uint64_t expected) -> std::optional<Dispute> {
    if (sent == expected) return std::nullopt;
    return Dispute{
        Dispute::Kind::lengths, envelope.sequence, {from, to}, {call_.signature, call_.signature}, {sent, expected}};
  };
  if (is_rooted(call_.signature.collective)) {
    if (me == root) return std::nullopt;
    return call_.signature.collective == Collective::gatherv ? compare(me, root, sent_[0], table_[me])
                                                             : compare(root, me, table_[me], received_[0]);
  }
  for (Rank from = 0; from < ranks; ++from)
    if (auto dispute = compare(from, me, table_[from * ranks + me], from == me ? 0 : received_[from])) return dispute;
  return std::nullopt;
}

std::optional<Dispute> Manifest::go_on(Operation& operation) {
  if (auto dispute = find_mismatch(operation.envelope)) return dispute;
  if (!data_ || table_ != built_for_ || !data_->serves(call_)) {
    data_ = group_->program(call_, table_, model_, preferences_);
    built_for_ = table_;
  }
  operation.schedule = {data_, &data_->schedule};
  operation.buffers = buffers_;
  return std::nullopt;
}

}  // namespace tutti
