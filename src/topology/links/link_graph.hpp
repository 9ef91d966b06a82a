// Ranks, switches and the links between them.
#pragma once

#include <string>
#include <vector>

#include "tutti/types.hpp"

namespace tutti::links {

inline constexpr int max_switches = 512;
inline constexpr int max_links = 1 << 15;
inline constexpr double min_bandwidth = 1e-6;
inline constexpr double max_bandwidth = 1e6;

/// A rank's number, or the number of ranks plus a switch's. A switch forwards data but cannot hold or copy it.
using Node = int;

/// One direction. All that crosses it shares its bandwidth.
struct Link {
  Node from;
  Node to;
  double bandwidth;  ///< In GB/s.
  /// Routes are planned over it only between ranks that the other links leave unconnected.
  bool fallback = false;

  bool operator==(const Link&) const = default;
};

struct LinkGraph {
  Rank ranks = 0;
  std::vector<std::string> names;  ///< Of each node.
  std::vector<Link> links;
  /// Times are counted in *block times*: what one block takes over a link of this bandwidth.
  double unit_bandwidth = 1;
  /// What the input left open and its reader chose, for showing to the user.
  std::vector<std::string> assumptions;

  [[nodiscard]] int nodes() const { return static_cast<int>(names.size()); }
  Node add_switch(std::string name);
  /// Adds a link in each direction.
  void join(Node a, Node b, double bandwidth, bool fallback = false);
};

/// A graph with no links, whose ranks are called `prefix` and their number.
LinkGraph unlinked_graph(Rank ranks, const std::string& prefix, double unit_bandwidth);

/// Throws, with the reason, if the graph is past a limit or some rank cannot reach another.
void check_graph(const LinkGraph& graph);

}  // namespace tutti::links
