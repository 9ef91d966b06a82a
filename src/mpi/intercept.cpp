#include "mpi/intercept.hpp"

#include "mpi/staging.hpp"

namespace tutti::mpi {
namespace {

/// The longer of a rank's input and output.
std::uint64_t bytes_of(const Call& call, Rank me, int ranks) {
  using enum Collective;
  const Collective kind = call.signature.collective;
  const auto sum = [](std::span<const std::uint64_t> lengths) {
    return std::accumulate(lengths.begin(), lengths.end(), std::uint64_t{0});
  };
  if (has_private_lengths(kind)) return std::max(sum(call.sent), sum(call.received));
  const bool rooted_here = (kind == gather || kind == scatter) && me == call.signature.root;
  return call.signature.bytes *
         (rooted_here || kind == allgather || kind == alltoall || kind == reduce_scatter_block ? ranks : 1);
}

/// Runs the call unless the host must.
Route run(const Interception& call, Comm& comm, std::uint64_t& bytes) {
  Team& team = comm.open_team();
  Translation translation;
  translation.route = job->routes[static_cast<int>(call.kind)];
  if (translation.route == Route::tutti)
    translation = call.translate(call.arguments, call.form, team.rank(), team.size(), comm.tables);
  if (translation.route != Route::tutti) {
    team.skip(call.kind, call.root);
    return translation.route;
  }
  bytes = bytes_of(translation.call, team.rank(), team.size());
  std::optional<Staging> staging;
  if (translation.staged_input || translation.staged_output)
    staging.emplace(translation, call.blocks(call.arguments, team.rank(), team.size()), team.rank()).load();
  team.run(translation.call, translation.buffers);
  if (staging) staging->unload();
  return Route::tutti;
}

}  // namespace

int intercept(const Interception& call, const std::function<int()>& host) {
  if (job == nullptr) return host();
  Report* report = job->report.get();
  const auto start = report != nullptr ? Report::Clock::now() : Report::Clock::time_point();
  Route route = Route::foreign_communicator;
  std::uint64_t bytes = 0;
  try {
    if (Comm* comm = comms->find(call.comm)) route = run(call, *comm, bytes);
  } catch (...) {
    return raise_current(call.comm, call.kind, call.form);
  }
  const int status = route == Route::tutti ? MPI_SUCCESS : host();
  if (report != nullptr) report->add(call.kind, call.form, route, bytes, Report::Clock::now() - start);
  return status;
}

}  // namespace tutti::mpi
