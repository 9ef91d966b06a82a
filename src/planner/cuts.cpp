#include <algorithm>
#include <limits>

#include "planner/relaxation.hpp"

namespace tutti::planner {
namespace {

using links::Node;

/// Maximum flow by shortest augmenting paths. Arc i ^ 1 is the reverse of arc i.
class FlowGraph {
 public:
  explicit FlowGraph(int nodes) : leaving_(nodes) {}

  void add_arc(Node from, Node to, double room) {
    leaving_[from].push_back(static_cast<int>(arcs_.size()));
    arcs_.push_back({to, room});
    leaving_[to].push_back(static_cast<int>(arcs_.size()));
    arcs_.push_back({from, 0});
  }

  /// Marks the nodes on the source's side of a minimum cut.
  std::vector<bool> minimum_cut(Node source, Node sink) && {
    while (true) {
      std::vector<bool> reached(leaving_.size());
      std::vector<int> entry(leaving_.size());
      std::vector<Node> queue{source};
      reached[source] = true;
      for (std::size_t next = 0; next < queue.size() && !reached[sink]; ++next) {
        for (const int arc : leaving_[queue[next]]) {
          if (arcs_[arc].room <= 0 || reached[arcs_[arc].to]) continue;
          reached[arcs_[arc].to] = true;
          entry[arcs_[arc].to] = arc;
          queue.push_back(arcs_[arc].to);
        }
      }
      if (!reached[sink]) return reached;

      std::vector<int> path;
      double room = std::numeric_limits<double>::infinity();
      for (Node node = sink; node != source; node = arcs_[entry[node] ^ 1].to) {
        path.push_back(entry[node]);
        room = std::min(room, arcs_[entry[node]].room);
      }
      for (const int arc : path) {
        arcs_[arc].room -= room;
        arcs_[arc ^ 1].room += room;
      }
    }
  }

 private:
  struct Arc {
    Node to;
    double room;
  };

  std::vector<std::vector<int>> leaving_;
  std::vector<Arc> arcs_;
};

}  // namespace

// If all that is meant for a rank cannot flow to it within the bound, the minimum cut proves a higher one.
void offer_tightest_cut(Search& search) {
  const Network& network = search.problem().network;
  const links::LinkGraph& graph = network.graph();
  std::vector<double> usable(network.links());
  network.add_load(network.open_hops(), 1, usable);
  const Node supply = graph.nodes();

  for (Rank sink = 0; sink < network.ranks() && search.has_time(relaxation_time);) {
    const double time = search.bound() * (1 + precision);
    FlowGraph flow(supply + 1);
    for (const Demand& demand : search.problem().demands) {
      if (demand.source != sink) flow.add_arc(supply, demand.source, demand.blocks);
    }
    for (int link = 0; link < network.links(); ++link) {
      if (usable[link] > 0) flow.add_arc(graph.links[link].from, graph.links[link].to, network.capacity(link) * time);
    }
    const std::vector<bool> inside = std::move(flow).minimum_cut(supply, sink);
    Prices prices(network.links());
    for (int link = 0; link < network.links(); ++link) {
      if (usable[link] > 0 && inside[graph.links[link].from] && !inside[graph.links[link].to]) prices[link] = 1;
    }
    if (search.offer_prices(prices) <= time) ++sink;
  }
}

}  // namespace tutti::planner
