// Follows the making and freeing of communicators. Each gets an id that all its ranks work out alike with no messages:
// from its parent's id, the number of creations on the parent so far, and its own first member.
#include <algorithm>
#include <numeric>

#include "mpi/host.hpp"
#include "mpi/request.hpp"
#include "schedule/hash.hpp"

namespace tutti::mpi {
namespace {

/// Open MPI translates ranks in time that grows with the product of the two groups' sizes.
constexpr std::int64_t kLargestTranslation = 1 << 20;

std::vector<Process> processes_of(MPI_Comm comm) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  const Process self = job->fabric->rank();
  std::vector<Process> processes(size, self);
  if (size == 1) return processes;
  if (std::int64_t{size} * job->fabric->size() > kLargestTranslation) {
    call_host(Name::Allgather, static_cast<const void*>(&self), 1, MPI_INT, static_cast<void*>(processes.data()), 1,
              MPI_INT, comm);
    return processes;
  }
  const std::vector<Process>& ranks = job->runtime->world()->members().processes;  // They count up from 0.
  MPI_Group group = MPI_GROUP_NULL;
  PMPI_Comm_group(comm, &group);
  PMPI_Group_translate_ranks(group, size, ranks.data(), job->world_group, processes.data());
  PMPI_Group_free(&group);
  return processes;
}

/// The argument of type MPI_Comm*, which is the last but for the request of a non-blocking constructor.
template <bool nonblocking, class... Arguments>
MPI_Comm made_by(Arguments... arguments) {
  return *std::get<sizeof...(arguments) - (nonblocking ? 2 : 1)>(std::tuple(arguments...));
}

template <Name name, class... Arguments>
int construct(MPI_Comm from, Arguments... arguments) {
  constexpr bool nonblocking = name == Name::Comm_idup || name == Name::Comm_idup_with_info;
  constexpr bool duplicates = nonblocking || name == Name::Comm_dup || name == Name::Comm_dup_with_info;
  Comm* parent = job != nullptr ? comms->find(from) : nullptr;
  const std::uint64_t creation = parent != nullptr && name != Name::Comm_create_group ? ++parent->creations : 0;
  const int status = call_host(name, from, arguments...);
  if (parent == nullptr || status != MPI_SUCCESS) return status;
  const MPI_Comm made = made_by<nonblocking>(arguments...);
  if (made == MPI_COMM_NULL) return status;

  auto comm = std::make_shared<Comm>();
  comm->handle = made;
  comm->id = mix(parent->id, creation);
  if constexpr (duplicates) {
    comm->group = parent->group;
  } else {
    comm->group = job->runtime->group(processes_of(made));
    comm->id = mix(comm->id, comm->group->members().processes.front());
  }
  if constexpr (name == Name::Comm_create_group) {
    const std::uint64_t tag = std::get<1>(std::tuple(arguments...));
    const std::uint64_t key = std::ranges::fold_left(comm->group->members().processes, mix(comm->id, tag), mix);
    static std::mutex lock;  // Threads may make such calls on one parent at once.
    const std::lock_guard hold(lock);
    comm->id = mix(key, ++parent->group_creations[key]);
  }
  // Even a rank that makes no call must have a team, to answer the peers that wait for it in one.
  comm->open_team();
  Comm& known = *comms->insert(made, std::move(comm));
  if constexpr (name == Name::Comm_dup_with_info || name == Name::Comm_idup_with_info)
    return known.take_hints(std::get<0>(std::tuple(arguments...)));
  if constexpr (name == Name::Comm_split_type) return known.take_hints(std::get<2>(std::tuple(arguments...)));
  return status;
}

int set_info(MPI_Comm handle, MPI_Info info) {
  const int status = call_host(Name::Comm_set_info, handle, info);
  Comm* comm = job != nullptr && status == MPI_SUCCESS ? comms->find(handle) : nullptr;
  return comm != nullptr ? comm->take_hints(info) : status;
}

/// The communicator stays known while the host frees it, because attribute callbacks may still use it.
template <Name name>
int destroy(MPI_Comm* handle) {
  const MPI_Comm freed = handle != nullptr ? *handle : MPI_COMM_NULL;
  Comm* comm = job != nullptr ? comms->find(freed) : nullptr;
  const std::shared_ptr<const Comm> kept = comm != nullptr ? comm->shared_from_this() : nullptr;
  if (kept) Request::drop_spare(*comm);
  // Intel MPI crashes on a message that is still pending on a communicator that nothing else holds.
  if (name == Name::Comm_free && kept.use_count() > 2 && comm->anchor == MPI_REQUEST_NULL)
    PMPI_Recv_init(nullptr, 0, MPI_BYTE, 0, 0, freed, &comm->anchor);
  const int status = call_host(name, handle);
  if (!kept || status != MPI_SUCCESS) return status;
  comm->handle = MPI_COMM_NULL;
  Request::drop_spare(*comm);  // A callback may have left another.
  comms->erase(freed, comm);
  return status;
}

}  // namespace

