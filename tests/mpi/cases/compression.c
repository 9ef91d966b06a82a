/* Compression through MPI's arguments, with a node for each rank. The values are in [1, 2) and have 21 bits. */
#include "harness/harness.h"

enum { ROWS = 64, COLUMNS = 50, FLOATS = 2 * ROWS * COLUMNS };

static float sample(int owner, int i) { return 1 + (float)datum(9, owner, i) / (1 << 20); }

static float* samples(int owner, int count) {
  float* values = allocate(count * sizeof(float));
  for (int i = 0; i < count; i++) values[i] = sample(owner, i);
  return values;
}

static float distance(float a, float b) { return a > b ? a - b : b - a; }

static void expect_error(const char* what, float worst, bool lossy) {
  CHECK(lossy ? worst > 1e-5 && worst <= 1.0 / 1024 : worst == 0, "%s: the worst error is %g", what, worst);
}

static MPI_Info hint(const char* key, const char* value) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  return info;
}

/* Each rank sends each other a band of columns of its complex matrix, as an FFT's transpose does. The last rank
 * receives packed bytes, so only the senders know what the data is. */
static void transpose(MPI_Comm comm, bool lossy, bool nonblocking) {
  int ones[MAX_RANKS], zeros[MAX_RANKS] = {0}, counts[MAX_RANKS], offsets[MAX_RANKS];
  MPI_Datatype bands[MAX_RANKS], flat[MAX_RANKS];
  const bool packed = rank == ranks - 1;
  float *in = samples(rank, FLOATS * ranks), *out = allocate(FLOATS * ranks * sizeof(float));
  for (int r = 0; r < ranks; r++) {
    const int sizes[] = {ROWS, COLUMNS * ranks}, band[] = {ROWS, COLUMNS}, start[] = {0, COLUMNS * r};
    MPI_Type_create_subarray(2, sizes, band, start, MPI_ORDER_C, MPI_C_FLOAT_COMPLEX, &bands[r]);
    MPI_Type_commit(&bands[r]);
    ones[r] = 1, offsets[r] = r * FLOATS * (int)sizeof(float);
    counts[r] = packed ? FLOATS * (int)sizeof(float) : FLOATS / 2;
    flat[r] = packed ? MPI_PACKED : MPI_C_FLOAT_COMPLEX;
  }
  COMPLETE(nonblocking, Alltoallw, Ialltoallw, in, ones, zeros, bands, out, counts, offsets, flat, comm);
  for (int r = 0; r < ranks; r++) {
    float worst = 0;
    for (int i = 0; i < FLOATS; i++) {
      const int row = i / (2 * COLUMNS), column = i % (2 * COLUMNS);
      const float error = distance(out[r * FLOATS + i], sample(r, (row * ranks + rank) * 2 * COLUMNS + column));
      worst = error > worst ? error : worst;
    }
    expect_error("alltoallw", worst, lossy && r != rank);
    MPI_Type_free(&bands[r]);
  }
  free(in), free(out);
}

static void broadcast(MPI_Comm comm, MPI_Datatype type, bool lossy) {
  float *data = samples(rank, FLOATS), worst = 0;
  MPI_Bcast(data, FLOATS, type, 0, comm);
  for (int i = 0; i < FLOATS; i++)
    worst = distance(data[i], sample(0, i)) > worst ? distance(data[i], sample(0, i)) : worst;
  expect_error("bcast", worst, lossy && rank != 0);
  free(data);
}

/* Under --compress fp16. */
CASE(compressed_by_flag) {
  for (int round = 0; round < 4; round++) transpose(WORLD, true, round % 2);
  broadcast(WORLD, MPI_FLOAT, false);
  MPI_Comm exact;
  MPI_Info info = hint("tutti_compress", "none");
  MPI_Comm_dup_with_info(WORLD, info, &exact);
  transpose(exact, false, false);
  MPI_Info_free(&info);
}

CASE(compressed_by_info_key) {
  const MPI_Comm comm = duplicate(WORLD);
  MPI_Info info = hint("tutti_max_error", "1e-3");
  MPI_Info_set(info, "tutti_compress_only", "bcast,alltoallw");
  transpose(comm, false, false);
  MPI_Comm_set_info(comm, info);
  transpose(comm, true, false);
  broadcast(comm, MPI_FLOAT, true);
  broadcast(comm, MPI_INT, false);
  transpose(WORLD, false, false);

  MPI_Info_set(info, "tutti_compress", "fp17");
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  CHECK(MPI_Comm_set_info(comm, info) != MPI_SUCCESS, "a bad format was taken");
  MPI_Info_free(&info);
}
