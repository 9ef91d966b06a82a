// The best routing where messages may be cut anywhere, and the bound that goes with it.
#pragma once

#include "planner/search.hpp"

namespace tutti::planner {

/// The part of the time limit that these stages may use. Rounding needs the rest.
inline constexpr double relaxation_time = 0.5;

/// The part of the allowed gap that they may leave.
inline constexpr double relaxation_gap = 0.4;

/// Offers the prices of the tightest cut that leaves some rank short of data. Without switches, that bound is exact
/// for trees (Edmonds' branching theorem).
void offer_tightest_cut(Search& search);

/// Improves a relaxed routing by gradient steps. Each sweep is cheap at any size, but the last digits come slowly.
void balance(Search& search, Routing& routing, int sweeps);

/// Improves a relaxed routing by the simplex method with column generation. The result has few routes.
void solve_linear_program(Search& search, Routing& routing);

}  // namespace tutti::planner
