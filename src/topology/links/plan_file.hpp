// Plans as JSON, in Tutti's format and in Gossip's. docs/planning.md describes both.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "links/plan.hpp"

namespace tutti::links {

/// Reads either format. The plan that it returns has passed check_plan.
Plan parse_plan(std::string_view text);
Plan load_plan(const std::string& path);

/// Times in the unit of the link graph that the plan was made for. They are there for people; readers skip them.
struct Prediction {
  double time;
  double bound;
  double direct_time;
};

std::string to_tutti_json(const Plan& plan, const std::optional<Prediction>& prediction = std::nullopt);

}  // namespace tutti::links
