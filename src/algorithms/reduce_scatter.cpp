// Reduce-scatter: each rank's share is a piece that its node owns. With a leader for each rank it ends where it
// belongs; with fewer, short shares cross the network together and take one more hop.
// Cost: log N hops, and M (N - 1) / N bytes on each node's link, for M bytes of input.
#include "algorithms/catalogue.hpp"
#include "algorithms/forest.hpp"

namespace tutti {
namespace {

/// Joins short shares that lie side by side and take the same way, so that one fold serves them all.
bool absorb(Piece& piece, const Piece& next, std::uint64_t most_bytes) {
  const bool joins = piece.lane == next.lane && piece.owner == next.owner &&
                     piece.region.offset + piece.region.bytes == next.region.offset &&
                     piece.region.bytes + next.region.bytes <= most_bytes;
  if (joins) piece.region.bytes += next.region.bytes;
  return joins;
}

}  // namespace

void DpmlReduceScatter::write(ScheduleBuilder& schedule, const Job& job) {
  std::vector<std::uint64_t> offsets(job.ranks() + 1);
  for (Rank rank = 0; rank < job.ranks(); ++rank) offsets[rank + 1] = offsets[rank] + job.call.output_bytes(rank);

  Forest forest(schedule, job);
  std::vector<Piece>& pieces = forest.pieces;
  std::vector<std::pair<Rank, std::size_t>> neighbours;  // The ranks of this node, each with the piece of its share.
  for (int position = 0; position < job.ranks(); ++position) {
    const Rank rank = job.layout.rank_at(position);
    if (job.call.output_bytes(rank) == 0) continue;
    forest.add_piece_of(rank, job.input(0, offsets.back()).part(offsets[rank], job.call.output_bytes(rank)));
    // Where the blocks of a compressed share start must not depend on the leaders.
    if (pieces.size() > 1 && job.wire() == Encoding::exact &&
        absorb(pieces.end()[-2], pieces.back(), schedule.segment_bytes()))
      pieces.pop_back();
    if (job.layout.node_of(rank) == job.node()) neighbours.emplace_back(rank, pieces.size() - 1);
  }
  forest.read();
  forest.reduce_in_node();
  forest.reduce_across();
  for (const auto& [rank, index] : neighbours) {
    Piece share = pieces[index];
    const std::uint64_t skipped = offsets[rank] - share.region.offset, bytes = job.call.output_bytes(rank);
    share.region = share.region.part(skipped, bytes);
    if (share.value) share.value->region = share.value->region.part(skipped, bytes);
    forest.pass(share, forest.owner(share), rank);
    if (share.value) schedule.store(*share.value, Job::output(0, bytes));
  }
}

std::optional<Cost> DpmlReduceScatter::estimate(const Problem& problem) {
  const double bytes = problem.bytes * problem.layout.size();
  const int served = (problem.width() - 1) / problem.options.leaders;
  Cost cost = cost_of_reduce_in_node(problem, bytes) +
              cost_across_all_owners(problem, Flow::reduce, problem.nodes(), bytes, problem.options.leaders) +
              node_stage(problem, served > 0 ? 1 : 0, served, problem.bytes * served);
  cost.streams = problem.layout.size();
  return pipelined(problem, bytes, cost);
}

}  // namespace tutti
