// All-pairs shortest paths by Floyd and Warshall's method. In step k, the rank that holds row k broadcasts it, and all
// try vertex k as a way-point. With few rows on a rank, the broadcasts set its pace.
#include <math.h>
#include <string.h>

#include "example.h"

static const char* const kUsage = "usage: shortest_paths [VERTICES [SOLVES]]";

/// One pair in 16 has an edge. Lengths are small whole numbers, so their sums are exact.
static float edge(int from, int to) {
  const uint32_t bits = scramble(from, to);
  return from == to ? 0 : bits % 16 == 0 ? (float)(1 + bits / 16 % 100) : INFINITY;
}

static void relax(float* restrict row, float to_way_point, const float* restrict onward, int vertices) {
  for (int to = 0; to < vertices; ++to) {
    const float detour = to_way_point + onward[to];
    row[to] = detour < row[to] ? detour : row[to];
  }
}

static void solve(float* distances, int vertices, int rank, int ranks) {
  const int first = first_row_of(rank, ranks, vertices), rows = first_row_of(rank + 1, ranks, vertices) - first;
  float* onward = zeroed(vertices, sizeof(float));
  for (int k = 0, root = 0; k < vertices; ++k) {
    while (k >= first_row_of(root + 1, ranks, vertices)) ++root;
    if (rank == root) memcpy(onward, distances + (size_t)(k - first) * vertices, vertices * sizeof(float));
    MPI_Bcast(onward, vertices, MPI_FLOAT, root, MPI_COMM_WORLD);
    for (int i = 0; i < rows; ++i) {
      float* row = distances + (size_t)i * vertices;
      relax(row, row[k], onward, vertices);
    }
  }
  free(onward);
}

/// Needs no other rank. With positive lengths, a row is right if each vertex is as far as its best last edge makes it.
static int is_right(const float* row, int source, int vertices) {
  for (int to = 0; to < vertices; ++to) {
    float best = to == source ? 0 : INFINITY;
    for (int last = 0; last < vertices; ++last) {
      const float length = row[last] + edge(last, to);
      if (last != to && length < best) best = length;
    }
    if (row[to] != best) return 0;
  }
  return 1;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc > 3) fail(kUsage);
  const int vertices = number_argument(argc, argv, 1, 1, 256, kUsage);
  const int solves = number_argument(argc, argv, 2, 1, 1, kUsage);

  const int first = first_row_of(rank, ranks, vertices), rows = first_row_of(rank + 1, ranks, vertices) - first;
  const size_t entries = (size_t)rows * vertices;
  float* distances = zeroed(entries, sizeof(float));
  double seconds = 0;
  for (int left = solves; left > 0; --left) {
    for (size_t i = 0; i < entries; ++i) distances[i] = edge(first + (int)(i / vertices), (int)(i % vertices));
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    solve(distances, vertices, rank, ranks);
    seconds += MPI_Wtime() - start;
  }
  for (int i = 0; i < rows; ++i)
    if (!is_right(distances + (size_t)i * vertices, first + i, vertices)) fail("a distance is wrong");
  seconds = longest(seconds);
  if (rank == 0)
    printf("shortest paths of %d vertices on %d ranks: right, %.1f us a step\n", vertices, ranks,
           1e6 * seconds / solves / vertices);
  free(distances);
  MPI_Finalize();
  return 0;
}
