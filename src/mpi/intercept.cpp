#include "mpi/intercept.hpp"

#include <algorithm>

#include "mpi/gpu.hpp"
#include "mpi/host_leaders.hpp"
#include "mpi/request.hpp"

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

/// Gives the call its wire format, if it has one, and says what each block of this rank's data is made of.
void compress(const Interception& call, const Comm& comm, Translation& translation, Tables& tables) {
  const Team& team = *comm.team;
  comm.compression.apply(translation.call, team.size(), team.spans_nodes());
  if (translation.call.signature.wire == Encoding::exact || reduces(call.kind)) return;
  const auto sides = call.blocks(call.arguments, team.rank(), team.size());
  tables.types.clear();
  for (const Typed& block : sides[sides[0].empty() ? 1 : 0]) {
    const Reduction* sum = block.count > 0 ? find_datatype(block.type)->reductions[static_cast<int>(Op::sum)] : nullptr;
    tables.types.push_back(sum != nullptr ? sum->type : Type::uint8);
  }
  translation.buffers.types = tables.types.data();
}

/// If a rank went on after `work` had failed, its peers would take its next call for this one.
template <class Work>
void or_abort(Team& team, const Work& work) {
  try {
    work();
  } catch (...) {
    team.abort();
    throw;
  }
}

void run(const Interception& call, Comm& comm, Translation& translation) {
  Team& team = *comm.team;
  std::optional<Staging> staging;
  or_abort(team, [&] {
    if (job->gpu && job->gpu->run(call, comm, translation)) return;
    if (translation.obstacles.any())
      staging.emplace(translation, call.blocks(call.arguments, team.rank(), team.size()), team.rank()).load();
    if (HostLeaders* leaders = HostLeaders::serving(comm, translation.call.signature))
      leaders->allreduce(translation.call, translation.buffers);
    else
      team.run(translation.call, translation.buffers);
  });
  if (staging) staging->unload();
}

/// The program may free its datatypes before the call is over.
void keep_types(const Interception& call, Team& team, const Buffers& buffers, Request& request) {
  const auto is_strided = [&](const Blocks& blocks) {
    const auto has_layout = [](const View& view) { return view.layout != nullptr; };
    return blocks.table != nullptr ? std::any_of(blocks.table, blocks.table + team.size(), has_layout)
                                   : has_layout(blocks.first);
  };
  if (!is_strided(buffers.input) && !is_strided(buffers.output)) return;
  for (const std::vector<Typed>& side : call.blocks(call.arguments, team.rank(), team.size()))
    for (const Typed& block : side) {
      const Datatype* type = block.count > 0 ? find_datatype(block.type) : nullptr;
      if (type != nullptr && (request.types.empty() || request.types.back().get() != type))
        request.types.push_back(type->shared_from_this());
    }
}

void launch(const Interception& call, Team& team, Translation& translation, Request::Taken request,
            std::uint64_t bytes) {
  if (call.request == nullptr) refuse(MPI_ERR_REQUEST, "the pointer for the request is null");
  request->bytes = bytes;
  or_abort(team, [&] {
    keep_types(call, team, translation.buffers, *request);
    if (translation.obstacles.any())
      request->staging.emplace(translation, call.blocks(call.arguments, team.rank(), team.size()), team.rank())
          .keep_types();
    *call.request = Request::launch(std::move(request), translation.call, translation.buffers);
  });
}

/// Runs or starts the call unless the host must.
Route take(const Interception& call, Comm& comm, std::uint64_t& bytes) {
  Team& team = comm.open_team();
  Route route = job->routes[static_cast<int>(call.kind)];
  if (route == Route::tutti && call.form != Form::blocking && !team.has_background()) route = Route::thread_level;
  if (route == Route::tutti) {
    Request::Taken request = call.form == Form::blocking ? nullptr : Request::take(comm);
    Translation translation;
    Tables& tables = request ? request->tables : comm.tables;
    call.translate(call.arguments, call.form, team.rank(), team.size(), tables, translation);
    route = translation.obstacles.route;
    if (route == Route::tutti) {
      compress(call, comm, translation, tables);
      if (job->report) bytes = bytes_of(translation.call, team.rank(), team.size());
      request ? launch(call, team, translation, std::move(request), bytes) : run(call, comm, translation);
      return route;
    }
  }
  if (job->gpu) job->gpu->vet(call, team, route);
  team.skip(call.kind, call.root);
  return route;
}

}  // namespace

int intercept(const Interception& call, const std::function<int()>& host) {
  if (job == nullptr) return host();
  Report* report = job->report.get();
  const auto start = report != nullptr ? Report::Clock::now() : Report::Clock::time_point();
  Route route = Route::foreign_communicator;
  std::uint64_t bytes = 0;
  try {
    if (Comm* comm = comms->find(call.comm)) route = take(call, *comm, bytes);
  } catch (...) {
    return raise_current(call.comm, call.kind, call.form);
  }
  const int status = route == Route::tutti ? MPI_SUCCESS : host();
  // Tutti's persistent calls count when they are started.
  if (report != nullptr && (call.form != Form::persistent || route != Route::tutti))
    report->add(call.kind, call.form, route, bytes, Report::Clock::now() - start);
  return status;
}

}  // namespace tutti::mpi
