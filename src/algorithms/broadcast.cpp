// Broadcast. Segments move independently and each child has its own cursor, so a slow rank delays only its subtree.
#include "algorithms/catalogue.hpp"
#include "algorithms/forest.hpp"

namespace tutti {

/// Down one tree that spans the nodes, sockets and caches (ADAPT).
/// Cost: the tree's depth in hops, and M bytes on the root's link for each child.
void TreeBroadcast::write(ScheduleBuilder& schedule, const Job& job) {
  Forest forest(schedule, job, job.root());
  forest.cut(job.output(0), std::array{job.layout.node_of(job.root())});
  if (job.me == job.root()) forest.read();
  forest.spread_across();
  forest.spread_in_node();
  if (job.me != job.root()) forest.store();
}

std::optional<Cost> TreeBroadcast::estimate(const Problem& problem) {
  return pipelined(problem, problem.bytes,
                   cost_across_one_owner(problem, Flow::spread, problem.nodes(), problem.bytes) +
                       cost_of_spread_in_node(problem, problem.bytes));
}

/// The root deals a share to each other node, and those exchange the shares.
/// Cost: one hop more than an allgather, and M bytes on every link however many nodes there are.
void SpreadBroadcast::write(ScheduleBuilder& schedule, const Job& job) {
  const int home = job.layout.node_of(job.root());
  Forest forest(schedule, job, job.root());
  forest.cut(job.output(0), all_nodes(job.layout, home));
  if (job.me == job.root()) forest.read();
  for (Piece& piece : forest.pieces) forest.pass(piece, job.root(), forest.owner(piece));
  schedule.next_stage();
  if (job.me == job.root()) forest.read();
  forest.spread_across(home);
  forest.spread_in_node();
  if (job.me != job.root()) forest.store();
}

std::optional<Cost> SpreadBroadcast::estimate(const Problem& problem) {
  const int others = problem.nodes() - 1;
  if (others < 2) return std::nullopt;
  Cost cost = overlapped(problem, network_stage(problem, 1, 1, others, problem.bytes), others,
                         cost_across_all_owners(problem, Flow::spread, others, problem.bytes, 1)) +
              cost_of_spread_in_node(problem, problem.bytes);
  cost.streams *= others;
  return pipelined(problem, problem.bytes, cost);
}

}  // namespace tutti
