/* What Tutti promises about reductions, beyond what MPI does. */
#include <float.h>
#include <math.h>

#include "harness/call.h"

/* Integers of any width, handled as their bit patterns. */
static void put_bits(void* array, int width, int i, uint64_t bits) {
  switch (width) {
    case 1: ((uint8_t*)array)[i] = (uint8_t)bits; break;
    case 2: ((uint16_t*)array)[i] = (uint16_t)bits; break;
    case 4: ((uint32_t*)array)[i] = (uint32_t)bits; break;
    default: ((uint64_t*)array)[i] = bits;
  }
}

/* Random bits; or, at every fourth position, all ones on one rank and zero on the others. */
static uint64_t bits_of(int owner, int i, int width) {
  const uint64_t random = (uint64_t)mix(owner, i) << 32 | mix(owner + 100, i);
  return (i % 4 != 1 ? random : owner == i / 4 % ranks ? UINT64_MAX : 0) >> (64 - 8 * width);
}

static void allreduce_integers(MPI_Datatype type, MPI_Op op) {
  const int sizes[] = {2, 131, 20011};
  char name[MPI_MAX_OBJECT_NAME];
  int width, length;
  MPI_Type_size(type, &width);
  MPI_Type_get_name(type, name, &length);
  for (int s = 0; s < LENGTH(sizes); s++) {
    const int n = sizes[s];
    void *in = allocate(n * width), *out = allocate(n * width), *want = allocate(n * width);
    for (int i = 0; i < n; i++) {
      uint64_t all = bits_of(0, i, width);
      for (int r = 1; r < ranks; r++) {
        const uint64_t next = bits_of(r, i, width);
        all = op == MPI_SUM ? all + next : (op == MPI_MIN) == (next < all) ? next : all;
      }
      put_bits(in, width, i, bits_of(rank, i, width));
      put_bits(want, width, i, all);
    }
    MPI_Allreduce(in, out, n, type, op, WORLD);
    CHECK(!memcmp(out, want, n * width), "%s of %d %s is wrong",
          op == MPI_SUM   ? "sum"
          : op == MPI_MIN ? "min"
                          : "max",
          n, name);
    free(in), free(out), free(want);
  }
}

/* Integer sums wrap round, signed or not, at every position. Right: 200 + 200 is 144 in eight bits, never 255. */
CASE(integer_sums_wrap) {
  const MPI_Datatype types[] = {MPI_INT8_T,  MPI_UINT8_T,  MPI_INT16_T, MPI_UINT16_T,
                                MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T};
  for (int t = 0; t < LENGTH(types); t++) allreduce_integers(types[t], MPI_SUM);
}

/* Unsigned values are compared as unsigned. Right: the minimum of 0 and all ones is 0, the maximum all ones. */
CASE(unsigned_min_max) {
  const MPI_Datatype types[] = {MPI_UINT8_T,  MPI_UINT16_T,      MPI_UINT32_T,
                                MPI_UINT64_T, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,
                                MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG};
  for (int t = 0; t < LENGTH(types); t++) {
    allreduce_integers(types[t], MPI_MIN);
    allreduce_integers(types[t], MPI_MAX);
  }
}

/* Values of either sign and many magnitudes, so that the order of addition shows in the sum. */
static double rough(int owner, int i) { return (mix(owner, i) - 2147483648.0) / 3 / (1u << mix(owner + 100, i) % 24); }

/* An inexact floating-point sum has the same bits on every rank, and lies within rounding of the true sum. */
CASE(same_bits_on_all_ranks) {
  const int sizes[] = {1, 3, 64, 1001, 16411, 300007};
  for (int s = 0; s < LENGTH(sizes); s++)
    for (int variant = 0; variant < 4; variant++) {
      const bool wide = variant & 1, nonblocking = variant & 2;
      const int n = sizes[s], bytes = n * (wide ? 8 : 4);
      void *in = allocate(bytes), *out = allocate(bytes), *neighbours = allocate(bytes);
      for (int i = 0; i < n; i++) {
        if (wide)
          ((double*)in)[i] = rough(rank, i);
        else
          ((float*)in)[i] = (float)rough(rank, i);
      }
      dawdle(2, 1000);
      COMPLETE(nonblocking, Allreduce, Iallreduce, in, out, n, wide ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, WORLD);
      MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % ranks, 2, neighbours, bytes, MPI_BYTE, (rank + ranks - 1) % ranks,
                   2, control, MPI_STATUS_IGNORE);
      CHECK(!memcmp(out, neighbours, bytes), "sum of %d %s differs from the previous rank's", n,
            wide ? "doubles" : "floats");
      for (int i = 0; i < n; i += 7) {
        double error = wide ? ((double*)out)[i] : ((float*)out)[i], bound = 0;
        for (int r = 0; r < ranks; r++) {
          const double term = rough(r, i);
          error -= term;
          bound += (term < 0 ? -term : term) * 2 * ranks * (wide ? DBL_EPSILON : FLT_EPSILON);
        }
        CHECK(-bound <= error && error <= bound, "sum of %d: element %d is off by %g", n, i, error);
      }
      free(in), free(out), free(neighbours);
    }
}

