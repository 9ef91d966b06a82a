#include "mpi/host_leaders.hpp"

#include "mpi/host.hpp"
#include "schedule/hash.hpp"

namespace tutti::mpi {
namespace {

constexpr std::uint64_t kMostHostBytes = 4 << 10;
/// Each takes one of the host's communicators, of which MPICH has 2,048.
constexpr int kMostLiving = 64;
std::atomic<int> living = 0;

/// Switches reduce these, and no MPI is known to get them wrong.
MPI_Datatype host_type(Type type) {
  switch (type) {
    case Type::int32: return MPI_INT32_T;
    case Type::int64: return MPI_INT64_T;
    case Type::float32: return MPI_FLOAT;
    case Type::float64: return MPI_DOUBLE;
    default: return MPI_DATATYPE_NULL;
  }
}

/// A host's floating-point minimum may drop a NaN.
MPI_Op host_op(const Signature& signature) {
  if (signature.op == Op::sum) return MPI_SUM;
  if (signature.type == Type::float32 || signature.type == Type::float64) return MPI_OP_NULL;
  return signature.op == Op::min ? MPI_MIN : signature.op == Op::max ? MPI_MAX : MPI_OP_NULL;
}

void check(int status) {
  if (status != MPI_SUCCESS) throw Problem{status, "the host MPI failed in the leaders' step"};
}

}  // namespace

HostLeaders* HostLeaders::serving(Comm& comm, const Signature& signature) {
  if (signature.collective != Collective::allreduce || !job->runtime->settings().host_allreduce ||
      !comm.team->spans_nodes() || signature.bytes == 0 || signature.bytes > kMostHostBytes ||
      host_type(signature.type) == MPI_DATATYPE_NULL || host_op(signature) == MPI_OP_NULL)
    return nullptr;
  if (!comm.host_leaders) {
    std::int32_t most = living;
    const Blocks word = {{reinterpret_cast<std::byte*>(&most)}};
    comm.team->run({{.bytes = sizeof most, .collective = Collective::allreduce, .op = Op::max, .type = Type::int32},
                    true,
                    find_reduction(Type::int32, Op::max)},
                   {word, word});
    comm.host_leaders = most < kMostLiving ? std::make_shared<HostLeaders>(comm) : nullptr;
  }
  return comm.host_leaders->get();
}

HostLeaders::HostLeaders(Comm& comm) : whole_(*comm.team) {
  const Layout& layout = comm.group->layout();
  const Level level = *job->runtime->settings().host_allreduce;
  const Range domain = layout.positions(level, layout.domain_at(level, layout.position_of(whole_.rank())));
  std::vector<Process> processes;
  for (int position = domain.first; position < domain.end; ++position)
    processes.push_back(comm.group->members().processes[layout.rank_at(position)]);
  const std::uint64_t id = mix(mix(comm.id, ~std::uint64_t{0}), processes.front());
  neighbours_ = std::make_unique<Team>(*job->runtime, id, job->runtime->group(std::move(processes)), comm.team.get());
  check(call_host(Name::Comm_split, comm.handle, neighbours_->rank() == 0 ? 0 : int{MPI_UNDEFINED}, 0, &leaders_));
  if (leaders_ != MPI_COMM_NULL) PMPI_Comm_set_errhandler(leaders_, MPI_ERRORS_RETURN);
  ++living;
}

HostLeaders::~HostLeaders() {
  --living;
  if (leaders_ != MPI_COMM_NULL) call_host(Name::Comm_free, &leaders_);
}

void HostLeaders::allreduce(const Call& call, const Buffers& buffers) {
  whole_.skip(Collective::allreduce, 0);
  const std::uint64_t bytes = call.signature.bytes;
  total_.resize(bytes);
  const Buffers inward = {buffers.source(call.in_place), {{total_.data()}}};
  Call reduce = {call.signature, false, call.reduction};
  reduce.signature.collective = Collective::reduce;
  neighbours_->run(reduce, inward);
  if (leaders_ != MPI_COMM_NULL)
    check(call_host(Name::Allreduce, static_cast<const void*>(MPI_IN_PLACE), static_cast<void*>(total_.data()),
                    static_cast<int>(bytes / call.reduction->element_bytes), host_type(call.signature.type),
                    host_op(call.signature), leaders_));
  neighbours_->run({{.bytes = bytes, .collective = Collective::bcast}}, inward);
  buffers.output.first.write(total_.data(), 0, bytes);
}

}  // namespace tutti::mpi
