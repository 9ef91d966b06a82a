#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "planner/network.hpp"
#include "planner/router.hpp"
#include "random_graphs.hpp"

namespace tutti::planner {
namespace {

/// The load that one block on the hop puts on the link between two nodes.
double load(const Network& network, Rank from, Rank to, links::Node tail, links::Node head) {
  double sum = 0;
  for (const auto& [index, fraction] : network.shares(network.hop(from, to))) {
    const links::Link& link = network.graph().links[index];
    if (link.from == tail && link.to == head) sum += fraction;
  }
  return sum;
}

TEST(Network, AHopSharesEqualWaysByBandwidth) {
  links::LinkGraph graph = links::unlinked_graph(2, "rank", 1);
  const links::Node left = graph.add_switch("left");
  const links::Node right = graph.add_switch("right");
  graph.join(0, left, 10);
  graph.join(1, right, 10);
  for (const double bandwidth : {10, 30, 5}) {
    const links::Node spine = graph.add_switch("spine");
    graph.join(left, spine, bandwidth);
    graph.join(right, spine, bandwidth);
  }
  const Network network(graph);
  EXPECT_EQ(load(network, 0, 1, 0, left), 1);
  EXPECT_EQ(load(network, 0, 1, left, right + 1), 0.25);
  EXPECT_EQ(load(network, 0, 1, right + 2, right), 0.75);
  EXPECT_EQ(load(network, 0, 1, left, right + 3), 0);
  EXPECT_EQ(load(network, 0, 1, right, 1), 1);
}

TEST(Network, PcieIsOpenOnlyWithABandwidth) {
  const links::LinkGraph plain = links::load_topology("dgx1");
  EXPECT_EQ(Network(plain).distance(0, 5), 2);
  EXPECT_EQ(Network(plain).shares(Network(plain).hop(0, 5)).size(), 5U);
  const links::LinkGraph with_pcie = links::load_topology("dgx1", {{}, 100, {}});
  EXPECT_EQ(Network(with_pcie).distance(0, 5), 1);
  EXPECT_EQ(load(Network(with_pcie), 0, 1, 0, 1), 1);
}

/// Tries every choice of parents.
double cheapest_tree(const Network& network, Rank source, const Prices& prices) {
  const Rank ranks = network.ranks();
  double least = HUGE_VAL;
  for (int code = 0; code < std::pow(ranks, ranks - 1); ++code) {
    std::vector<Rank> parents(ranks, source);
    Hops hops;
    bool valid = true;
    for (int rank = 0, digits = code; rank < ranks; ++rank) {
      if (rank == source) continue;
      parents[rank] = std::exchange(digits, digits / ranks) % ranks;
      valid &= network.is_open(parents[rank], rank);
      hops.push_back(network.hop(parents[rank], rank));
    }
    for (Rank rank = 0; rank < ranks; ++rank) {
      Rank above = rank;
      for (int step = 0; step < ranks; ++step) above = parents[above];
      valid &= above == source;
    }
    if (valid) least = std::min(least, price_of(network, hops, prices));
  }
  return least;
}

TEST(Router, FindsTheCheapestTree) {
  EXPECT_TRUE(rc::check([](unsigned seed) {
    std::mt19937 random(seed);
    const links::LinkGraph graph = random_graph(Family::dense, 6, seed);
    const Network network(graph);
    Prices prices(network.links());
    for (double& price : prices) price = static_cast<double>(random() % 20);
    const Problem problem{network, {{static_cast<Rank>(random() % 6), links::every_rank, 1}}};
    RC_ASSERT(Router(problem).least_payment(prices) == cheapest_tree(network, problem.demands[0].source, prices));
  }));
}

}  // namespace
}  // namespace tutti::planner
