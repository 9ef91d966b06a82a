/* One checked call of any collective: prepare, start, finish. */
#pragma once

#include "harness/harness.h"

// clang-format off
enum { BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW,
       REDUCE, ALLREDUCE, REDUCE_SCATTER_BLOCK, REDUCE_SCATTER, SCAN, EXSCAN, KINDS };
// clang-format on

enum {
  FROM_ROOT = 1,
  TO_ROOT = 2,
  DEALS = 4,    /* the input holds a block for each rank */
  COLLECTS = 8, /* the output holds a block from each rank */
  UNEVEN = 16,  /* blocks may differ in length */
};

typedef struct {
  const char* name;
  int traits;
} Kind;
extern const Kind kinds[KINDS];

enum {
  NONBLOCKING = 1,
  IN_PLACE = 2,
  LARGE = 4, /* the blocking large-count form */
};

/* What a call counts. */
typedef struct Element {
  MPI_Datatype type;
  MPI_Op op;
  int width;
  /* Writes n elements: the reduction of what ranks first..last contribute to a stream of data. */
  void (*write)(const struct Element* element, void* to, int n, uint32_t stream, int first, int last);
  const void* detail;
} Element;

/* Sums of small whole numbers, which are exact in any order. An element of INTS may be widened to several ints. */
enum { BYTES, INTS, FLOATS, DOUBLES };
Element plain_element(int which);

typedef struct {
  unsigned char *block, *data; /* data lies inside block, between guard bytes; it is null if empty */
  unsigned char* want;         /* what data must hold after the call */
  size_t bytes, defined;       /* only the first `defined` bytes have a right value */
} Buffer;

typedef struct {
  MPI_Comm comm;
  int kind, n, root, flags, me, size;
  Element element;
  unsigned salt;
  int send_counts[MAX_RANKS], send_at[MAX_RANKS], recv_counts[MAX_RANKS], recv_at[MAX_RANKS];
  MPI_Datatype send_type, recv_type;
  MPI_Datatype send_types[MAX_RANKS], recv_types[MAX_RANKS]; /* of alltoallw, which start() fills in */
  Buffer in, out;
  void *send, *recv;
  MPI_Request request;
} Call;

static inline bool has(int kind, int traits) { return kinds[kind].traits & traits; }

/* Fills the buffers for a call on blocks of about n elements, and works out the right result.
 * The salt picks the data. An n above 100,000 is shared out among a buffer's blocks. */
void prepare_with(Element element, Call* c, MPI_Comm comm, int kind, int n, int root, int flags, unsigned salt);
/* The same with a plain element, which the salt picks. */
void prepare(Call* c, MPI_Comm comm, int kind, int n, int root, int flags, unsigned salt);
/* Makes the call. Arguments that the standard says are ignored on this rank are null or zero. */
void start(Call* c);
void await(Call* c);
/* Completes the call. Its output must be right, and its input, gaps and guard bytes untouched. */
void finish(Call* c);
/* All three. */
void run(MPI_Comm comm, int kind, int n, int root, int flags, unsigned salt);

/* Takes a new communicator past its first calls, after which short ones take the short path. */
MPI_Comm seasoned(MPI_Comm comm);
