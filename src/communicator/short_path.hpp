// Short calls on one node: each rank writes what it has, then reads what it needs. They use the engine's
// kernels and reduction order, and give the same bits. Whether a call comes here depends only on its signature.
#pragma once

#include <vector>

#include "communicator/group.hpp"
#include "communicator/remainder.hpp"
#include "engine/exchange.hpp"

namespace tutti {

class ShortPath {
 public:
  ShortPath(Exchange exchange, const Group& group, const CostModel& model, const Preferences& forced);
  ShortPath(const ShortPath&) = delete;
  ShortPath& operator=(const ShortPath&) = delete;
  ~ShortPath() { exchange_.quit(); }

  /// A blocking call does both at once. A rank's own block is copied with the post.
  enum class Half { both, post, read };

  /// It takes calls of fewer bytes than this.
  [[nodiscard]] [[gnu::always_inline]] std::uint32_t limit(Collective kind) const {
    return limits_[static_cast<int>(kind)];
  }
  /// Whether ranks post what they have read, so that a call has no halves.
  [[nodiscard]] bool relays(Collective kind) const {
    return !flat_ && (kind == Collective::barrier || kind == Collective::allreduce);
  }
  [[gnu::always_inline]] Exchange& exchange() { return exchange_; }

  /// Runs the call that the exchange has entered. Returns what is left for the engine, if anything: the long blocks of
  /// a call whose lengths are private.
  template <Collective kind>
  [[gnu::always_inline]] const Call* run(const Call& call, const Buffers& buffers) {
    const Call* rest = nullptr;
    if constexpr (has_private_lengths(kind))
      rest = move_uneven<kind>(call, buffers);
    else
      run_even<kind, Half::both>(call, buffers);
    exchange_.finish();
    return rest;
  }

  /// Not for a call with private lengths, or one that relays.
  template <Collective kind, Half half>
  void run_half(const Call& call, const Buffers& buffers) {
    if constexpr (!has_private_lengths(kind)) run_even<kind, half>(call, buffers);
  }

 private:
  /// Up to this many ranks read each other's lines directly.
  static constexpr int kFlatRanks = 16;

  /// A payload of blocks with private lengths starts with a table of these. A block that is too long is left out.
  using Length = std::uint32_t;
  static Length saturated(std::uint64_t bytes) { return static_cast<Length>(std::min<std::uint64_t>(bytes, ~0U)); }

  [[nodiscard]] Range everyone() const { return {0, ranks_}; }
  static Range only(Rank rank) { return {rank, rank + 1}; }

  /// Calls visit(peer) for each other rank, starting with the next.
  template <class Visit>
  [[gnu::always_inline]] void for_peers(const Visit& visit) const {
    if (ranks_ == 2) return visit(1 - me_);
    for (Rank peer = me_ + 1; peer < ranks_; ++peer) visit(peer);
    for (Rank peer = 0; peer < me_; ++peer) visit(peer);
  }
  [[gnu::always_inline]] void expect_peers() const {
    if (ranks_ > 2) for_peers([&](Rank peer) { exchange_.expect(peer); });
  }
  [[gnu::always_inline]] void post(View block, std::size_t bytes, Range readers) {
    exchange_.post(bytes, readers, [&](std::byte* to) { exchange_.put(to, block, bytes); });
  }
  [[gnu::always_inline]] void copy(View from, View to, std::size_t bytes) {
    if (from.layout != nullptr) [[unlikely]]
      return to.write(packed(from, bytes), 0, bytes);
    to.write(from.address, 0, bytes);
  }
  const std::byte* packed(View block, std::size_t bytes);

  template <Collective kind, Half half>
  [[gnu::always_inline]] void run_even(const Call& call, const Buffers& buffers) {
    if constexpr (kind == Collective::barrier) {
      synchronize<half>();
    } else if constexpr (!reduces(kind)) {
      move<kind, half>(call, buffers);
    } else if (buffers.input.first.layout != nullptr || buffers.output.first.layout != nullptr ||
               (kind == Collective::reduce_scatter && call.in_place)) [[unlikely]] {
      reduce_packed<kind, half>(Call(call), Buffers(buffers));
    } else {
      reduce_adjacent<kind, half>(call, buffers.source(call.in_place)[0].address, buffers.output.first.address);
    }
  }

