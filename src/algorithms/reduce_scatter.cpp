// Reduce-scatter: each rank's share is a piece that its node owns. With a leader for each rank it ends where it
// belongs; with fewer, short shares cross the network together and take one more hop. Cost: log N hops, and M (N - 1) /
// N bytes on each node's link, for M bytes of input.
#include "algorithms/catalogue.hpp"
#include "algorithms/forest.hpp"

namespace tutti {

void DpmlReduceScatter::write(ScheduleBuilder& schedule, const Job& job) {
  std::vector<std::uint64_t> offsets(job.ranks() + 1);
  for (Rank rank = 0; rank < job.ranks(); ++rank) offsets[rank + 1] = offsets[rank] + job.call.output_bytes(rank);

  Forest forest(schedule, job);
  std::vector<Rank> receivers;
  for (int position = 0; position < job.ranks(); ++position) {
    const Rank rank = job.layout.rank_at(position);
    if (job.call.output_bytes(rank) == 0) continue;
    forest.add_piece_of(rank, job.input(0, offsets.back()).part(offsets[rank], job.call.output_bytes(rank)));
    receivers.push_back(rank);
  }
  forest.read();
  forest.reduce_in_node();
  forest.reduce_across();
  for (std::size_t i = 0; i < receivers.size(); ++i) {
    Piece& piece = forest.pieces[i];
    if (piece.owner != job.node()) continue;
    forest.pass(piece, forest.owner(piece), receivers[i]);
    if (piece.value) schedule.store(*piece.value, Job::output(0, piece.region.bytes));
  }
}

std::optional<Cost> DpmlReduceScatter::estimate(const Problem& problem) {
  const double bytes = problem.bytes * problem.layout.size();
  const int served = (problem.width() - 1) / problem.options.leaders;
  Cost cost = cost_of_reduce_in_node(problem, bytes) + cost_across_all_owners(problem, problem.nodes(), bytes) +
              node_stage(problem, served > 0 ? 1 : 0, served, problem.bytes * served);
  cost.streams = problem.layout.size();
  return cost;
}

}  // namespace tutti
