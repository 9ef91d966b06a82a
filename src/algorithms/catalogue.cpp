#include "algorithms/catalogue.hpp"

namespace tutti {
namespace {

using enum Collective;
using enum Algorithm::Tunes;

template <class Definition, Collective... Served>
Algorithm row(std::string_view name, unsigned tunes) {
  static constexpr std::array kServed = {Served...};
  return {name, kServed, Definition::write, Definition::estimate, tunes};
}

}  // namespace

std::span<const Algorithm> algorithms() {
  static const std::array table = {
      row<DirectAllreduce, allreduce, barrier>("direct", kNothing),
      row<DoublingAllreduce, allreduce, barrier>("doubling", kLeaders | kRadix | kInside),
      row<TreeAllreduce, allreduce, barrier>("tree", kRadix | kInside | kCasts),
      row<DpmlAllreduce, allreduce, barrier>("dpml", kLeaders | kRadix | kInside | kCasts),
      row<TreeReduce, reduce>("tree", kLeaders | kRadix | kInside | kChains | kCasts),
      row<SpreadReduce, reduce>("dpml", kLeaders | kRadix | kCasts),
      row<DpmlReduceScatter, reduce_scatter, reduce_scatter_block>("dpml", kLeaders | kRadix | kInside | kCasts),
      row<TreeBroadcast, bcast>("tree", kRadix | kInside | kChains | kCasts),
      row<SpreadBroadcast, bcast>("spread", kRadix | kInside | kCasts),
      row<LeaderAllgather, allgather, allgatherv>("leaders", kLeaders | kRadix | kInside | kCasts),
      row<DirectGather, gather, gatherv, scatter, scatterv>("direct", kNothing),
      row<TreeGather, gather, scatter>("tree", kRadix | kInside),
      row<PairwiseAlltoall, alltoall, alltoallv, alltoallw>("direct", kCasts),
      row<CombinedAlltoall, alltoall>("combined", kNothing),
      row<DoublingScan, scan, exscan>("doubling", kNothing),
      row<Planned, bcast, gather, gatherv, scatter, scatterv, allgather, allgatherv, alltoall, alltoallv, alltoallw>(
          "plan", kRoutes | kCasts),
  };
  return table;
}

}  // namespace tutti