  template <Half half>
  [[gnu::always_inline]] void synchronize() {
    if (half == Half::both && !flat_) return reduce_through_tree(nullptr, nullptr, nullptr, 0);
    if (half != Half::read) exchange_.post(0, everyone(), [](std::byte*) {});
    if (half == Half::post) return;
    expect_peers();
    for_peers([&](Rank peer) { exchange_.read(peer, 0); });
    exchange_.all_have_entered();
  }

  template <Collective kind, Half half>
  [[gnu::always_inline]] void move(const Call& call, const Buffers& buffers);
  template <Collective kind>
  [[gnu::always_inline]] const Call* move_uneven(const Call& call, const Buffers& buffers);
  /// These return whether they have left out a block of over `most` bytes.
  [[gnu::always_inline]] inline bool post_lone(View block, std::uint64_t bytes, std::size_t most, Range readers);
  [[gnu::always_inline]] inline bool post_table(const Blocks& in, std::span<const std::uint64_t> lengths,
                                                std::size_t most);
  [[gnu::always_inline]] inline bool read_uneven(Rank peer, bool lone, View block, std::uint64_t bytes,
                                                 std::size_t most);
  const Call* remainder(const Call& call, std::size_t most_bytes);

  template <Collective kind, Half half>
  [[gnu::always_inline]] void reduce_adjacent(const Call& call, const std::byte* in, std::byte* out);
  template <Collective kind, Half half>
  [[gnu::noinline]] void reduce_packed(const Call& call, const Buffers& buffers);
  /// Reduces data_of(rank) over the ranks of `order`, whose joins `terms` has.
  template <class DataOf>
  [[gnu::always_inline]] void reduce_over(const Reduction& reduction, std::span<const Rank> order,
                                          std::span<Term> terms, const DataOf& data_of, std::byte* out,
                                          std::size_t bytes) {
    if (order.size() == 2) {  // They are ranks 0 and 1 in every order.
      const std::byte* left = data_of(0);
      return reduction.combine(out, left, data_of(1), bytes);
    }
    for (std::size_t i = 0; i < order.size(); ++i) terms[i].data = data_of(order[i]);
    fold(reduction, terms, out, Encoding::exact, bytes);
  }
  void reduce_through_tree(const Reduction* reduction, const std::byte* in, std::byte* out, std::size_t bytes);

