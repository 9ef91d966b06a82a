#include "planner/network.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "links/refuse.hpp"

namespace tutti::planner {
namespace {

using links::Link;
using links::Node;

constexpr int unreached = 1 << 20;
constexpr std::size_t max_shares = std::size_t{1} << 22;

/// The ways into one rank that pass only switches.
class WaysInto {
 public:
  WaysInto(const links::LinkGraph& graph, Rank target, bool with_fallback)
      : graph_(graph), target_(target), leaving_(graph.nodes()), entering_(graph.nodes()), width_(graph.nodes()) {
    for (int index = 0; index < std::ssize(graph.links); ++index) {
      const Link& link = graph.links[index];
      if ((link.fallback && !with_fallback) || link.from == target || !forwards(link.to)) continue;
      leaving_[link.from].push_back(index);
      entering_[link.to].push_back(index);
    }
    width_[target] = links::max_bandwidth;
    spread([&](const Link& link) {
      const double width = std::min(link.bandwidth, width_[link.to]);
      return width > std::exchange(width_[link.from], std::max(width, width_[link.from]));
    });
  }

  std::vector<Share> from(Rank source) {
    double least_width = width_[source];
    for (const int index : leaving_[source]) {
      if (graph_.links[index].to == target_) least_width = std::min(least_width, graph_.links[index].bandwidth);
    }
    if (least_width == 0) return {};
    const std::vector<int>& length = lengths(least_width);

    std::vector<Share> shares;
    std::map<Node, double> front{{source, 1}};
    while (!front.contains(target_)) {
      for (const auto& [node, fraction] : std::exchange(front, {})) {
        std::vector<int> onward;
        double total = 0;
        for (const int index : leaving_[node]) {
          const Link& link = graph_.links[index];
          if (link.bandwidth < least_width || length[link.to] + 1 != length[link.from]) continue;
          onward.push_back(index);
          total += link.bandwidth;
        }
        for (const int index : onward) {
          shares.push_back({index, fraction * (graph_.links[index].bandwidth / total)});
          front[graph_.links[index].to] += shares.back().fraction;
        }
      }
    }
    return shares;
  }

 private:
  [[nodiscard]] bool forwards(Node node) const { return node == target_ || node >= graph_.ranks; }

  /// Walks links backwards from the target, and goes on wherever `improves` returns true.
  template <typename Improves>
  void spread(const Improves& improves) {
    std::vector<Node> queue{target_};
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const int index : entering_[queue[next]]) {
        if (improves(graph_.links[index])) queue.push_back(graph_.links[index].from);
      }
    }
  }

  const std::vector<int>& lengths(double least_width) {
    std::vector<int>& length = lengths_[least_width];
    if (!length.empty()) return length;
    length.assign(graph_.nodes(), unreached);
    length[target_] = 0;
    spread([&](const Link& link) {
      if (link.bandwidth < least_width || length[link.from] != unreached) return false;
      length[link.from] = length[link.to] + 1;
      return true;
    });
    return length;
  }

  const links::LinkGraph& graph_;
  Rank target_;
  std::vector<std::vector<int>> leaving_;
  std::vector<std::vector<int>> entering_;
  std::vector<double> width_;
  std::map<double, std::vector<int>> lengths_;
};

}  // namespace

Network::Network(const links::LinkGraph& graph, Fallback fallback) : graph_(graph), ranks_(graph.ranks) {
  links::check_graph(graph);
  for (const Link& link : graph.links) capacities_.push_back(link.bandwidth / graph.unit_bandwidth);
  const int pairs = ranks_ * ranks_;
  shares_.resize(pairs);
  distances_.assign(pairs, unreached);
  for (Rank rank = 0; rank < ranks_; ++rank) distances_[hop(rank, rank)] = 0;

  for (const bool with_fallback : {false, true}) {
    wire_hops(with_fallback);
    const int farther_than = fallback == Fallback::always ? 1 : ranks_;
    Hops needed;
    for (HopId pair = 0; pair < pairs; ++pair) {
      if (!shares_[pair].empty() && distances_[pair] > farther_than) needed.push_back(pair);
    }
    open(needed);
  }
}

void Network::wire_hops(bool with_fallback) {
  std::size_t count = 0;
  for (Rank target = 0; target < ranks_; ++target) {
    WaysInto ways(graph_, target, with_fallback);
    for (Rank source = 0; source < ranks_; ++source) {
      std::vector<Share>& shares = shares_[hop(source, target)];
      if (source != target && shares.empty()) shares = ways.from(source);
      count += shares.size();
    }
    if (count > max_shares) {
      links::refuse("the ways between all pairs of ranks cross more than {} links; merge parallel switches",
                    max_shares);
    }
  }
}

void Network::open(const Hops& hops) {
  open_hops_.insert(open_hops_.end(), hops.begin(), hops.end());
  for (const HopId pair : hops) distances_[pair] = 1;
  for (Rank via = 0; via < ranks_; ++via) {
    for (Rank a = 0; a < ranks_; ++a) {
      for (Rank b = 0; b < ranks_; ++b) {
        distances_[hop(a, b)] = std::min(distance(a, b), distance(a, via) + distance(via, b));
      }
    }
  }
}

Hops Network::shortest_path(Rank from, Rank to) const {
  Hops path;
  while (from != to) {
    // Counting from `from`, not from 0, spreads equally short paths over all ranks.
    Rank next = from;
    while (!is_open(from, next) || distance(next, to) >= distance(from, to)) next = (next + 1) % ranks_;
    path.push_back(hop(std::exchange(from, next), next));
  }
  return path;
}

void Network::add_load(std::span<const HopId> hops, double blocks, std::vector<double>& loads) const {
  for (const HopId pair : hops) {
    for (const Share& share : shares_[pair]) loads[share.link] += blocks * share.fraction;
  }
}

double Network::time(const std::vector<double>& loads) const {
  double longest = 0;
  for (int link = 0; link < links(); ++link) longest = std::max(longest, loads[link] / capacities_[link]);
  return longest;
}

}  // namespace tutti::planner
