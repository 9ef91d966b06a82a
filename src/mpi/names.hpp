// The MPI functions that Tutti stands in for, and how the shim hands them to a front end. Knows no MPI ABI.
#pragma once

// X(name, number of arguments). Every argument is an integer or a pointer, in every ABI.
#define TUTTI_WITH_LARGE(X, name, arguments) X(name, arguments) X(name##_c, arguments)

#define TUTTI_MPI_NAMES(X)                     \
  X(Init, 2)                                   \
  X(Init_thread, 4)                            \
  X(Barrier, 1)                                \
  TUTTI_WITH_LARGE(X, Bcast, 5)                \
  TUTTI_WITH_LARGE(X, Gather, 8)               \
  TUTTI_WITH_LARGE(X, Gatherv, 9)              \
  TUTTI_WITH_LARGE(X, Scatter, 8)              \
  TUTTI_WITH_LARGE(X, Scatterv, 9)             \
  TUTTI_WITH_LARGE(X, Allgather, 7)            \
  TUTTI_WITH_LARGE(X, Allgatherv, 8)           \
  TUTTI_WITH_LARGE(X, Alltoall, 7)             \
  TUTTI_WITH_LARGE(X, Alltoallv, 9)            \
  TUTTI_WITH_LARGE(X, Alltoallw, 9)            \
  TUTTI_WITH_LARGE(X, Reduce, 7)               \
  TUTTI_WITH_LARGE(X, Allreduce, 6)            \
  TUTTI_WITH_LARGE(X, Reduce_scatter_block, 6) \
  TUTTI_WITH_LARGE(X, Reduce_scatter, 6)       \
  TUTTI_WITH_LARGE(X, Scan, 6)                 \
  TUTTI_WITH_LARGE(X, Exscan, 6)               \
  X(Neighbor_allgather, 7)                     \
  X(Neighbor_allgatherv, 8)                    \
  X(Neighbor_alltoall, 7)                      \
  X(Neighbor_alltoallv, 9)                     \
  X(Neighbor_alltoallw, 9)                     \
  X(Comm_dup, 2)                               \
  X(Comm_dup_with_info, 3)                     \
  X(Comm_idup, 3)                              \
  X(Comm_idup_with_info, 4)                    \
  X(Comm_create, 3)                            \
  X(Comm_create_group, 4)                      \
  X(Comm_split, 4)                             \
  X(Comm_split_type, 5)                        \
  X(Cart_create, 6)                            \
  X(Cart_sub, 3)                               \
  X(Graph_create, 6)                           \
  X(Dist_graph_create, 9)                      \
  X(Dist_graph_create_adjacent, 10)            \
  X(Comm_free, 1)                              \
  X(Comm_disconnect, 1)                        \
  TUTTI_WITH_LARGE(X, Win_create, 6)           \
  TUTTI_WITH_LARGE(X, Win_allocate, 6)         \
  X(Win_create_dynamic, 3)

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
