#include "harness/harness.h"

#include <stdarg.h>
#include <time.h>

int rank, ranks, thread_level;
MPI_Comm control;
char complaint[TEXT];
atomic_bool complained;

void fail(const char* format, ...) {
  if (atomic_exchange(&complained, true)) return;
  const int used = snprintf(complaint, TEXT, "rank %d: ", rank);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(complaint + used, TEXT - used, format, arguments);
  va_end(arguments);
}

bool anyone(bool mine) {
  int any = mine, theirs;
  if (rank != 0) {
    MPI_Send(&any, 1, MPI_INT, 0, 0, control);
    MPI_Recv(&any, 1, MPI_INT, 0, 0, control, MPI_STATUS_IGNORE);
    return any;
  }
  for (int r = 1; r < ranks; r++) {
    MPI_Recv(&theirs, 1, MPI_INT, r, 0, control, MPI_STATUS_IGNORE);
    any |= theirs;
  }
  for (int r = 1; r < ranks; r++) MPI_Send(&any, 1, MPI_INT, r, 0, control);
  return any;
}

void collect_verdict(void) {
  char theirs[TEXT];
  if (rank != 0) MPI_Send(complaint, TEXT, MPI_CHAR, 0, 1, control);
  for (int r = 1; rank == 0 && r < ranks; r++) {
    MPI_Recv(theirs, TEXT, MPI_CHAR, r, 1, control, MPI_STATUS_IGNORE);
    if (!complaint[0]) memcpy(complaint, theirs, TEXT);
  }
  complained = anyone(complained);
}

void* allocate(size_t bytes) {
  void* memory = malloc(bytes + 1);
  if (!memory) abort();
  return memset(memory, FILLER, bytes);
}

void nap(long microseconds) {
  struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};
  while (nanosleep(&left, &left)) continue;
}

void dawdle(unsigned odds, unsigned most_microseconds) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const uint32_t dice = mix((uint32_t)now.tv_nsec, rank);
  if (dice % odds == 0) nap((dice >> 8) % most_microseconds);
}

MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm copy;
  MPI_Comm_dup(comm, &copy);
  return copy;
}
