// A link graph as ranks see it: which hops exist, and which links each one loads.
#pragma once

#include <span>
#include <vector>

#include "links/link_graph.hpp"

namespace tutti::planner {

/// An ordered pair of ranks, as Network::hop numbers it.
using HopId = int;

/// A path in order, or a tree in the order of the ranks that it reaches.
using Hops = std::vector<HopId>;

/// The part of a hop's data that crosses a link.
struct Share {
  int link;
  double fraction;
};

/// A plan cannot steer data inside switches, so each hop has one fixed way: the link between its ranks if there is
/// one, else the widest ways through switches and of those the shortest, sharing the data by bandwidth.
class Network {
 public:
  /// Whether routes may use a hop over fallback links although other hops connect its ends.
  enum class Fallback : bool { if_needed, always };

  explicit Network(const links::LinkGraph& graph, Fallback fallback = Fallback::if_needed);

  [[nodiscard]] const links::LinkGraph& graph() const { return graph_; }
  [[nodiscard]] Rank ranks() const { return ranks_; }
  [[nodiscard]] int links() const { return static_cast<int>(capacities_.size()); }
  /// In blocks per block time.
  [[nodiscard]] double capacity(int link) const { return capacities_[link]; }

  [[nodiscard]] HopId hop(Rank from, Rank to) const { return from * ranks_ + to; }
  [[nodiscard]] Rank from(HopId hop) const { return hop / ranks_; }
  [[nodiscard]] Rank to(HopId hop) const { return hop % ranks_; }
  /// Empty if the ranks are not joined.
  [[nodiscard]] std::span<const Share> shares(HopId hop) const { return shares_[hop]; }

  /// The hops that routes may use.
  [[nodiscard]] const Hops& open_hops() const { return open_hops_; }
  /// In open hops.
  [[nodiscard]] int distance(Rank from, Rank to) const { return distances_[hop(from, to)]; }
  [[nodiscard]] bool is_open(Rank from, Rank to) const { return distance(from, to) == 1; }
  [[nodiscard]] Hops shortest_path(Rank from, Rank to) const;

  /// Adds `blocks` that take these hops to each link's load.
  void add_load(std::span<const HopId> hops, double blocks, std::vector<double>& loads) const;
  /// How long the busiest link takes.
  [[nodiscard]] double time(const std::vector<double>& loads) const;

 private:
  /// Finds a way for each hop that has none yet.
  void wire_hops(bool with_fallback);
  void open(const Hops& hops);

  const links::LinkGraph& graph_;
  Rank ranks_;
  std::vector<double> capacities_;
  std::vector<std::vector<Share>> shares_;
  Hops open_hops_;
  std::vector<int> distances_;
};

}  // namespace tutti::planner
