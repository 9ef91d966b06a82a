// Solves for the height of an ocean's surface, as the POP model does in each time step: a nine-point stencil on a grid
// that wraps round from east to west, by conjugate gradients. With few points on a rank, its global sums set its pace.
#include <math.h>
#include <string.h>

#include "example.h"

static const char* const kUsage =
    "usage: conjugate_gradient classic|pipelined [WIDTH [HEIGHT [SOLVES]]], with a row or more for each rank";
/// The implicit time step's share of the diagonal. The condition number is about 5 over this.
static const double kDamping = 0.01;
static const double kResidual = 1e-10, kAllowedError = 1e-6;
enum { kMostIterations = 2000 };

/// This rank's rows. A field points at the first of them, and has a halo row on either side.
typedef struct {
  int width, rows;
  size_t points;
  int south, north;
} Grid;

static double* new_field(const Grid* grid) {
  return (double*)zeroed(grid->points + 2 * (size_t)grid->width, sizeof(double)) + grid->width;
}

static void free_field(const Grid* grid, double* field) { free(field - grid->width); }

static void swap_halos(const Grid* grid, double* field) {
  const int width = grid->width;
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Irecv(field - width, width, MPI_DOUBLE, grid->south, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(field + grid->points, width, MPI_DOUBLE, grid->north, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(field, width, MPI_DOUBLE, grid->south, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(field + grid->points - width, width, MPI_DOUBLE, grid->north, 0, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, statuses);
}

static double stencil(const double* row, int width, int west, int x, int east) {
  const double *south = row - width, *north = row + width;
  const double sides = row[west] + row[east] + south[x] + north[x];
  const double corners = south[west] + south[east] + north[west] + north[east];
  return kDamping * row[x] + (20 * row[x] - 4 * sides - corners) * (1.0 / 6);
}

/// out = A in. Beyond the poles the halos stay zero.
static void apply(const Grid* grid, double* in, double* restrict out) {
  swap_halos(grid, in);
  const int width = grid->width;
  for (int y = 0; y < grid->rows; ++y, in += width, out += width) {
    out[0] = stencil(in, width, width - 1, 0, 1);
    for (int x = 1; x < width - 1; ++x) out[x] = stencil(in, width, x - 1, x, x + 1);
    out[width - 1] = stencil(in, width, width - 2, width - 1, 0);
  }
}

static double own_dot(const Grid* grid, const double* a, const double* b) {
  double sum = 0;
  for (size_t i = 0; i < grid->points; ++i) sum += a[i] * b[i];
  return sum;
}

static double dot(const Grid* grid, const double* a, const double* b) {
  double sum = own_dot(grid, a, b);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

/// to += factor * from
static void add(const Grid* grid, double* to, double factor, const double* from) {
  for (size_t i = 0; i < grid->points; ++i) to[i] += factor * from[i];
}

/// to = from + factor * to
static void bend(const Grid* grid, double* to, double factor, const double* from) {
  for (size_t i = 0; i < grid->points; ++i) to[i] = from[i] + factor * to[i];
}

/// Both solvers start from x = 0 with the right-hand side in r, and return their iterations. This one waits for two
/// sums in each.
static int solve_classic(const Grid* grid, double* x, double* r) {
  double *p = new_field(grid), *ap = new_field(grid);
  double rr = dot(grid, r, r), beta = 0;
  int iteration = 0;
  for (const double goal = rr * kResidual * kResidual; rr > goal && iteration < kMostIterations; ++iteration) {
    bend(grid, p, beta, r);
    apply(grid, p, ap);
    const double alpha = rr / dot(grid, p, ap), before = rr;
    add(grid, x, alpha, p);
    add(grid, r, -alpha, ap);
    rr = dot(grid, r, r);
    beta = rr / before;
  }
  free_field(grid, p);
  free_field(grid, ap);
  return iteration;
}

/// Keeps A r and A A p up to date as well, so that both sums can travel as one while the stencil is applied.
static int solve_pipelined(const Grid* grid, double* x, double* r) {
  double *p = new_field(grid), *ap = new_field(grid), *aap = new_field(grid);
  double *ar = new_field(grid), *aar = new_field(grid);
  double goal = 0, before = 0, alpha = 1;
  apply(grid, r, ar);
  int iteration = 0;
  for (; iteration < kMostIterations; ++iteration) {
    double sums[2] = {own_dot(grid, r, r), own_dot(grid, r, ar)};
    MPI_Request summing;
    MPI_Iallreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &summing);
    apply(grid, ar, aar);
    MPI_Wait(&summing, MPI_STATUS_IGNORE);

    const double rr = sums[0], beta = iteration == 0 ? 0 : rr / before;
    if (iteration == 0) goal = rr * kResidual * kResidual;
    if (rr <= goal) break;
    alpha = rr / (sums[1] - beta * rr / alpha);
    before = rr;
    bend(grid, p, beta, r);
    bend(grid, ap, beta, ar);
    bend(grid, aap, beta, aar);
    add(grid, x, alpha, p);
    add(grid, r, -alpha, ap);
    add(grid, ar, -alpha, aap);
  }
  double* const fields[] = {p, ap, aap, ar, aar};
  for (size_t i = 0; i < sizeof fields / sizeof *fields; ++i) free_field(grid, fields[i]);
  return iteration;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int pipelined = argc > 1 && strcmp(argv[1], "pipelined") == 0;
  if (argc < 2 || argc > 5 || (!pipelined && strcmp(argv[1], "classic") != 0)) fail(kUsage);
  const int width = number_argument(argc, argv, 2, 3, 320, kUsage);
  const int height = number_argument(argc, argv, 3, 1, 384, kUsage);
  const int solves = number_argument(argc, argv, 4, 1, 1, kUsage);
  if (height < ranks) fail(kUsage);

  const int first_row = first_row_of(rank, ranks, height), rows = first_row_of(rank + 1, ranks, height) - first_row;
  const Grid grid = {.width = width,
                     .rows = rows,
                     .points = (size_t)rows * width,
                     .south = rank > 0 ? rank - 1 : MPI_PROC_NULL,
                     .north = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};
  double *answer = new_field(&grid), *x = new_field(&grid), *r = new_field(&grid);
  for (size_t i = 0; i < grid.points; ++i)
    answer[i] = scramble(first_row + (int)(i / width), (int)(i % width)) * 0x1p-32;

  double seconds = 0;
  int iterations = 0;
  for (int solve = 0; solve < solves; ++solve) {
    apply(&grid, answer, r);
    memset(x, 0, grid.points * sizeof *x);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    iterations = (pipelined ? solve_pipelined : solve_classic)(&grid, x, r);
    seconds += MPI_Wtime() - start;
    for (size_t i = 0; i < grid.points; ++i)
      if (!(fabs(x[i] - answer[i]) <= kAllowedError)) fail("the solution is wrong");
  }
  seconds = longest(seconds);
  if (rank == 0)
    printf("%s CG on %d x %d points and %d ranks: right after %d iterations, %.1f us each\n", argv[1], width, height,
           ranks, iterations, 1e6 * seconds / solves / iterations);
  free_field(&grid, answer);
  free_field(&grid, x);
  free_field(&grid, r);
  MPI_Finalize();
  return 0;
}
