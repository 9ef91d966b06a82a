// The MPI functions that Tutti stands in for, and how the shim hands them to a front end. Knows no MPI ABI.
#pragma once

// X(name, number of arguments). Every argument is an integer or a pointer, in every ABI.
#define TUTTI_WITH_LARGE(X, name, arguments) X(name, arguments) X(name##_c, arguments)

// A collective's six forms, in the order of Form and then of size, for a blocking form with `n` arguments.
#define TUTTI_FORMS(X, name, iname, n, n_plus_1, n_plus_2) \
  TUTTI_WITH_LARGE(X, name, n) TUTTI_WITH_LARGE(X, iname, n_plus_1) TUTTI_WITH_LARGE(X, name##_init, n_plus_2)

#define TUTTI_MPI_NAMES(X)                                             \
  X(Init, 2)                                                           \
  X(Init_thread, 4)                                                    \
  X(Barrier, 1)                                                        \
  X(Ibarrier, 2)                                                       \
  X(Barrier_init, 3)                                                   \
  TUTTI_FORMS(X, Bcast, Ibcast, 5, 6, 7)                               \
  TUTTI_FORMS(X, Gather, Igather, 8, 9, 10)                            \
  TUTTI_FORMS(X, Gatherv, Igatherv, 9, 10, 11)                         \
  TUTTI_FORMS(X, Scatter, Iscatter, 8, 9, 10)                          \
  TUTTI_FORMS(X, Scatterv, Iscatterv, 9, 10, 11)                       \
  TUTTI_FORMS(X, Allgather, Iallgather, 7, 8, 9)                       \
  TUTTI_FORMS(X, Allgatherv, Iallgatherv, 8, 9, 10)                    \
  TUTTI_FORMS(X, Alltoall, Ialltoall, 7, 8, 9)                         \
  TUTTI_FORMS(X, Alltoallv, Ialltoallv, 9, 10, 11)                     \
  TUTTI_FORMS(X, Alltoallw, Ialltoallw, 9, 10, 11)                     \
  TUTTI_FORMS(X, Reduce, Ireduce, 7, 8, 9)                             \
  TUTTI_FORMS(X, Allreduce, Iallreduce, 6, 7, 8)                       \
  TUTTI_FORMS(X, Reduce_scatter_block, Ireduce_scatter_block, 6, 7, 8) \
  TUTTI_FORMS(X, Reduce_scatter, Ireduce_scatter, 6, 7, 8)             \
  TUTTI_FORMS(X, Scan, Iscan, 6, 7, 8)                                 \
  TUTTI_FORMS(X, Exscan, Iexscan, 6, 7, 8)                             \
  X(Wait, 2)                                                           \
  X(Waitall, 3)                                                        \
  X(Waitany, 4)                                                        \
  X(Waitsome, 5)                                                       \
  X(Test, 3)                                                           \
  X(Testall, 4)                                                        \
  X(Testany, 5)                                                        \
  X(Testsome, 5)                                                       \
  X(Request_get_status, 3)                                             \
  X(Request_get_status_all, 4)                                         \
  X(Request_get_status_any, 5)                                         \
  X(Request_get_status_some, 5)                                        \
  X(Request_free, 1)                                                   \
  X(Start, 1)                                                          \
  X(Startall, 2)                                                       \
  X(Neighbor_allgather, 7)                                             \
  X(Neighbor_allgatherv, 8)                                            \
  X(Neighbor_alltoall, 7)                                              \
  X(Neighbor_alltoallv, 9)                                             \
  X(Neighbor_alltoallw, 9)                                             \
  X(Comm_dup, 2)                                                       \
  X(Comm_dup_with_info, 3)                                             \
  X(Comm_idup, 3)                                                      \
  X(Comm_idup_with_info, 4)                                            \
  X(Comm_create, 3)                                                    \
  X(Comm_create_group, 4)                                              \
  X(Comm_split, 4)                                                     \
  X(Comm_split_type, 5)                                                \
  X(Cart_create, 6)                                                    \
  X(Cart_sub, 3)                                                       \
  X(Graph_create, 6)                                                   \
  X(Dist_graph_create, 9)                                              \
  X(Dist_graph_create_adjacent, 10)                                    \
  X(Comm_set_info, 2)                                                  \
  X(Comm_free, 1)                                                      \
  X(Comm_disconnect, 1)                                                \
  TUTTI_WITH_LARGE(X, Win_create, 6)                                   \
  TUTTI_WITH_LARGE(X, Win_allocate, 6)                                 \
  X(Win_create_dynamic, 3)

// Before version 5, Open MPI has the persistent collectives only under MPIX_ names.
#define TUTTI_MPIX_NAMES(X)       \
  X(Barrier_init, 3)              \
  X(Bcast_init, 7)                \
  X(Gather_init, 10)              \
  X(Gatherv_init, 11)             \
  X(Scatter_init, 10)             \
  X(Scatterv_init, 11)            \
  X(Allgather_init, 9)            \
  X(Allgatherv_init, 10)          \
  X(Alltoall_init, 9)             \
  X(Alltoallv_init, 11)           \
  X(Alltoallw_init, 11)           \
  X(Reduce_init, 9)               \
  X(Allreduce_init, 8)            \
  X(Reduce_scatter_block_init, 8) \
  X(Reduce_scatter_init, 8)       \
  X(Scan_init, 8)                 \
  X(Exscan_init, 8)

namespace tutti::mpi {

enum class Name {
#define TUTTI_ENUMERATOR(name, arguments) name,
  TUTTI_MPI_NAMES(TUTTI_ENUMERATOR)
#undef TUTTI_ENUMERATOR
      count
};
constexpr int kNames = static_cast<int>(Name::count);

/// The one function that a front end exports. `host` has the MPI library's own functions by Name, null where it lacks
/// one. The front end overwrites the entries of `wrappers` that it stands in for.
using Bind = void (*)(void* const* host, void** wrappers);
constexpr const char* kBindSymbol = "tutti_bind";

}  // namespace tutti::mpi
