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
      row<TreeAllreduce, allreduce, barrier>("tree", kRadix | kInside),
      row<DpmlAllreduce, allreduce, barrier>("dpml", kLeaders | kRadix | kInside),
      row<TreeReduce, reduce>("tree", kLeaders | kRadix | kInside | kChains),
      row<SpreadReduce, reduce>("dpml", kLeaders | kRadix),
      row<DpmlReduceScatter, reduce_scatter, reduce_scatter_block>("dpml", kLeaders | kRadix | kInside),
      row<TreeBroadcast, bcast>("tree", kRadix | kInside | kChains),
      row<SpreadBroadcast, bcast>("spread", kRadix | kInside),
      row<LeaderAllgather, allgather, allgatherv>("leaders", kLeaders | kRadix | kInside),
      row<DirectGather, gather, gatherv, scatter, scatterv>("direct", kNothing),
      row<TreeGather, gather, scatter>("tree", kRadix | kInside),
      row<PairwiseAlltoall, alltoall, alltoallv, alltoallw>("direct", kNothing),
      row<CombinedAlltoall, alltoall>("combined", kNothing),
      row<DoublingScan, scan, exscan>("doubling", kNothing),
  };
  return table;
}

}  // namespace tutti
