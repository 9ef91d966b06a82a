// The cheapest route for a demand when each link has a price per block.
#pragma once

#include <span>
#include <vector>

#include "planner/routing.hpp"

namespace tutti::planner {

using Prices = std::vector<double>;

double price_of(const Network& network, std::span<const HopId> hops, const Prices& prices);

class Router {
 public:
  explicit Router(const Problem& problem);

  /// `toll` is added to each hop of a path, so that paths are short. A tree has the same number of hops whatever its
  /// shape, so there it is added once for each hop between the source and the sender, which keeps trees shallow.
  void set_prices(const Prices& prices, double toll);

  /// Demands of one source in a row share one search.
  [[nodiscard]] Hops cheapest(const Demand& demand);

  /// What all demands pay on their cheapest routes, with no toll.
  [[nodiscard]] double least_payment(const Prices& prices);

 private:
  void grow_paths(Rank source);
  void grow_tree(Rank source);

  const Problem& problem_;
  std::vector<double> hop_prices_;
  double toll_ = 0;
  Rank grown_from_ = -1;
  std::vector<Rank> parents_;
  std::vector<double> entry_prices_;
  std::vector<Rank> entry_ranks_;
};

}  // namespace tutti::planner
