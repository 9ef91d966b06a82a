// Gossip's plan format: paths of equal length, whose entry t is the holder of the data after t steps.
#pragma once

#include <string>

#include "links/plan.hpp"

namespace tutti::links {

class Json;

/// The part of parse_plan that reads this format.
Plan read_gossip_plan(const Json& document);

/// Throws if the format has no such collective.
void require_gossip_type(Collective collective);

std::string to_gossip_json(const Plan& plan);

}  // namespace tutti::links
