// The front end's state between MPI_Init and MPI_Finalize.
#pragma once

#include <mpi.h>

#include <map>
#include <memory>
#include <optional>

#include "communicator/team.hpp"
#include "mpi/arguments.hpp"
#include "mpi/handle_map.hpp"
#include "mpi/report.hpp"
#include "tutti/mpi_fabric.hpp"

namespace tutti::cuda {
class Repertoire;
}

namespace tutti::mpi {

struct Job {
  std::unique_ptr<MpiFabric> fabric;
  std::unique_ptr<Runtime> runtime;
  std::unique_ptr<Report> report;  ///< Null unless asked for.
  std::shared_ptr<class Gpu> gpu;  ///< Likewise.
  /// Where each collective goes, whatever its arguments.
  std::array<Route, kCollectives> routes{};
  std::uint32_t direct = 0;  ///< As in Comm, but for what a communicator's nodes and hints take away.
  bool threaded = false;     ///< Whether several threads may be in MPI at once.
  MPI_Group world_group = MPI_GROUP_NULL;
  MPI_Comm self = MPI_COMM_NULL;  ///< A private duplicate, for staging.
};

/// Null outside that time, when every call goes to the host.
inline Job* job = nullptr;

/// An intra-communicator that descends from MPI_COMM_WORLD or MPI_COMM_SELF.
struct Comm : std::enable_shared_from_this<Comm> {
  /// Bit c is set once the team exists, if collective c needs none of the host, the report, a GPU and compression.
  std::uint32_t direct = 0;
  std::shared_ptr<Team> team;
  Tables tables;  ///< Of the blocking call in progress.

  Compression compression = job->runtime->settings().compression;
  std::optional<std::shared_ptr<class HostLeaders>> host_leaders;  ///< Settled on first need.
  std::shared_ptr<cuda::Repertoire> repertoire;                    ///< Likewise.

  MPI_Comm handle = MPI_COMM_NULL;  ///< Null once it has been freed.
  std::uint64_t id = 0;
  std::uint64_t creations = 0;
  std::shared_ptr<Group> group;
  /// MPI_Comm_create_group involves only some ranks, so its calls are counted by tag and group.
  std::map<std::uint64_t, std::uint64_t> group_creations;

  /// See Request::give_back.
  class Request* spare = nullptr;
  /// Keeps the host's communicator, once freed, for as long as a collective of the host's would.
  MPI_Request anchor = MPI_REQUEST_NULL;

  ~Comm();
  Team& open_team();
  /// Takes the settings that an info object names. Returns MPI's error code.
  int take_hints(MPI_Info info);

 private:
  void find_direct();
};

inline Immortal<HandleMap<MPI_Comm, Comm>> comms;

/// Hands the exception that is being handled to the communicator's error handler, and returns its code.
int raise_current(MPI_Comm comm, Collective kind, Form form);

}  // namespace tutti::mpi
