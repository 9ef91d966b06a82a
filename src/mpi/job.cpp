// The start and the end of a job, and its errors.
#include "mpi/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "communicator/census.hpp"
#include "mpi/device_memory.hpp"
#include "mpi/gpu.hpp"
#include "mpi/host.hpp"
#include "mpi/request.hpp"
#include "schedule/hash.hpp"

namespace tutti::mpi {
namespace {

constexpr std::uint8_t kForeignGpu = 1;

std::string describe_network(const Runtime& runtime) {
  const int nodes = runtime.world()->layout().nodes();
  const LinkRates& rates = runtime.model().network;
  if (nodes == 1 || !runtime.memory_problem().empty()) return {};
  return fmt::format(
      "Between the {} nodes: latency {:.1f} us, {:.1f} us a message, {:.3g} GB/s a node, {:.3g} GB/s a stream\n", nodes,
      rates.latency * 1e6, rates.overhead * 1e6, 1e-9 / rates.per_byte, 1e-9 / runtime.model().stream_per_byte);
}

/// Collective. Only rank 0 gets the text.
std::string describe_compression(WireTally own, MPI_Comm comm) {
  const double sums[] = {own.exact_bytes, own.sent_bytes, own.values, own.squared_values, own.squared_errors};
  double totals[std::size(sums)] = {}, worst = 0;
  PMPI_Reduce(sums, totals, std::size(sums), MPI_DOUBLE, MPI_SUM, 0, comm);
  PMPI_Reduce(&own.worst_error, &worst, 1, MPI_DOUBLE, MPI_MAX, 0, comm);
  const auto [exact, sent, values, squares, errors] = totals;
  if (exact == 0) return {};
  return fmt::format(
      "Compression sent {:.0f} bytes in place of {:.0f}, which saved {:.1f}%\n"
      "Error of a narrowing, in {:.0f} sampled values: {:.2e} of their root mean square, at worst {:.2e} of a block's "
      "largest\n",
      sent, exact, 100 * (1 - sent / exact), values, squares > 0 ? std::sqrt(errors / squares) : 0, worst);
}

int finish(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  drop_requests();
  const std::unique_ptr<Job> ending(std::exchange(job, nullptr));
  comms->clear();
  const MPI_Comm comm = ending->fabric->comm();
  // A rank that is stuck in a call that this one never made learns so from it here.
  MPI_Request everyone = MPI_REQUEST_NULL;
  call_host(Name::Ibarrier, comm, &everyone);
  ending->runtime->linger([&] {
    int done = 0;
    return PMPI_Test(&everyone, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done != 0;
  });
  if (ending->report) {
    const std::vector<std::uint64_t> own = ending->report->counters();
    std::vector<std::uint64_t> totals(own.size());
    PMPI_Reduce(own.data(), totals.data(), static_cast<int>(own.size()), MPI_UINT64_T, MPI_SUM, 0, comm);
    const std::string compression = describe_compression(ending->runtime->engine().wire_tally(), comm);
    const std::string gpu = ending->gpu ? ending->gpu->describe() : "";
    if (ending->fabric->rank() == 0)
      std::fputs((Report::text(totals, ending->fabric->size()) + describe_network(*ending->runtime) + compression + gpu)
                     .c_str(),
                 stderr);
  }
  PMPI_Group_free(&ending->world_group);
  PMPI_Comm_free(&ending->self);
  return MPI_SUCCESS;
}

void start(bool foreign_gpu) {
  auto fresh = std::make_unique<Job>();
  const auto test_some = reinterpret_cast<MpiFabric::TestSome>(host_functions[static_cast<int>(Name::Testsome)]);
  fresh->fabric = std::make_unique<MpiFabric>(MPI_COMM_WORLD, test_some);
  Fabric& fabric = *fresh->fabric;
  fresh->runtime = std::make_unique<Runtime>(
      fabric, agreed_settings(fabric),
      Runtime::Conditions{fabric.is_thread_safe(), foreign_gpu ? kForeignGpu : std::uint8_t{0}});
  const Runtime& runtime = *fresh->runtime;
  fresh->threaded = fabric.is_thread_safe();
  for (int kind = 0; kind < kCollectives; ++kind)
    if (runtime.settings().disabled[kind]) fresh->routes[kind] = Route::disabled;
  if ((runtime.flags() & kForeignGpu) != 0) fresh->routes.fill(Route::gpu_runtime);
  if (!runtime.memory_problem().empty()) {
    fresh->routes.fill(Route::no_shared_memory);
    if (fabric.rank() == 0) say(runtime.memory_problem() + ", so the program runs without Tutti");
  }
  if (fabric.rank() == 0 && runtime.lacks_spare_cores())
    say("a node has no core that is free of ranks, so there the helper threads share their ranks' cores");
  if (fabric.rank() == 0 && runtime.settings().offloads() && !runtime.offloads_network())
    say("the host MPI does not grant MPI_THREAD_MULTIPLE, so non-blocking calls across nodes go to it");
  if (runtime.settings().report) fresh->report = std::make_unique<Report>();
  if (runtime.settings().gpu) fresh->gpu = std::make_shared<Gpu>(*fresh->runtime, test_some);
  for (int kind = 0; kind < kCollectives && !fresh->report && !fresh->gpu; ++kind)
    if (fresh->routes[kind] == Route::tutti) fresh->direct |= 1U << kind;
  PMPI_Comm_group(MPI_COMM_WORLD, &fresh->world_group);
  PMPI_Comm_dup(MPI_COMM_SELF, &fresh->self);
  PMPI_Comm_set_errhandler(fresh->self, MPI_ERRORS_RETURN);
  find_host_ranges();
  job = fresh.release();

  const auto add = [](MPI_Comm handle, std::uint64_t number, std::shared_ptr<Group> group) {
    Comm* comm = comms->insert(handle, std::make_shared<Comm>());
    comm->handle = handle;
    comm->id = mix(0, number);
    comm->group = std::move(group);
    return comm;
  };
  add(MPI_COMM_WORLD, 1, job->runtime->world())->open_team();
  add(MPI_COMM_SELF, 2, job->runtime->group({fabric.rank()}));
  // MPI_Finalize deletes the attributes of MPI_COMM_SELF last to first, so the program's callbacks still have Tutti.
  int key = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval([](MPI_Comm, int, void*, void*, void*, int* copied) { return *copied = 0; }, finish, &key,
                          nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  PMPI_Comm_free_keyval(&key);
}

bool wants_offload() {
  try {
    return Settings::from_environment().offloads();
  } catch (const Error&) {
    return false;  // Reported once the ranks can agree on who says it.
  }
}

int start_host(int* argc, char*** argv) {
  int provided = 0;
  return wants_offload() ? call_host(Name::Init_thread, argc, argv, int{MPI_THREAD_MULTIPLE}, &provided)
                         : call_host(Name::Init, argc, argv);
}

int start_host(int* argc, char*** argv, int required, int* provided) {
  return call_host(Name::Init_thread, argc, argv, wants_offload() ? int{MPI_THREAD_MULTIPLE} : required, provided);
}

template <class... Arguments>
int init(Arguments... arguments) {
  // Before, because some MPI libraries load every GPU runtime that they find.
  const bool foreign_gpu = has_foreign_gpu_runtime();
  static int depth = 0;  // One of the host's two functions may call the other.
  ++depth;
  const int status = start_host(arguments...);
  if (--depth > 0 || status != MPI_SUCCESS || job != nullptr) return status;
  try {
    start(foreign_gpu);
  } catch (const std::exception& error) {
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const auto* known = dynamic_cast<const Error*>(&error);
    const bool on_every_rank = known != nullptr && known->kind() != Error::Kind::system;
    if (rank == 0 || !on_every_rank) say(error.what());
    if (on_every_rank) PMPI_Barrier(MPI_COMM_WORLD);
    PMPI_Abort(MPI_COMM_WORLD, 2);
  }
  return status;
}

/// A rank that waits in a collective may have to serve its peers' one-sided accesses, so it must not sleep.
template <Name name, class... Arguments>
int create_window(Arguments... arguments) {
  if (job != nullptr) job->runtime->engine().manners().may_sleep->store(false, std::memory_order_relaxed);
  return call_host(name, arguments...);
}

bool aborts_on_errors(MPI_Comm comm) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_get_errhandler(comm, &handler);
  const bool fatal = handler == MPI_ERRORS_ARE_FATAL;
  PMPI_Errhandler_free(&handler);
  return fatal;
}

std::string name_of(MPI_Comm comm) {
  char name[MPI_MAX_OBJECT_NAME * 2] = {};
  int length = 0, size = 0;
  PMPI_Comm_get_name(comm, name, &length);
  PMPI_Comm_size(comm, &size);
  return length > 0 ? name : fmt::format("a communicator of {} ranks", size);
}

}  // namespace

int raise(MPI_Comm comm, int error_class, const std::string& text) {
  int code = error_class;
  if (aborts_on_errors(comm)) {
    say(text);
  } else if (error_class == MPI_ERR_OTHER) {
    // The class says nothing, so the text goes with a code of its own, and MPICH keeps texts only for the codes of an
    // added class. A failed communicator repeats its error.
    static Immortal<std::map<std::string, int>> codes;
    static std::mutex lock;
    const std::lock_guard hold(lock);
    static const int own_class = [] {
      int added = MPI_ERR_OTHER;
      PMPI_Add_error_class(&added);
      return added;
    }();
    const auto [entry, fresh] = codes->try_emplace(text, error_class);
    if (fresh && PMPI_Add_error_code(own_class, &entry->second) == MPI_SUCCESS)
      PMPI_Add_error_string(entry->second, ("tutti: " + text).substr(0, MPI_MAX_ERROR_STRING - 1).c_str());
    if (fresh) say(text);
    code = entry->second;
  }
  PMPI_Comm_call_errhandler(comm, code);
  return code;
}

int lack_host_function() {
  return raise(MPI_COMM_WORLD, MPI_ERR_OTHER, "the call needs a function that the host MPI lacks");
}

int raise_current(MPI_Comm comm, Collective kind, Form form) {
  Problem problem = {MPI_ERR_OTHER, {}};
  try {
    throw;
  } catch (const Problem& found) {
    problem = {found.error_class,
               fmt::format("{} on {}: {}", tutti::name_of(kind, form, true), name_of(comm), found.text)};
  } catch (const Failure& failure) {
    problem.text = failure.dispute.to_error(name_of(comm), true).what();
  } catch (const std::bad_alloc&) {
    problem = {MPI_ERR_NO_MEM, "out of memory"};
  } catch (const std::exception& error) {
    problem.text = error.what();
  }
  return raise(comm, problem.error_class, problem.text);
}

extern "C" [[gnu::visibility("default")]] void tutti_bind(void* const* host, void** table) {
  std::copy_n(host, kNames, host_functions.begin());
  Wrappers wrappers(table);
  wrappers.add(Name::Init, init<int*, char***>);
  wrappers.add(Name::Init_thread, init<int*, char***, int, int*>);
  wrappers.add(Name::Win_create, create_window<Name::Win_create, void*, MPI_Aint, int, MPI_Info, MPI_Comm, MPI_Win*>);
  wrappers.add(Name::Win_create_c,
               create_window<Name::Win_create_c, void*, MPI_Aint, MPI_Aint, MPI_Info, MPI_Comm, MPI_Win*>);
  wrappers.add(Name::Win_allocate,
               create_window<Name::Win_allocate, MPI_Aint, int, MPI_Info, MPI_Comm, void*, MPI_Win*>);
  wrappers.add(Name::Win_allocate_c,
               create_window<Name::Win_allocate_c, MPI_Aint, MPI_Aint, MPI_Info, MPI_Comm, void*, MPI_Win*>);
  wrappers.add(Name::Win_create_dynamic, create_window<Name::Win_create_dynamic, MPI_Info, MPI_Comm, MPI_Win*>);
  wrap_constructors(wrappers);
  wrap_requests(wrappers);
  wrap_collectives(wrappers);
}

}  // namespace tutti::mpi
