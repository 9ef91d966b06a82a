// All-to-all for short blocks: all that one node has for another is collected by one rank, crosses the network as one
// message, and is dealt out there. The ranks of a node take turns as that gateway.
// Cost: three hops, and N - 1 network messages for each node in place of n^2 (N - 1).
#include "algorithms/catalogue.hpp"

namespace tutti {
namespace {

/// The rank of `node` that talks to node `other`.
Rank gateway(const Layout& layout, int node, int other) {
  const Range members = layout.node(node);
  return layout.rank_at(members.first + (other - node + layout.nodes() - 1) % layout.nodes() % members.size());
}

}  // namespace

void CombinedAlltoall::write(ScheduleBuilder& schedule, const Job& job) {
  if (job.bytes() == 0) return;
  const Layout& layout = job.layout;
  const Range home = layout.node(job.node());
  const auto others = [&](const auto& visit) {
    for (int step = 1; step < layout.nodes(); ++step) {
      const int node = (job.node() + step) % layout.nodes();
      visit(node, layout.node(node), gateway(layout, job.node(), node));
    }
    schedule.next_stage();
  };
  const auto each = [&](Range positions, const auto& visit) {
    for (int position = positions.first; position < positions.end; ++position) visit(layout.rank_at(position));
  };
  const auto own = [&](Rank to) { return ScheduleBuilder::read(job.input(to)); };

  each(home, [&](Rank peer) {
    if (peer != job.me) schedule.send(own(peer), peer);
    schedule.store(peer == job.me ? own(peer) : schedule.receive(peer, job.bytes()), job.output(peer));
  });
  std::vector<Value> leaving;
  others([&](int, Range there, Rank gate) {
    if (gate != job.me) return each(there, [&](Rank to) { schedule.send(own(to), gate); });
    each(home, [&](Rank from) {
      each(there, [&](Rank to) { leaving.push_back(from == job.me ? own(to) : schedule.receive(from, job.bytes())); });
    });
  });

  std::vector<Value> arriving;
  auto next = leaving.begin();
  others([&](int node, Range there, Rank gate) {
    if (gate != job.me) return;
    const Rank peer = gateway(layout, node, job.node());
    for (int i = 0; i < home.size() * there.size(); ++i) schedule.send(*next++, peer);
    for (int i = 0; i < home.size() * there.size(); ++i) arriving.push_back(schedule.receive(peer, job.bytes()));
  });

  next = arriving.begin();
  others([&](int, Range there, Rank gate) {
    each(there, [&](Rank from) {
      if (gate != job.me) return schedule.store(schedule.receive(gate, job.bytes()), job.output(from));
      each(home, [&](Rank to) {
        if (to == job.me)
          schedule.store(*next++, job.output(from));
        else
          schedule.send(*next++, to);
      });
    });
  });
}

std::optional<Cost> CombinedAlltoall::estimate(const Problem& problem) {
  const int width = problem.width(), others = problem.nodes() - 1;
  if (others == 0 || width == 1) return std::nullopt;
  const int gates = std::min(width, others), served = (others + gates - 1) / gates;
  const double between_nodes = problem.bytes * width * width;
  const Cost relay = node_stage(problem, 1, width + gates, between_nodes * served * 2, width * served);
  return relay + relay + network_stage(problem, 1, gates, served, between_nodes * others);
}

}  // namespace tutti
