// The text that `tutti plan` prints.
#pragma once

#include <string>
#include <string_view>

#include "planner/planner.hpp"

namespace tutti::cli {

struct Sizes {
  links::Traffic traffic;
  double block_bytes;
};

/// As in "scatter on 8 ranks, root 0".
std::string describe_task(const links::Plan& plan);
/// A number, and the fraction that it equals if that is a simple one.
std::string describe_time(double block_times);

std::string describe_routes(const links::Plan& plan, std::string_view origin);
std::string describe_timing(const links::LinkGraph& graph, const planner::Solution& solution, const Sizes& sizes);
std::string describe_relays(const links::Plan& plan, const Sizes& sizes);
std::string describe_progress(const planner::Progress& progress);

}  // namespace tutti::cli
