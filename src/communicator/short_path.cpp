#include "communicator/short_path.hpp"

#include <algorithm>
#include <numeric>

namespace tutti {
namespace {

/// A tree copies its data at each level, so beyond this it loses to partitioning.
constexpr std::size_t kTreeBytes = 2 << 10;
/// The tree's radix within a cache, a socket and the node.
constexpr Shape kTreeShape = {Shape::Kind::knomial, 4};
constexpr Rank kTreeRoot = 0;

bool is_forced_tree(const Preferences& forced) { return forced.inside && nests(*forced.inside); }

}  // namespace

ShortPath::ShortPath(Exchange exchange, const Group& group, const CostModel& model, const Preferences& forced)
    : exchange_(std::move(exchange)),
      ranks_(group.members().size()),
      me_(group.members().me),
      // Where ranks take turns on the processors, each level of a tree would cost a turn of them all.
      flat_(ranks_ == 2 || (ranks_ <= (model.crowded ? 8 * kFlatRanks : kFlatRanks) && !is_forced_tree(forced))),
      most_dealt_(Exchange::kMostBytes / (ranks_ - 1) - sizeof(Length)) {
  using enum Collective;
  const Layout& layout = group.layout();
  const auto allow = [&](std::initializer_list<Collective> kinds, std::size_t bytes) {
    for (const Collective kind : kinds) limits_[static_cast<int>(kind)] = static_cast<std::uint32_t>(bytes + 1);
  };
  const std::size_t sheet = ranks_ == 2 ? Exchange::kMostBytesForOne : Exchange::kMostBytes,
                    share = sheet / (ranks_ - 1);
  const std::size_t read_by_all = std::max<std::size_t>(std::min(sheet, model.crowded ? 8 * share : share), 256);
  allow({barrier, bcast, gather, gatherv, allgather, allgatherv, reduce_scatter}, sheet);
  allow({scatter, alltoall, reduce_scatter_block}, share);
  allow({reduce}, read_by_all);
  allow({allreduce}, flat_ ? read_by_all : kTreeBytes);
  if (flat_) allow({scan, exscan}, read_by_all);
  if (flat_) allow({scatterv, alltoallv, alltoallw}, 0);
  for (int kind = 0; kind < kCollectives; ++kind) {
    if (!forced.algorithm[kind].empty()) limits_[kind] = 0;
    if (const auto collective = static_cast<Collective>(kind); group.plans().serve(collective))
      limits_[kind] =
          std::min<std::uint64_t>(limits_[kind], has_private_lengths(collective) ? 0 : forced.plan_from_bytes);
  }

  const auto fill = [](Order& order, std::size_t count, const auto& rank_at, const auto& gap_before) {
    for (std::size_t i = 0; i < count; ++i) order.ranks.push_back(rank_at(static_cast<int>(i)));
    order.terms.resize(count, {nullptr, Encoding::exact, 0});
    set_joins(std::span(order.terms), [&](std::size_t i) { return gap_before(static_cast<int>(i)); });
  };
  fill(all_, ranks_, [&](int i) { return layout.rank_at(i); }, [&](int i) { return layout.gap(i); });
  if (flat_) {
    const auto gap = [nesting = Nesting(ranks_)](int i) { return nesting.gap(i); };
    fill(inclusive_, me_ + 1, std::identity(), gap);
    fill(exclusive_, me_, std::identity(), gap);
    return;
  }
  Tree tree = node_tree(
      layout, is_forced_tree(forced) ? *forced.inside : NodeShapes{kTreeShape, kTreeShape, kTreeShape}, kTreeRoot, me_);
  tree_parent_ = tree.parent;
  const int own = layout.position_of(me_);
  tree.children.push_back({me_, {own, own + 1}, 0, true});
  std::ranges::sort(tree.children, [](const auto& a, const auto& b) { return a.positions.first < b.positions.first; });
  fill(
      branches_, tree.children.size(), [&](int i) { return tree.children[i].rank; },
      [&](int i) { return layout.gap(tree.children[i].positions.first); });
  for (std::size_t i = 0; i < tree.children.size(); ++i)
    if (!tree.children[i].leaf) branches_.terms[i].encoding = Encoding::partial;
}

const std::byte* ShortPath::packed(View block, std::size_t bytes) {
  scratch_.resize(std::max(scratch_.size(), bytes));
  block.read(scratch_.data(), 0, bytes);
  return scratch_.data();
}

/// Up the tree, then everybody reads the root's line: each rank writes one line, and each line but that has one reader.
void ShortPath::reduce_through_tree(const Reduction* reduction, const std::byte* in, std::byte* out,
                                    std::size_t bytes) {
  for (const Rank rank : branches_.ranks) exchange_.expect(rank);
  for (std::size_t i = 0; i < branches_.ranks.size(); ++i)
    branches_.terms[i].data = branches_.ranks[i] == me_ ? in : exchange_.read(branches_.ranks[i], bytes);
  const bool is_root = me_ == kTreeRoot, is_leaf = branches_.ranks.size() == 1;
  const Encoding encoding = is_root || is_leaf ? Encoding::exact : Encoding::partial;
  const std::byte* own = exchange_.post(bytes == 0 ? 0 : encoded_bytes(reduction->type, encoding, bytes),
                                        is_root ? everyone() : only(tree_parent_), [&](std::byte* to) {
                                          if (is_leaf || bytes == 0) return copy_bytes(to, in, bytes);
                                          fold(*reduction, branches_.terms, to, encoding, bytes);
                                        });
  copy_bytes(out, is_root ? own : exchange_.read(kTreeRoot, bytes), bytes);
  exchange_.all_have_entered();
}

const Call* ShortPath::remainder(const Call& call, std::size_t most_bytes) {
  return &remainder_.of(call, [&](Rank /*block*/, std::uint64_t bytes) { return bytes <= most_bytes; });
}

}  // namespace tutti