/* Sums n floats that are the same at every position, by one of the collectives that reduce over all ranks. */
static void sum_alike(MPI_Comm comm, int kind, int n, int trial, float* out) {
  float* in = allocate(sizeof(float) * n * ranks);
  int shares[MAX_RANKS];
  for (int r = 0; r < ranks; r++) shares[r] = n;
  for (int i = 0; i < n * ranks; i++) in[i] = (float)rough(rank, trial);
  if (kind == ALLREDUCE) MPI_Allreduce(in, out, n, MPI_FLOAT, MPI_SUM, comm);
  if (kind == REDUCE) MPI_Reduce(in, out, n, MPI_FLOAT, MPI_SUM, trial % ranks, comm);
  if (kind == REDUCE_SCATTER_BLOCK) MPI_Reduce_scatter_block(in, out, n, MPI_FLOAT, MPI_SUM, comm);
  if (kind == REDUCE_SCATTER) MPI_Reduce_scatter(in, out, shares, MPI_FLOAT, MPI_SUM, comm);
  if (kind == SCAN) MPI_Scan(in, out, n, MPI_FLOAT, MPI_SUM, comm);
  if (kind == EXSCAN) MPI_Exscan(in, out, n, MPI_FLOAT, MPI_SUM, comm);
  free(in);
}

/* An element's bits depend neither on the length of the message, nor on its place there, nor on the path. */
CASE(same_bits_at_any_size) {
  const int sizes[] = {1, 5, 700, 9001, 40009};
  float* out = allocate(sizeof(float) * sizes[LENGTH(sizes) - 1]);
  for (int trial = 0; trial < 12; trial++) {
    MPI_Comm comm = duplicate(WORLD);
    uint32_t want[KINDS] = {0};
    sum_alike(comm, ALLREDUCE, 1, trial, (float*)&want[ALLREDUCE]);
    sum_alike(comm, SCAN, 1, trial, (float*)&want[SCAN]);
    sum_alike(comm, EXSCAN, 1, trial, (float*)&want[EXSCAN]);
    for (int kind = REDUCE; kind < KINDS; kind++)
      for (int s = 0; s < LENGTH(sizes); s++) {
        sum_alike(comm, kind, sizes[s], trial, out);
        if ((kind == REDUCE && rank != trial % ranks) || (kind == EXSCAN && rank == 0)) continue;
        for (int i = 0; i < sizes[s]; i++)
          CHECK(((uint32_t*)out)[i] == want[kind >= SCAN ? kind : ALLREDUCE], "%s of %d, trial %d: element %d differs",
                kinds[kind].name, sizes[s], trial, i);
      }
    MPI_Comm_free(&comm);
  }
  free(out);
}

/* Two of every three positions have a NaN on one rank. Right: NaN there, and a number elsewhere. */
CASE(nan_in_min_and_max) {
  const int sizes[] = {2, 67, 30011};
  for (int variant = 0; variant < 4 * LENGTH(sizes); variant++) {
    const int n = sizes[variant / 4];
    const bool wide = variant & 1;
    void* data = allocate(sizeof(double) * n);
    for (int i = 0; i < n; i++) {
      const double value = i % 3 != 0 && rank == i / 3 % ranks ? NAN : rough(rank, i);
      if (wide)
        ((double*)data)[i] = value;
      else
        ((float*)data)[i] = (float)value;
    }
    MPI_Allreduce(MPI_IN_PLACE, data, n, wide ? MPI_DOUBLE : MPI_FLOAT, variant & 2 ? MPI_MIN : MPI_MAX, WORLD);
    for (int i = 0; i < n; i++)
      CHECK(!isnan(wide ? ((double*)data)[i] : ((float*)data)[i]) == (i % 3 == 0), "variant %d: element %d is wrong",
            variant, i);
    free(data);
  }
}
