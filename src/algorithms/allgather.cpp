// Allgather: each rank's block is a piece that its node owns. It enters each other node once, through a leader, which
// shares it there. With few leaders, short blocks travel together.
// Cost: log N hops, and the other nodes' blocks on each node's link.
#include "algorithms/catalogue.hpp"
#include "algorithms/forest.hpp"

namespace tutti {

void LeaderAllgather::write(ScheduleBuilder& schedule, const Job& job) {
  const Value own =
      schedule.cast(ScheduleBuilder::read(job.contribution()), job.call.travels_as(job.contribution().bytes));
  Forest forest(schedule, job);
  for (int position = 0; position < job.ranks(); ++position) {
    const Rank rank = job.layout.rank_at(position);
    if (job.call.output_bytes(rank) == 0) continue;
    forest.add_piece_of(rank, job.output(rank));
    Piece& piece = forest.pieces.back();
    piece.encoding = job.call.travels_as(piece.region.bytes);
    if (rank == job.me) piece.value = own;
    forest.pass(piece, rank, forest.owner(piece));
  }
  schedule.next_stage();
  forest.spread_across();
  forest.spread_in_node();
  for (const Piece& piece : forest.pieces)
    schedule.store(piece.region.block == job.me ? own : *piece.value, piece.region);
}

std::optional<Cost> LeaderAllgather::estimate(const Problem& problem) {
  const double bytes = problem.bytes * problem.layout.size();
  const int served = (problem.width() - 1) / problem.options.leaders;
  Cost cost = node_stage(problem, served > 0 ? 1 : 0, served, problem.bytes * served) +
              cost_across_all_owners(problem, Flow::spread, problem.nodes(), bytes, problem.options.leaders) +
              cost_of_spread_in_node(problem, bytes);
  cost.streams = problem.nodes() * (served + 1);
  return pipelined(problem, bytes, cost);
}

}  // namespace tutti
