/* Random derived datatypes of ints, each with a type map that is worked out here. */
#pragma once

#include "harness/harness.h"

typedef struct {
  MPI_Datatype type;
  int ints;
  MPI_Aint* offsets; /* in bytes, in the order in which the ints travel; distinct, and within the extent */
  MPI_Aint lower, extent;
} TypeMap;

/* `shape` alone decides the number of ints, and `gaps` where they lie. The type is not committed. */
TypeMap random_type(uint32_t* shape, uint32_t* gaps, int depth);
void free_type_map(TypeMap* map);