Comm::~Comm() {
  if (anchor != MPI_REQUEST_NULL) call_host(Name::Request_free, &anchor);
}

Team& Comm::open_team() {
  if (team) return *team;
  team = std::make_shared<Team>(*job->runtime, id, group);
  find_direct();
  return *team;
}

void Comm::find_direct() {
  direct = job->direct;
  if (!team->spans_nodes() && !compression.inside) return;
  if (job->runtime->settings().host_allreduce) direct &= ~(1U << static_cast<int>(Collective::allreduce));
  for (int kind = 0; kind < kCollectives; ++kind)
    if (compression.format_for(static_cast<Collective>(kind), true) != Encoding::exact) direct &= ~(1U << kind);
}

int Comm::take_hints(MPI_Info info) {
  if (info == MPI_INFO_NULL) return MPI_SUCCESS;
  Settings hinted;
  hinted.compression = compression;
  for (const std::string name : {"compress", "max-error", "compress-only"}) {
    std::string key = "tutti_" + name;
    std::replace(key.begin(), key.end(), '-', '_');
    std::array<char, MPI_MAX_INFO_VAL + 1> value{};
    int found = 0;
    PMPI_Info_get(info, key.c_str(), MPI_MAX_INFO_VAL - 1, value.data(), &found);
    try {
      if (found != 0) hinted.set(name, value.data());
    } catch (const Error& error) {
      return raise(handle, MPI_ERR_OTHER, "the info key " + key + " stands for " + error.what());
    }
  }
  compression = hinted.compression;
  open_team();
  find_direct();
  return MPI_SUCCESS;
}

void wrap_constructors(Wrappers wrappers) {
  using enum Name;
  using List = const int*;
  using Made = MPI_Comm*;
  wrappers.add(Comm_dup, construct<Comm_dup, Made>);
  wrappers.add(Comm_dup_with_info, construct<Comm_dup_with_info, MPI_Info, Made>);
  wrappers.add(Comm_idup, construct<Comm_idup, Made, MPI_Request*>);
  wrappers.add(Comm_idup_with_info, construct<Comm_idup_with_info, MPI_Info, Made, MPI_Request*>);
  wrappers.add(Comm_create, construct<Comm_create, MPI_Group, Made>);
  wrappers.add(Comm_create_group, construct<Comm_create_group, MPI_Group, int, Made>);
  wrappers.add(Comm_split, construct<Comm_split, int, int, Made>);
  wrappers.add(Comm_split_type, construct<Comm_split_type, int, int, MPI_Info, Made>);
  wrappers.add(Cart_create, construct<Cart_create, int, List, List, int, Made>);
  wrappers.add(Cart_sub, construct<Cart_sub, List, Made>);
  wrappers.add(Graph_create, construct<Graph_create, int, List, List, int, Made>);
  wrappers.add(Dist_graph_create, construct<Dist_graph_create, int, List, List, List, List, MPI_Info, int, Made>);
  wrappers.add(Dist_graph_create_adjacent,
               construct<Dist_graph_create_adjacent, int, List, List, int, List, List, MPI_Info, int, Made>);
  wrappers.add(Comm_set_info, set_info);
  wrappers.add(Comm_free, destroy<Comm_free>);
  wrappers.add(Comm_disconnect, destroy<Comm_disconnect>);
}

}  // namespace tutti::mpi
