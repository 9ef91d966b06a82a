// The only part of the tools that sees mpi.h.
#include <dlfcn.h>
#include <mpi.h>

#include <cstdlib>
#include <optional>
#include <type_traits>

#include "cli/job/session.hpp"
#include "tutti/mpi_fabric.hpp"

namespace tutti::cli {
namespace {

MPI_Datatype datatype_of(Type type) {
  // In the order of Type, which has two formats that MPI lacks before float32.
  const MPI_Datatype integers[] = {MPI_INT8_T,  MPI_UINT8_T,  MPI_INT16_T, MPI_UINT16_T,
                                   MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T};
  return type == Type::float32 ? MPI_FLOAT : type == Type::float64 ? MPI_DOUBLE : integers[static_cast<int>(type)];
}

class MpiCaller final : public Caller {
 public:
  MpiCaller(const Invocation& call, int ranks)
      : call_(call), counts_(ranks, call.block_elements), offsets_(ranks), types_(ranks, datatype_of(call.type)) {
    int unit = 1;
    if (call.collective == Collective::alltoallw) MPI_Type_size(types_[0], &unit);
    for (int rank = 0; rank < ranks; ++rank) offsets_[rank] = static_cast<int>(1LL * rank * call.block_elements * unit);
  }

  void start(Rank root) override {
    const void* in = call_.input;
    void* out = call_.output;
    const int count = call_.block_elements, *counts = counts_.data(), *at = offsets_.data();
    const MPI_Datatype *types = types_.data(), type = types[0];
    const MPI_Comm all = MPI_COMM_WORLD;
    using enum Collective;
    switch (call_.collective) {
      case barrier: return call_as(MPI_Barrier, all);
      case bcast: return call_as(MPI_Bcast, out, count, type, root, all);
      case gather:
      case scatter: return call_as(MPI_Gather, in, count, type, out, count, type, root, all);
      case gatherv: return call_as(MPI_Gatherv, in, count, type, out, counts, at, type, root, all);
      case scatterv: return call_as(MPI_Scatterv, in, counts, at, type, out, count, type, root, all);
      case allgather:
      case alltoall: return call_as(MPI_Allgather, in, count, type, out, count, type, all);
      case allgatherv: return call_as(MPI_Allgatherv, in, count, type, out, counts, at, type, all);
      case alltoallv: return call_as(MPI_Alltoallv, in, counts, at, type, out, counts, at, type, all);
      case alltoallw: return call_as(MPI_Alltoallw, in, counts, at, types, out, counts, at, types, all);
      case reduce: return call_as(MPI_Reduce, in, out, count, type, MPI_SUM, root, all);
      case reduce_scatter: return call_as(MPI_Reduce_scatter, in, out, counts, type, MPI_SUM, all);
      case allreduce:
      case reduce_scatter_block:
      case scan:
      case exscan: return call_as(MPI_Allreduce, in, out, count, type, MPI_SUM, all);
    }
  }

  void wait() override {
    if (call_.wait != nullptr) reinterpret_cast<decltype(&MPI_Wait)>(call_.wait)(&request_, MPI_STATUS_IGNORE);
  }

 private:
  /// The first argument only lends its signature. An error ends the job, by MPI's default handler.
  template <class... Parameters>
  void call_as(int (* /*like*/)(Parameters...), std::type_identity_t<Parameters>... arguments) {
    if (call_.wait == nullptr)
      reinterpret_cast<int (*)(Parameters...)>(call_.function)(arguments...);
    else
      reinterpret_cast<int (*)(Parameters..., MPI_Request*)>(call_.function)(arguments..., &request_);
  }

  Invocation call_;
  std::vector<int> counts_, offsets_;
  std::vector<MPI_Datatype> types_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

class MpiSession final : public Session {
 public:
  // Tutti defines the PMPI_ names too, so the library's own are looked up in the library.
  explicit MpiSession(void* library)
      : barrier_(reinterpret_cast<decltype(barrier_)>(dlsym(library, "PMPI_Barrier"))),
        allreduce_(reinterpret_cast<decltype(allreduce_)>(dlsym(library, "PMPI_Allreduce"))) {
    MPI_Init(nullptr, nullptr);
    fabric_.emplace(MPI_COMM_WORLD);
  }
  ~MpiSession() override {
    fabric_.reset();
    MPI_Finalize();
  }

  Fabric& fabric() override { return *fabric_; }
  std::unique_ptr<Caller> prepare(const Invocation& invocation) override {
    return std::make_unique<MpiCaller>(invocation, fabric_->size());
  }
  void barrier() override { barrier_(MPI_COMM_WORLD); }
  void keep_largest(std::span<double> values) override {
    allreduce_(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  void abort() override {
    MPI_Abort(MPI_COMM_WORLD, 1);
    std::_Exit(1);
  }

 private:
  decltype(&MPI_Barrier) barrier_;
  decltype(&MPI_Allreduce) allreduce_;
  std::optional<MpiFabric> fabric_;
};

}  // namespace

extern "C" TUTTI_API Session* tutti_open_session(void* library) { return new MpiSession(library); }

}  // namespace tutti::cli
