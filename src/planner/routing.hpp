// The planner's working form of a task and of a plan.
#pragma once

#include <span>
#include <vector>

#include "links/plan.hpp"
#include "planner/network.hpp"

namespace tutti::planner {

/// Two times that differ by less than this fraction are equal.
inline constexpr double precision = 1e-7;

struct Demand {
  Rank source;
  Rank destination;  ///< Or links::every_rank.
  double blocks;
};

struct Problem {
  const Network& network;
  std::vector<Demand> demands;  ///< In the order of a plan's messages.

  [[nodiscard]] bool uses_trees() const { return demands[0].destination == links::every_rank; }
};

/// A route and how much of a message takes it.
struct Strand {
  Hops hops;
  double pieces;
};

using Strands = std::vector<Strand>;

/// Each demand's strands add up to `pieces`. In a *relaxed* routing, that is 1 and strands carry fractions.
struct Routing {
  int pieces = 1;
  std::vector<Strands> strands;
};

/// Adds to the strand with these hops, or appends one. Returns its position.
std::size_t add_pieces(Strands& strands, const Hops& hops, double pieces);
void drop_empty(Strands& strands);

/// Shares out `pieces` by weight, with the odd ones going to the largest remainders.
std::vector<int> apportion(std::vector<double> weights, int pieces);
/// The nearest routing with this many whole pieces.
Routing rounded(Routing routing, int pieces);

/// The blocks on each link.
std::vector<double> loads_of(const Problem& problem, const Routing& routing);
double time_of(const Problem& problem, const Routing& routing);

/// The hops that the average block takes to the rank that gets it last.
double mean_depth(const Problem& problem, const Routing& routing);

/// `parents` has, for each rank but the source, the rank that feeds it.
Hops route_from_parents(const Network& network, const Demand& demand, std::span<const Rank> parents);

/// The route that a walk from the source makes if it skips each second visit to a rank.
Hops route_from_walk(const Network& network, const Demand& demand, const Hops& walk);

/// Fills in an unrouted plan, with the fewest pieces that give the same proportions and each hop as early as it can be.
links::Plan to_plan(const Network& network, const Routing& routing, links::Plan plan);

}  // namespace tutti::planner
