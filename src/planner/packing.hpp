// Fits whole pieces into what the links can carry in a given time.
#pragma once

#include <random>

#include "planner/search.hpp"

namespace tutti::planner {

class Packing {
 public:
  /// Starts from the nearest whole numbers to `relaxed`.
  Packing(Search& search, const Routing& relaxed, int pieces, double time);

  /// Moves pieces off links that are too full, and tells whether all fit in the end. A link that stays too full grows
  /// dearer, until a piece leaves it even for another full link, and so pushes a second piece on.
  /// It gives up at this part of the time limit.
  bool repair(double time_part);

  /// Shortens paths and flattens trees where links have room. All pieces must fit.
  void shorten();

  [[nodiscard]] const Routing& routing() const { return routing_; }

 private:
  [[nodiscard]] bool overflows(int link, double blocks = 0) const { return loads_[link] + blocks > room_[link]; }
  [[nodiscard]] bool overflows(std::span<const HopId> hops) const;
  /// What it costs to add `blocks` to a link, or to a hop.
  [[nodiscard]] double link_cost(int link, double blocks) const;
  [[nodiscard]] double hop_cost(HopId hop, double blocks) const;
  /// What a route that is not in the loads would cost.
  double route_cost(const Hops& hops, double blocks);

  /// Takes `pieces` off a strand and gives them the cheapest route. Returns whether that is another.
  bool reroute(std::size_t demand, std::size_t strand, double pieces);
  /// Gives each rank in turn its cheapest parent. Unlike the router, this sees hops of one tree that share a link.
  void regraft(Hops& hops, double blocks);

  Search& search_;
  const Problem& problem_;
  const Network& network_;
  Router router_;
  Routing routing_;
  std::vector<double> loads_;
  std::vector<double> room_;
  Prices base_prices_;
  Prices penalties_;
  Prices prices_;
  bool shortening_ = false;
  std::minstd_rand random_;
};

}  // namespace tutti::planner
