/* Calls that move more than 2 GiB. */
#include "harness/huge.h"

#include "harness/large_counts.h"

CASE(more_than_two_gibibytes) {
  uint8_t* data = allocate_huge();
  MPI_Datatype whole = huge_type();
  mark_huge(data, 1 + rank);
  MPI_Allreduce_c(MPI_IN_PLACE, data, HUGE_BYTES, MPI_UINT8_T, MPI_SUM, WORLD);
  check_huge(data, ranks * (ranks + 1) / 2);
  mark_huge(data, 1 + rank);
  MPI_Bcast(data, 1, whole, ranks - 1, WORLD);
  check_huge(data, ranks);
  MPI_Type_free(&whole);
  free(data);
}
