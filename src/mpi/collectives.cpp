// The collectives' C signatures. Each is written once for its int and its large-count form.
#include "mpi/intercept.hpp"

namespace tutti::mpi {
namespace {

using enum Collective;
using In = const void*;
using Out = void*;

/// The types of counts and displacements. The int forms are the ones whose latency matters.
template <bool large>
struct Sizes {
  using Count = std::conditional_t<large, MPI_Count, int>;
  using Displacement = std::conditional_t<large, MPI_Aint, int>;
  using Counts = const Count*;
  using Displacements = const Displacement*;
  template <class Types>
  using Side = Uneven<Count, Displacement, Types>;
  using Vector = Side<MPI_Datatype>;

  template <Name name>
  static int broadcast(Out data, Count count, MPI_Datatype type, int root, MPI_Comm comm) {
    return intercept<name, !large>(Arguments<bcast>{{}, {data, count, type}, comm, root}, data, count, type, root,
                                   comm);
  }

  /// Root is an int for gather and scatter, and nothing for allgather and alltoall.
  template <Name name, Collective kind, class... Root>
  struct Moves {
    static int even(In in, Count sent, MPI_Datatype in_type, Out out, Count received, MPI_Datatype out_type,
                    Root... root, MPI_Comm comm) {
      return intercept<name, !large>(Arguments<kind>{{in, sent, in_type}, {out, received, out_type}, comm, root...}, in,
                                     sent, in_type, out, received, out_type, root..., comm);
    }
    static int collect(In in, Count sent, MPI_Datatype in_type, Out out, Counts received, Displacements at,
                       MPI_Datatype out_type, Root... root, MPI_Comm comm) {
      return intercept<name, !large>(
          Arguments<kind, Typed, Vector>{{in, sent, in_type}, {out, received, at, out_type}, comm, root...}, in, sent,
          in_type, out, received, at, out_type, root..., comm);
    }
    static int reduction(In in, Out out, Count count, MPI_Datatype type, MPI_Op op, Root... root, MPI_Comm comm) {
      return intercept<name, !large>(Arguments<kind>{{in, count, type}, {out, count, type}, comm, (0 + ... + root), op},
                                     in, out, count, type, op, root..., comm);
    }
  };

  template <Name name>
  static int deal(In in, Counts sent, Displacements at, MPI_Datatype in_type, Out out, Count received,
                  MPI_Datatype out_type, int root, MPI_Comm comm) {
    return intercept<name, !large>(
        Arguments<scatterv, Vector>{{in, sent, at, in_type}, {out, received, out_type}, comm, root}, in, sent, at,
        in_type, out, received, out_type, root, comm);
  }

  template <Name name, Collective kind, class Types>
  static int exchange(In in, Counts sent, Displacements from, Types in_types, Out out, Counts received,
                      Displacements to, Types out_types, MPI_Comm comm) {
    return intercept<name, !large>(
        Arguments<kind, Side<Types>, Side<Types>>{{in, sent, from, in_types}, {out, received, to, out_types}, comm}, in,
        sent, from, in_types, out, received, to, out_types, comm);
  }

  template <Name name>
  static int share(In in, Out out, Counts shares, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    return intercept<name, !large>(
        Arguments<reduce_scatter, Typed, Typed, Count>{{in, 0, type}, {out, 0, type}, comm, 0, op, shares}, in, out,
        shares, type, op, comm);
  }

  /// The large-count name follows the plain one.
  static constexpr Name named(Name plain) { return static_cast<Name>(static_cast<int>(plain) + (large ? 1 : 0)); }

  static void wrap(Wrappers wrappers) {
    using enum Name;
    wrappers.add(named(Bcast), broadcast<named(Bcast)>);
    wrappers.add(named(Gather), Moves<named(Gather), gather, int>::even);
    wrappers.add(named(Gatherv), Moves<named(Gatherv), gatherv, int>::collect);
    wrappers.add(named(Scatter), Moves<named(Scatter), scatter, int>::even);
    wrappers.add(named(Scatterv), deal<named(Scatterv)>);
    wrappers.add(named(Allgather), Moves<named(Allgather), allgather>::even);
    wrappers.add(named(Allgatherv), Moves<named(Allgatherv), allgatherv>::collect);
    wrappers.add(named(Alltoall), Moves<named(Alltoall), alltoall>::even);
    wrappers.add(named(Alltoallv), exchange<named(Alltoallv), alltoallv, MPI_Datatype>);
    wrappers.add(named(Alltoallw), exchange<named(Alltoallw), alltoallw, const MPI_Datatype*>);
    wrappers.add(named(Reduce), Moves<named(Reduce), reduce, int>::reduction);
    wrappers.add(named(Allreduce), Moves<named(Allreduce), allreduce>::reduction);
    wrappers.add(named(Reduce_scatter_block), Moves<named(Reduce_scatter_block), reduce_scatter_block>::reduction);
    wrappers.add(named(Reduce_scatter), share<named(Reduce_scatter)>);
    wrappers.add(named(Scan), Moves<named(Scan), scan>::reduction);
    wrappers.add(named(Exscan), Moves<named(Exscan), exscan>::reduction);
  }
};

int synchronize(MPI_Comm comm) { return intercept<Name::Barrier, true>(Arguments<barrier>{{}, {}, comm}, comm); }

/// Always the host's. Wrapped only so that the report can say so.
template <Name name, class... Parameters>
int neighbourhood(Parameters... parameters) {
  if (job == nullptr || !job->report) return call_host(name, parameters...);
  const auto start = Report::Clock::now();
  const int status = call_host(name, parameters...);
  job->report->add_neighbourhood(Report::Clock::now() - start);
  return status;
}

template <Name name, class... Parameters>
void wrap_neighbourhood(Wrappers wrappers, int (* /*like*/)(Parameters...)) {
  wrappers.add(name, neighbourhood<name, Parameters...>);
}

}  // namespace

void wrap_collectives(Wrappers wrappers) {
  using enum Name;
  wrappers.add(Barrier, synchronize);
  Sizes<false>::wrap(wrappers);
  Sizes<true>::wrap(wrappers);
  wrap_neighbourhood<Neighbor_allgather>(wrappers, decltype(&MPI_Neighbor_allgather){});
  wrap_neighbourhood<Neighbor_allgatherv>(wrappers, decltype(&MPI_Neighbor_allgatherv){});
  wrap_neighbourhood<Neighbor_alltoall>(wrappers, decltype(&MPI_Neighbor_alltoall){});
  wrap_neighbourhood<Neighbor_alltoallv>(wrappers, decltype(&MPI_Neighbor_alltoallv){});
  wrap_neighbourhood<Neighbor_alltoallw>(wrappers, decltype(&MPI_Neighbor_alltoallw){});
}

}  // namespace tutti::mpi
