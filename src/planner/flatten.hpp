#pragma once

#include "planner/search.hpp"

namespace tutti::planner {

/// Makes trees shallower where no link has room to spare: two trees trade the hops by which they reach one rank.
/// The result takes no longer.
Routing flatten_trees(const Search& search, const Routing& routing);

}  // namespace tutti::planner
