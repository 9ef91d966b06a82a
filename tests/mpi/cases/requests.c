/* Tutti's requests beside the host's, in every MPI_Wait and MPI_Test call. */
#include "harness/harness.h"

#if MPI_VERSION < 4 && defined(OPEN_MPI)
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#define MPI_Bcast_init MPIX_Bcast_init
#endif

enum { WAIT_ALL, WAIT_ANY, WAIT_SOME, TEST_ALL, TEST_ANY, TEST_SOME, TEST_EACH, PEEK_EACH, WAYS };
enum { REQUESTS = 6, ACTIVE = 5, LONG = 70001 };

/* One call of a family. Returns how many requests it has completed. */
static int complete_some(int way, MPI_Request* requests) {
  MPI_Status statuses[REQUESTS];
  int done = 0, index = 0, indices[REQUESTS], count = 0;
  switch (way) {
    case WAIT_ALL: return MPI_Waitall(REQUESTS, requests, statuses), ACTIVE;
    case WAIT_ANY: return MPI_Waitany(REQUESTS, requests, &index, statuses), index != MPI_UNDEFINED;
    case WAIT_SOME: return MPI_Waitsome(REQUESTS, requests, &count, indices, statuses), count;
    case TEST_ALL: return MPI_Testall(REQUESTS, requests, &done, MPI_STATUSES_IGNORE), done ? ACTIVE : 0;
    case TEST_ANY: return MPI_Testany(REQUESTS, requests, &index, &done, statuses), done && index != MPI_UNDEFINED;
    case TEST_SOME: return MPI_Testsome(REQUESTS, requests, &count, indices, statuses), count;
    default:
      for (int i = 0; i < REQUESTS; i++) {
        if (way == TEST_EACH)
          MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
        else
          MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE);
        count += done;
      }
      return count < REQUESTS ? 0 : (MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE), ACTIVE);
  }
}

/* An array holds two non-blocking collectives, a persistent one, a send, a receive and a null request. Right: each
 * family completes each active one exactly once, with its data, and keeps only the persistent one. */
CASE(mixed_requests) {
  int *sums = allocate(LONG * sizeof(int)), most = 0;
  MPI_Request persistent;
  MPI_Allreduce_init(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &persistent);
  for (int round = 0; round < 3 * WAYS; round++) {
    const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, sent = round + rank;
    int received = -1, completed = 0;
    MPI_Request requests[REQUESTS] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, persistent, MPI_REQUEST_NULL};
    for (int i = 0; i < LONG; i++) sums[i] = i + round;
    most = sent;
    dawdle(2, 2000);
    MPI_Irecv(&received, 1, MPI_INT, previous, 3, WORLD, &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, sums, LONG, MPI_INT, MPI_SUM, WORLD, &requests[1]);
    MPI_Startall(1, &requests[2]);
    MPI_Isend(&sent, 1, MPI_INT, next, 3, WORLD, &requests[4]);
    MPI_Ibarrier(WORLD, &requests[5]);
    while (completed < ACTIVE) completed += complete_some(round % WAYS, requests);
    CHECK(completed == ACTIVE, "round %d: %d completions", round, completed);
    for (int i = 0; i < REQUESTS; i++)
      CHECK(requests[i] == (i == 2 ? persistent : MPI_REQUEST_NULL), "round %d: handle %d is wrong", round, i);
    CHECK(received == round + previous && most == round + ranks - 1 && sums[LONG - 1] == ranks * (LONG - 1 + round),
          "round %d: wrong data", round);
  }
  MPI_Request_free(&persistent);
  free(sums);
}

/* A request that has never been started is held during blocking calls on another communicator. Right: they finish. */
CASE(idle_persistent_request) {
  int value = 0, sum = 1;
  MPI_Request idle;
  MPI_Bcast_init(&value, 1, MPI_INT, 0, MPI_COMM_SELF, MPI_INFO_NULL, &idle);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  CHECK(sum == ranks, "the sum is %d", sum);
  MPI_Request_free(&idle);
}

/* 600 sums are in flight on 6 communicators, started in opposite orders on odd and even ranks. Right: all are. */
CASE(many_in_flight) {
  enum { COMMS = 6, EACH = 100 };
  MPI_Comm comms[COMMS];
  static MPI_Request requests[COMMS * EACH];
  static int values[COMMS * EACH];
  for (int c = 0; c < COMMS; c++) comms[c] = duplicate(WORLD);
  for (int k = 0; k < COMMS * EACH; k++) {
    const int c = rank % 2 ? COMMS - 1 - k / EACH : k / EACH, i = c * EACH + k % EACH;
    values[i] = i;
    MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, comms[c], &requests[i]);
  }
  MPI_Waitall(COMMS * EACH, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < COMMS * EACH; i++) CHECK(values[i] == i * ranks, "sum %d is %d", i, values[i]);
  for (int c = 0; c < COMMS; c++) MPI_Comm_free(&comms[c]);
}
