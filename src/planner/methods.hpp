// The three ways to route a collective.
#pragma once

#include "planner/search.hpp"

namespace tutti::planner {

/// Each source sends to each destination itself, as programs do with no plan, also over fallback links. Ranks that
/// nothing joins take a shortest path.
Routing direct_routing(const Problem& problem);

/// Splits each message over rings through all ranks, by their bandwidth. A path goes the shorter way round.
Routing ring_routing(const Problem& problem, int max_pieces);

/// Raises the search's bound, for judging a routing that is already in it.
void search_bound(Search& search);

/// Leaves in the search a routing that is near the bound, with few pieces and few hops.
void search_flow(Search& search);

}  // namespace tutti::planner
