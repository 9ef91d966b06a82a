// The step-synchronous form, in which each step lasts as long as its busiest link.
#pragma once

#include "links/plan.hpp"
#include "planner/routing.hpp"

namespace tutti::planner {

double stepped_time(const Problem& problem, const links::Plan& plan);

/// Lets hops wait, so that each step loads the links evenly. `time` is the plan's when it is pipelined.
void spread_steps(const Problem& problem, links::Plan& plan, double time);

/// The same, but where messages have few pieces, each is timed alone.
void spread_pieces(const Problem& problem, links::Plan& plan, double time);

}  // namespace tutti::planner
