// Reduce to a root. Each node's leaders reduce their lanes first. Segments move independently, and each fold follows
// the layout's order however its terms arrive.
#include "algorithms/catalogue.hpp"
#include "algorithms/forest.hpp"

namespace tutti {
namespace {

void reduce_through(ScheduleBuilder& schedule, const Job& job, std::span<const int> owners) {
  Forest forest(schedule, job, job.root());
  forest.cut(job.input(0), owners);
  forest.read();
  forest.reduce_in_node();
  forest.reduce_across();
  for (Piece& piece : forest.pieces) forest.pass(piece, forest.owner(piece), job.root());
  forest.store();
}

}  // namespace

/// Up one tree for each lane (ADAPT). Cost: the tree's depth in hops, and M bytes on the root's link for each child.
void TreeReduce::write(ScheduleBuilder& schedule, const Job& job) {
  reduce_through(schedule, job, std::array{job.layout.node_of(job.root())});
}

std::optional<Cost> TreeReduce::estimate(const Problem& problem) {
  const int lanes = problem.options.leaders;
  const Cost collection = node_stage(problem, lanes > 1 ? 1 : 0, lanes - 1, problem.bytes * (lanes - 1) / lanes);
  return pipelined(problem, problem.bytes,
                   cost_of_reduce_in_node(problem, problem.bytes) +
                       cost_across_one_owner(problem, Flow::reduce, problem.nodes(), problem.bytes) + collection);
}

/// The other nodes each own a share, and hand the root its total. Cost: one more hop, and M bytes on every link.
void SpreadReduce::write(ScheduleBuilder& schedule, const Job& job) {
  reduce_through(schedule, job, all_nodes(job.layout, job.layout.node_of(job.root())));
}

std::optional<Cost> SpreadReduce::estimate(const Problem& problem) {
  if (problem.nodes() < 3) return std::nullopt;
  const Shares shares = shares_of(problem.bytes, problem.nodes() - 1, problem.options);
  const int pieces = shares.pieces(problem.options.leaders);
  Cost cost = cost_of_reduce_in_node(problem, problem.bytes) +
              overlapped(problem, network_stage(problem, 1, 1, pieces, problem.bytes), pieces,
                         cost_across_all_owners(problem, Flow::reduce, problem.nodes(), problem.bytes, shares.each));
  cost.streams *= problem.nodes();
  return pipelined(problem, problem.bytes, cost);
}

}  // namespace tutti
