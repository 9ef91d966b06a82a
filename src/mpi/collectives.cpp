// The collectives' C signatures. Each is written once, for all of its forms.
#include "mpi/intercept.hpp"

namespace tutti::mpi {
namespace {

using enum Collective;
using In = const void*;
using Out = void*;

/// The signatures with int counts, or with large ones.
template <bool large>
struct Signatures {
  using Count = std::conditional_t<large, MPI_Count, int>;
  using Displacement = std::conditional_t<large, MPI_Aint, int>;
  using Counts = const Count*;
  using Displacements = const Displacement*;
  template <class Types>
  using Side = Uneven<Count, Displacement, Types>;
  using Vector = Side<MPI_Datatype>;

  static Arguments<bcast> broadcast(Out data, Count count, MPI_Datatype type, int root, MPI_Comm comm) {
    return {{}, {data, count, type}, comm, root};
  }

  /// Root is an int, or nothing.
  template <Collective kind, class... Root>
  struct Of {
    static Arguments<kind> even(In in, Count sent, MPI_Datatype in_type, Out out, Count received, MPI_Datatype out_type,
                                Root... root, MPI_Comm comm) {
      return {{in, sent, in_type}, {out, received, out_type}, comm, root...};
    }
    static Arguments<kind, Typed, Vector> collect(In in, Count sent, MPI_Datatype in_type, Out out, Counts received,
                                                  Displacements at, MPI_Datatype out_type, Root... root,
                                                  MPI_Comm comm) {
      return {{in, sent, in_type}, {out, received, at, out_type}, comm, root...};
    }
    static Arguments<kind> reduction(In in, Out out, Count count, MPI_Datatype type, MPI_Op op, Root... root,
                                     MPI_Comm comm) {
      return {{in, count, type}, {out, count, type}, comm, (0 + ... + root), op};
    }
  };

  static Arguments<scatterv, Vector> deal(In in, Counts sent, Displacements at, MPI_Datatype in_type, Out out,
                                          Count received, MPI_Datatype out_type, int root, MPI_Comm comm) {
    return {{in, sent, at, in_type}, {out, received, out_type}, comm, root};
  }

  template <Collective kind, class Types>
  static Arguments<kind, Side<Types>, Side<Types>> exchange(In in, Counts sent, Displacements from, Types in_types,
                                                            Out out, Counts received, Displacements to, Types out_types,
                                                            MPI_Comm comm) {
    return {{in, sent, from, in_types}, {out, received, to, out_types}, comm};
  }

  static Arguments<reduce_scatter, Typed, Typed, Count> share(In in, Out out, Counts shares, MPI_Datatype type,
                                                              MPI_Op op, MPI_Comm comm) {
    return {{in, 0, type}, {out, 0, type}, comm, 0, op, shares};
  }

  template <Name plain, auto describe>
  static void add(Wrappers wrappers) {
    Wrapped<describe>::template add<static_cast<Name>(static_cast<int>(plain) + (large ? 1 : 0)), 2, !large>(wrappers);
  }

  static void wrap(Wrappers wrappers) {
    using enum Name;
    add<Bcast, &broadcast>(wrappers);
    add<Gather, &Of<gather, int>::even>(wrappers);
    add<Gatherv, &Of<gatherv, int>::collect>(wrappers);
    add<Scatter, &Of<scatter, int>::even>(wrappers);
    add<Scatterv, &deal>(wrappers);
    add<Allgather, &Of<allgather>::even>(wrappers);
    add<Allgatherv, &Of<allgatherv>::collect>(wrappers);
    add<Alltoall, &Of<alltoall>::even>(wrappers);
    add<Alltoallv, &exchange<alltoallv, MPI_Datatype>>(wrappers);
    add<Alltoallw, &exchange<alltoallw, const MPI_Datatype*>>(wrappers);
    add<Reduce, &Of<reduce, int>::reduction>(wrappers);
    add<Allreduce, &Of<allreduce>::reduction>(wrappers);
    add<Reduce_scatter_block, &Of<reduce_scatter_block>::reduction>(wrappers);
    add<Reduce_scatter, &share>(wrappers);
    add<Scan, &Of<scan>::reduction>(wrappers);
    add<Exscan, &Of<exscan>::reduction>(wrappers);
  }
};

Arguments<barrier> synchronize(MPI_Comm comm) { return {{}, {}, comm}; }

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
  Wrapped<&synchronize>::add<Barrier, 1, true>(wrappers);
  Signatures<false>::wrap(wrappers);
  Signatures<true>::wrap(wrappers);
  wrap_neighbourhood<Neighbor_allgather>(wrappers, decltype(&MPI_Neighbor_allgather){});
  wrap_neighbourhood<Neighbor_allgatherv>(wrappers, decltype(&MPI_Neighbor_allgatherv){});
  wrap_neighbourhood<Neighbor_alltoall>(wrappers, decltype(&MPI_Neighbor_alltoall){});
  wrap_neighbourhood<Neighbor_alltoallv>(wrappers, decltype(&MPI_Neighbor_alltoallv){});
  wrap_neighbourhood<Neighbor_alltoallw>(wrappers, decltype(&MPI_Neighbor_alltoallw){});
}

}  // namespace tutti::mpi
