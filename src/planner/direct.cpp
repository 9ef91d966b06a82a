#include "planner/methods.hpp"

namespace tutti::planner {

Routing direct_routing(const Problem& problem) {
  const Network& network = problem.network;
  Routing routing;
  for (const Demand& demand : problem.demands) {
    Hops walk;
    Hops relayed;  // After the others, so that a rank which the source can reach is fed by it.
    for (Rank rank = 0; rank < network.ranks(); ++rank) {
      if (rank == demand.source || (!problem.uses_trees() && rank != demand.destination)) continue;
      if (network.shares(network.hop(demand.source, rank)).empty()) {
        const Hops path = network.shortest_path(demand.source, rank);
        relayed.insert(relayed.end(), path.begin(), path.end());
      } else {
        walk.push_back(network.hop(demand.source, rank));
      }
    }
    walk.insert(walk.end(), relayed.begin(), relayed.end());
    routing.strands.push_back({{route_from_walk(network, demand, walk), 1}});
  }
  return routing;
}

}  // namespace tutti::planner
