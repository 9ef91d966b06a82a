#include "planner/flatten.hpp"

#include <algorithm>
#include <random>

#include "planner/tree.hpp"

namespace tutti::planner {
namespace {

/// Up to this many pieces, each gets a tree of its own, as only trees of equal load can trade on full links.
constexpr int most_single_pieces = 16;
constexpr std::size_t trades_per_hop = 400;
constexpr std::size_t most_trades = 1 << 20;

struct LoadedTree {
  std::size_t demand;
  double pieces;
  double blocks;
  Tree tree;
};

std::vector<LoadedTree> list_trees(const Problem& problem, const Routing& routing) {
  std::vector<LoadedTree> trees;
  for (std::size_t index = 0; index < problem.demands.size(); ++index) {
    const Demand& demand = problem.demands[index];
    for (const Strand& strand : routing.strands[index]) {
      const double pieces = routing.pieces <= most_single_pieces ? 1 : strand.pieces;
      trees.insert(trees.end(), static_cast<std::size_t>(strand.pieces / pieces),
                   {index, pieces, demand.blocks * pieces / routing.pieces, {problem.network, strand.hops}});
    }
  }
  return trees;
}

/// Moves `blocks` from one hop to another, unless that keeps a link busy for longer than `time`.
bool try_shift(const Network& network, HopId from, HopId to, double blocks, double time, std::vector<double>& loads) {
  const auto shift = [&](double amount) {
    network.add_load({&from, 1}, -amount, loads);
    network.add_load({&to, 1}, amount, loads);
  };
  shift(blocks);
  for (const Share& share : network.shares(blocks > 0 ? to : from)) {
    if (loads[share.link] <= network.capacity(share.link) * time) continue;
    shift(-blocks);
    return false;
  }
  return true;
}

}  // namespace

Routing flatten_trees(const Search& search, const Routing& routing) {
  const Problem& problem = search.problem();
  const Network& network = problem.network;
  std::vector<double> loads = loads_of(problem, routing);
  const double time = network.time(loads) * (1 + precision / 100);
  std::vector<LoadedTree> trees = list_trees(problem, routing);

  std::minstd_rand random;
  const std::size_t trades = std::min(most_trades, trades_per_hop * trees.size() * network.ranks());
  for (std::size_t left = trades; left > 0 && (left % 1024 != 0 || search.seconds_left() > 0); --left) {
    LoadedTree& a = trees[random() % trees.size()];
    LoadedTree& b = trees[random() % trees.size()];
    const auto rank = static_cast<Rank>(random() % network.ranks());
    const Rank from_a = a.tree.parent(rank);
    const Rank from_b = b.tree.parent(rank);
    if (from_a == from_b || !a.tree.can_move(rank, from_b) || !b.tree.can_move(rank, from_a)) continue;
    // Early on, a trade may cost a little depth, which lets the trees leave the shape of a ring.
    const int slack = static_cast<int>(random() % (1 + left * network.ranks() / 2 / trades));
    if (a.tree.deepening(rank, from_b) + b.tree.deepening(rank, from_a) > slack) continue;
    if (!try_shift(network, network.hop(from_a, rank), network.hop(from_b, rank), a.blocks - b.blocks, time, loads))
      continue;
    a.tree.move(rank, from_b);
    b.tree.move(rank, from_a);
  }

  Routing result{routing.pieces, std::vector<Strands>(routing.strands.size())};
  for (const LoadedTree& load : trees) {
    add_pieces(result.strands[load.demand],
               route_from_parents(network, problem.demands[load.demand], load.tree.parents()), load.pieces);
  }
  return result;
}

}  // namespace tutti::planner
