// Link graphs as JSON. docs/planning.md describes the format.
#pragma once

#include <string>
#include <string_view>

#include "links/link_graph.hpp"

namespace tutti::links {

/// The graph that it returns has passed check_graph.
LinkGraph parse_link_json(std::string_view text);

std::string to_link_json(const LinkGraph& graph);

}  // namespace tutti::links
