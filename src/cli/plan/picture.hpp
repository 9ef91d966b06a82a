#pragma once

#include <string>

#include "planner/planner.hpp"

namespace tutti::cli {

/// An SVG picture of the graph. A link's colour is how busy the plan keeps it, and its width is its bandwidth.
std::string draw_loads(const links::LinkGraph& graph, const planner::Solution& solution);

}  // namespace tutti::cli
