/* What Tutti costs outside its blocking collectives, beside the MPI library's own calls in the same process.
 *
 *   overheads [PART...]      parts: messages communicators nonblocking caller computing idle
 *
 * Prints "part,bytes,preloaded_us,library_us,ratio" rows: medians over batches that take turns. In "wait-at-once" rows
 * the second time is the preloaded blocking call's. Needs an even number of ranks.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EACH_CALL(X) \
  X(Allreduce) X(Iallreduce) X(Ibcast) X(Ialltoall) X(Wait) X(Barrier) X(Comm_dup) X(Comm_split) X(Comm_free)
#define DECLARE(name) __typeof__ (&MPI_##name)(name);
#define PRELOADED(name) MPI_##name,
#define LOOK_UP(name) own.name = dlsym(library, "PMPI_" #name);
#define WORLD MPI_COMM_WORLD

typedef struct {
  EACH_CALL(DECLARE)
} Calls;
/* Makes one call, and returns the seconds that count, or a negative number if all do. */
typedef double (*Trial)(const Calls* calls);

enum { BATCHES = 11, MOST_FLOATS = 4 << 20 };
static Calls preloaded = {EACH_CALL(PRELOADED)}, own;
static int rank, ranks, count, kind;
static float *in, *out;
static double away;

static double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void pause_for(double seconds) {
  nanosleep(&(struct timespec){(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)}, NULL);
}

static double batch(Trial trial, const Calls* calls, long rounds) {
  own.Barrier(WORLD);
  double counted = 0, start = MPI_Wtime();
  for (long round = 0; round < rounds; ++round) counted += trial(calls);
  double seconds = (counted < 0 ? MPI_Wtime() - start : counted) / (double)rounds;
  own.Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  return seconds;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median(double* samples) {
  return qsort(samples, BATCHES, sizeof(double), ascending), samples[BATCHES / 2];
}

static void compare(const char* name, Trial first, Trial second, const Calls* second_calls) {
  batch(first, &preloaded, 4);
  const long rounds = 2 + (long)(0.004 / (batch(second, second_calls, 4) + away));
  double a[BATCHES], b[BATCHES], ratios[BATCHES];
  for (int i = 0; i < BATCHES; ++i) {
    a[i] = batch(first, &preloaded, rounds);
    b[i] = batch(second, second_calls, rounds);
    ratios[i] = a[i] / b[i];
  }
  if (rank == 0)
    printf("%s,%zu,%.3f,%.3f,%.3f\n", name, count * sizeof(float), median(a) * 1e6, median(b) * 1e6, median(ratios));
}

static double exchange(const Calls* calls) {
  for (int turn = 0; turn < 2; ++turn) {
    MPI_Request request;
    if (turn == rank % 2)
      MPI_Isend(in, count, MPI_FLOAT, rank ^ 1, 0, WORLD, &request);
    else
      MPI_Irecv(out, count, MPI_FLOAT, rank ^ 1, 0, WORLD, &request);
    calls->Wait(&request, MPI_STATUS_IGNORE);
  }
  return -1;
}

static double use_once(const Calls* calls) {
  MPI_Comm comm;
  kind == 0 ? calls->Comm_dup(WORLD, &comm) : calls->Comm_split(WORLD, 0, -rank, &comm);
  calls->Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, comm);
  calls->Comm_free(&comm);
  return -1;
}

static double blocking(const Calls* calls) { return calls->Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, WORLD), -1; }

static MPI_Request start(const Calls* calls) {
  MPI_Request request;
  if (kind == 0) calls->Iallreduce(in, out, count, MPI_FLOAT, MPI_SUM, WORLD, &request);
  if (kind == 1) calls->Ibcast(out, count, MPI_FLOAT, 0, WORLD, &request);
  if (kind == 2) calls->Ialltoall(in, count / ranks, MPI_FLOAT, out, count / ranks, MPI_FLOAT, WORLD, &request);
  return request;
}

static double wait_at_once(const Calls* calls) {
  MPI_Request request = start(calls);
  return calls->Wait(&request, MPI_STATUS_IGNORE), -1;
}

static void compute(double seconds) {
  for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds; seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
    continue;
}

/* The time in start and wait, when the caller sleeps between them. */
static double wait_later(const Calls* calls) {
  own.Barrier(WORLD);
  double seconds = -MPI_Wtime();
  MPI_Request request = start(calls);
  seconds += MPI_Wtime();
  pause_for(away);
  seconds -= MPI_Wtime();
  calls->Wait(&request, MPI_STATUS_IGNORE);
  return seconds + MPI_Wtime();
}

static double wait_after_work(const Calls* calls) {
  MPI_Request request = start(calls);
  compute(away);
  return calls->Wait(&request, MPI_STATUS_IGNORE), -1;
}

static void run(const char* part) {
  static const char* started[] = {"iallreduce", "ibcast", "ialltoall"};
  count = 2, kind = 0, away = 0;
  if (strcmp(part, "messages") == 0) {
    compare("round-trip", exchange, exchange, &own);
  } else if (strcmp(part, "communicators") == 0) {
    for (; kind < 2; ++kind) compare(kind == 0 ? "dup-use-free" : "split-use-free", use_once, use_once, &own);
  } else if (strcmp(part, "nonblocking") == 0) {
    static const int counts[] = {2, 64, 1 << 10, 16 << 10, 256 << 10, MOST_FLOATS};
    for (int size = 0; size < 6; ++size) {
      count = counts[size], kind = 0;
      compare("wait-at-once", wait_at_once, blocking, &preloaded);
      for (; kind < 3; ++kind) compare(started[kind], wait_at_once, wait_at_once, &own);
    }
  } else if (strcmp(part, "caller") == 0) {
    compare("blocking", blocking, blocking, &own);
    away = 500e-6;
    compare("caller", wait_later, wait_later, &own);
  } else if (strcmp(part, "computing") == 0) {
    count = 1 << 20, away = 2 * batch(blocking, &own, 3);
    for (; kind < 3; ++kind) compare(started[kind], wait_after_work, wait_after_work, &own);
  } else if (strcmp(part, "idle") == 0) {
    wait_at_once(&preloaded);
    const double before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    pause_for(1);
    if (rank == 0) printf("idle-percent-of-a-core,%.3f\n", 100 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - before));
  } else {
    fprintf(stderr, "there is no part named %s\n", part);
    MPI_Abort(WORLD, 2);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  Dl_info found;
  in = malloc(MOST_FLOATS * sizeof(float)), out = malloc(MOST_FLOATS * sizeof(float));
  if (ranks % 2 != 0 || !in || !out || !dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &found)) MPI_Abort(WORLD, 2);
  for (int i = 0; i < MOST_FLOATS; ++i) in[i] = out[i] = 1;
  void* library = dlopen(found.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  EACH_CALL(LOOK_UP)
  for (int i = 1; i < argc; ++i) run(argv[i]);
  return MPI_Finalize();
}