  Exchange exchange_;
  int ranks_;
  Rank me_;
  bool flat_;
  std::size_t most_dealt_;  // The longest block that goes into a payload with a table.
  std::array<std::uint32_t, kCollectives> limits_{};
  /// For all ranks in the layout's order, for a scan, for an exscan, and for this rank and its children in the tree.
  struct Order {
    std::vector<Rank> ranks;
    std::vector<Term> terms;
  } all_, inclusive_, exclusive_, branches_;
  Rank tree_parent_ = kNoRank;
  std::vector<std::byte> scratch_;
  Remainder remainder_;
};

template <Collective kind, ShortPath::Half half>
inline void ShortPath::move(const Call& call, const Buffers& buffers) {
  using enum Collective;
  constexpr bool posts = half != Half::read, reads = half != Half::post;
  const Rank root = call.signature.root;
  const std::size_t bytes = call.signature.bytes;
  const Blocks& out = buffers.output;
  // A payload with a block for each reader has none for its writer.
  const auto deal = [&](const Blocks& in) {
    exchange_.post(bytes * (ranks_ - 1), everyone(), [&](std::byte* to) {
      for_peers([&](Rank peer) { exchange_.put(to + (peer - (peer > me_)) * bytes, in[peer], bytes); });
    });
  };
  const auto dealt_by = [&](Rank peer) {
    return exchange_.read(peer, bytes * (ranks_ - 1), (me_ - (me_ > peer)) * bytes, bytes);
  };

  if constexpr (kind == bcast || kind == scatter) {
    if (reads && me_ != root) {
      out.first.write(kind == bcast ? exchange_.read(root, bytes) : dealt_by(root), 0, bytes);
      if (ranks_ == 2) exchange_.all_have_entered();
    }
    if (!posts || me_ != root) return;
    if (kind == bcast) return post(out.first, bytes, everyone());
    deal(buffers.input);
    if (!call.in_place) copy(buffers.input[me_], out.first, bytes);
  } else if constexpr (kind == alltoall) {
    if (posts) deal(buffers.source(call.in_place));
    if (posts && !call.in_place) copy(buffers.input[me_], out[me_], bytes);
    if (!reads) return;
    expect_peers();
    for_peers([&](Rank peer) { out[peer].write(dealt_by(peer), 0, bytes); });
    exchange_.all_have_entered();
  } else {
    const std::size_t own = kind == allgatherv ? call.received[me_] : bytes;
    if (kind == gather && me_ != root) return posts ? post(buffers.input.first, own, only(root)) : void();
    if (posts && kind != gather) post(call.in_place ? out[me_] : buffers.input.first, own, everyone());
    if (posts && !call.in_place) copy(buffers.input.first, out[me_], own);
    if (!reads) return;
    expect_peers();
    for_peers([&](Rank peer) {
      const std::size_t theirs = kind == allgatherv ? call.received[peer] : bytes;
      out[peer].write(exchange_.read(peer, theirs), 0, theirs);
    });
    exchange_.all_have_entered();
  }
}

/// A lone block has its length as a caption in place of a table, so that it starts on a cache line.
bool ShortPath::post_lone(View block, std::uint64_t bytes, std::size_t most, Range readers) {
  const std::size_t posted = bytes <= most ? bytes : 0;
  exchange_.post(
      posted, readers, [&] [[gnu::always_inline]] (std::byte * to) { exchange_.put(to, block, posted); }, bytes);
  return bytes > most;
}

bool ShortPath::post_table(const Blocks& in, std::span<const std::uint64_t> lengths, std::size_t most) {
  const std::size_t table = (ranks_ - 1) * sizeof(Length);
  std::size_t total = table;
  bool any_long = false;
  for (Rank peer = 0; peer < ranks_; ++peer) {
    const std::uint64_t bytes = peer == me_ ? 0 : lengths[peer];
    any_long |= bytes > most;
    total += bytes <= most ? bytes : 0;
  }
  exchange_.post(total, everyone(), [&] [[gnu::always_inline]] (std::byte * entry) {
    std::byte* to = entry + table;
    for (Rank peer = 0, me = me_, ranks = ranks_; peer < ranks; ++peer) {
      if (peer == me) continue;
      const std::uint64_t bytes = lengths[peer];
      const Length length = saturated(bytes);
      std::memcpy(std::exchange(entry, entry + sizeof length), &length, sizeof length);
      if (bytes > 0 && bytes <= most) exchange_.put(std::exchange(to, to + bytes), in[peer], bytes);
    }
  });
  return any_long;
}

bool ShortPath::read_uneven(Rank peer, bool lone, View block, std::uint64_t bytes, std::size_t most) {
  const bool moves = bytes > 0 && bytes <= most;
  const std::size_t readers = lone ? 1 : ranks_ - 1, table = lone ? 0 : readers * sizeof(Length);
  const std::size_t likely = table + (moves ? bytes * readers : 0);
  std::uint64_t caption = 0;
  const std::byte* payload = exchange_.read(peer, likely, 0, likely, lone ? &caption : nullptr);
  const auto entry = [payload](int index) {
    Length length = 0;
    std::memcpy(&length, payload + index * sizeof length, sizeof length);
    return length;
  };
  const int own = lone ? 0 : me_ - (me_ > peer);
  if (const Length sent = lone ? saturated(caption) : entry(own); sent != saturated(bytes)) [[unlikely]]
    exchange_.dispute_length(peer, sent, bytes);
  if (!moves) return bytes > most;
  std::size_t offset = table;
  for (int index = 0; index < own; ++index) offset += entry(index) <= most ? entry(index) : 0;
  block.write(payload + offset, 0, bytes);
  return false;
}

/// Each pair of ranks knows the length of its own block, so it alone decides whether that is short. An empty block is
/// posted and read like any other, so that a pair that disagrees about it is found out.
template <Collective kind>
inline const Call* ShortPath::move_uneven(const Call& call, const Buffers& buffers) {
  constexpr bool deals = tutti::deals(kind), collects = tutti::collects(kind), is_exchange = deals && collects;
  const Rank root = call.signature.root;
  const bool lone = !deals || ranks_ == 2, is_root = is_exchange || me_ == root;
  const std::size_t most = lone ? Exchange::kMostBytesForOne : most_dealt_;
  const Blocks& in = is_exchange ? buffers.source(call.in_place) : buffers.input;
  bool any_long = false;

  if (deals == is_root) {
    const Rank block = deals ? 1 - me_ : 0;
    any_long = lone ? post_lone(in[block], call.sent[block], most, deals ? everyone() : only(root))
                    : post_table(in, call.sent, most);
  }
  if (is_root && !call.in_place) {
    const std::uint64_t own = call.sent[deals ? me_ : 0];
    any_long |= own > most;
    if (own > 0 && own <= most) copy(in[deals ? me_ : 0], buffers.output[collects ? me_ : 0], own);
  }
  if (collects && is_root) {
    expect_peers();
    for (Rank turn = 1, peer = me_; turn < ranks_; ++turn) {
      peer = peer + 1 < ranks_ ? peer + 1 : 0;
      any_long |= read_uneven(peer, lone, buffers.output[peer], call.received[peer], most);
    }
    exchange_.all_have_entered();
  } else if (!collects && !is_root) {
    any_long |= read_uneven(root, lone, buffers.output.first, call.received[0], most);
  }
  return any_long ? remainder(Call(call), most) : nullptr;
}

template <Collective kind, ShortPath::Half half>
inline void ShortPath::reduce_adjacent(const Call& call, const std::byte* in, std::byte* out) {
  using enum Collective;
  constexpr bool posts = half != Half::read, reads = half != Half::post;
  const Reduction& reduction = *call.reduction;
  const std::size_t bytes = call.signature.bytes;
  const auto whole = [&](Rank rank) { return rank == me_ ? in : exchange_.read(rank, bytes); };
  if constexpr (kind == scan || kind == exscan) {
    if (posts && me_ + 1 < ranks_) post({const_cast<std::byte*>(in)}, bytes, {me_ + 1, ranks_});
    if (!reads) return;
    Order& order = kind == scan ? inclusive_ : exclusive_;
    if (order.ranks.size() == 1) copy_bytes(out, whole(0), bytes);
    if (order.ranks.size() > 1) reduce_over(reduction, order.ranks, order.terms, whole, out, bytes);
    return;
  } else if constexpr (kind == reduce_scatter || kind == reduce_scatter_block) {
    std::size_t offset = bytes * me_, total = bytes * ranks_;
    if constexpr (kind == reduce_scatter) {
      offset = 0, total = bytes;
      for (Rank rank = 0; rank < me_; ++rank) offset += call.received[rank];
    }
    const auto share = [&](Rank rank) { return kind == reduce_scatter ? call.received[rank] : bytes; };
    const std::size_t own = share(me_);
    if (posts)
      exchange_.post(total - own, everyone(), [&](std::byte* to) {
        exchange_.put(to, {const_cast<std::byte*>(in)}, offset);
        exchange_.put(to + offset, {const_cast<std::byte*>(in) + offset + own}, total - offset - own);
      });
    // Only a line may go unread: a baton must be taken over, and a spilled payload received.
    if (!reads || (own == 0 && ranks_ > 2 && total <= Exchange::kLineBytes)) return;
    expect_peers();
    const auto part = [&](Rank rank) {
      return rank == me_ ? in + offset
                         : exchange_.read(rank, total - share(rank), offset - (rank < me_ ? share(rank) : 0), own);
    };
    reduce_over(reduction, all_.ranks, all_.terms, part, out, own);
  } else {
    if (half == Half::both && kind == allreduce && !flat_) return reduce_through_tree(&reduction, in, out, bytes);
    const bool gets_result = kind == allreduce || me_ == call.signature.root;
    if (posts && (kind == allreduce || !gets_result))
      post({const_cast<std::byte*>(in)}, bytes, kind == allreduce ? everyone() : only(call.signature.root));
    if (!reads || !gets_result) return;
    expect_peers();
    reduce_over(reduction, all_.ranks, all_.terms, whole, out, bytes);
  }
  exchange_.all_have_entered();
}

template <Collective kind, ShortPath::Half half>
void ShortPath::reduce_packed(const Call& call, const Buffers& buffers) {
  using enum Collective;
  const std::size_t bytes = call.signature.bytes, given = kind == reduce_scatter_block ? bytes * ranks_ : bytes;
  std::size_t made = kind == reduce_scatter ? call.received[me_] : bytes;
  if ((kind == reduce && me_ != call.signature.root) || (kind == exscan && me_ == 0)) made = 0;
  scratch_.resize(std::max(scratch_.size(), given + made));
  buffers.source(call.in_place).first.read(scratch_.data(), 0, given);
  reduce_adjacent<kind, half>(call, scratch_.data(), scratch_.data() + given);
  if (half != Half::post && made > 0) buffers.output.first.write(scratch_.data() + given, 0, made);
}

}  // namespace tutti
