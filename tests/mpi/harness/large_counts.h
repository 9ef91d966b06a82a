/* Before MPI 4 these are weak symbols, as in mpi4py, and Tutti alone defines them. */
#pragma once

#include <mpi.h>

#if MPI_VERSION < 4
typedef const void* In;
typedef const MPI_Count* Counts;
typedef const MPI_Aint* Places;
typedef int Moves(In, MPI_Count, MPI_Datatype, void*, MPI_Count, MPI_Datatype, MPI_Comm);
typedef int MovesWithRoot(In, MPI_Count, MPI_Datatype, void*, MPI_Count, MPI_Datatype, int, MPI_Comm);
typedef int Reduces(In, void*, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);

#define WEAK __attribute__((weak))
WEAK Moves MPI_Allgather_c, MPI_Alltoall_c;
WEAK MovesWithRoot MPI_Gather_c, MPI_Scatter_c;
WEAK Reduces MPI_Allreduce_c, MPI_Reduce_scatter_block_c, MPI_Scan_c, MPI_Exscan_c;
WEAK int MPI_Bcast_c(void*, MPI_Count, MPI_Datatype, int, MPI_Comm);
WEAK int MPI_Gatherv_c(In, MPI_Count, MPI_Datatype, void*, Counts, Places, MPI_Datatype, int, MPI_Comm);
WEAK int MPI_Scatterv_c(In, Counts, Places, MPI_Datatype, void*, MPI_Count, MPI_Datatype, int, MPI_Comm);
WEAK int MPI_Allgatherv_c(In, MPI_Count, MPI_Datatype, void*, Counts, Places, MPI_Datatype, MPI_Comm);
WEAK int MPI_Alltoallv_c(In, Counts, Places, MPI_Datatype, void*, Counts, Places, MPI_Datatype, MPI_Comm);
WEAK int MPI_Alltoallw_c(In, Counts, Places, const MPI_Datatype*, void*, Counts, Places, const MPI_Datatype*, MPI_Comm);
WEAK int MPI_Reduce_c(In, void*, MPI_Count, MPI_Datatype, MPI_Op, int, MPI_Comm);
WEAK int MPI_Reduce_scatter_c(In, void*, Counts, MPI_Datatype, MPI_Op, MPI_Comm);
WEAK int MPI_Win_allocate_c(MPI_Aint, MPI_Aint, MPI_Info, MPI_Comm, void*, MPI_Win*);
WEAK int MPI_Comm_idup_with_info(MPI_Comm, MPI_Info, MPI_Comm*, MPI_Request*);
#endif
