/* cases NAME...   runs the named cases and suites in that order, prints a line for each case, and exits non-zero if any
 * failed. MPI starts at the lowest thread level that they need, by plain MPI_Init where that will do. */
#include "harness/harness.h"

enum { MOST_CASES = 128 };

typedef struct {
  const char *file, *name;
  void (*body)(void);
  int level;
} Case;

static Case known[MOST_CASES], chosen[MOST_CASES];
static int known_count, chosen_count;

void enrol(const char* file, const char* name, void (*body)(void), int level) {
  if (known_count == MOST_CASES) abort();
  known[known_count++] = (Case){strrchr(file, '/') + 1, name, body, level};
}

static bool choose(const char* word) {
  const int before = chosen_count;
  const size_t length = strlen(word);
  for (const Case* c = known; c < known + known_count && chosen_count < MOST_CASES; c++)
    if (strcmp(c->name, word) == 0 || (strncmp(c->file, word, length) == 0 && c->file[length] == '.'))
      chosen[chosen_count++] = *c;
  return chosen_count > before;
}

int main(int argc, char** argv) {
  for (int a = 1; a < argc; a++)
    if (!choose(argv[a])) return fprintf(stderr, "no case or suite is named %s\n", argv[a]), 2;
  int needed = MPI_THREAD_SINGLE, failed = 0, finalized = 0;
  for (int k = 0; k < chosen_count; k++)
    if (chosen[k].level > needed) needed = chosen[k].level;

  if (needed == MPI_THREAD_SINGLE)
    MPI_Init(&argc, &argv);
  else
    MPI_Init_thread(&argc, &argv, needed, &thread_level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  if (ranks > MAX_RANKS) MPI_Abort(WORLD, 2);
  control = duplicate(WORLD); /* never freed, as in many programs */

  for (int k = 0; k < chosen_count; k++) {
    complaint[0] = 0;
    complained = false;
    const double began = MPI_Wtime();
    chosen[k].body();
    MPI_Finalized(&finalized);
    if (!finalized) collect_verdict();
    failed += complained;
    if (complained && (rank == 0 || finalized)) printf("FAIL %s: %s\n", chosen[k].name, complaint);
    if (!complained && rank == 0) printf("PASS %s in %.2f s\n", chosen[k].name, finalized ? 0 : MPI_Wtime() - began);
    fflush(stdout);
  }

  if (!finalized) MPI_Finalize();
  if (rank != 0) return 0; /* a failing exit here could get rank 0 killed before its last line */
  printf("%d of %d failed\n", failed, chosen_count);
  return failed != 0;
}
