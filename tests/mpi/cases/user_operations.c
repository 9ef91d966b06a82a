/* Operations that the program defines. */

#include "harness/call.h"

/* The map x -> scale * x + offset, modulo 2^32. Chaining maps is associative, but not commutative. */
typedef struct {
  uint32_t scale, offset;
} Map;

static Map chain(Map first, Map second) {
  return (Map){first.scale * second.scale, first.offset * second.scale + second.offset};
}

static void chain_maps(void* in, void* inout, int* n, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < *n; i++) ((Map*)inout)[i] = chain(((Map*)in)[i], ((Map*)inout)[i]);
}

static Map map_of(int owner, int i) { return (Map){mix(owner, i) | 1, mix(owner + 100, i)}; }

/* Output element i must be the maps at position at + i of ranks 0..last, chained in rank order. */
static void check_maps(const char* what, const Map* out, int n, int at, int last) {
  for (int i = 0; i < n; i++) {
    Map want = {1, 0};
    for (int r = 0; r <= last; r++) want = chain(want, map_of(r, at + i));
    CHECK(out[i].scale == want.scale && out[i].offset == want.offset, "%s of %d maps: element %d is wrong", what, n, i);
  }
}

/* A user operator declared non-commutative is applied in rank order, whatever the root or the size. */
CASE(non_commutative_op) {
  const int sizes[] = {1, 7, 1031, 40009};
  MPI_Datatype type;
  MPI_Op op;
  MPI_Type_contiguous(2, MPI_UINT32_T, &type);
  MPI_Type_commit(&type);
  MPI_Op_create(chain_maps, 0, &op);
  for (int s = 0; s < LENGTH(sizes); s++)
    for (int form = 0; form <= NONBLOCKING; form++) {
      const int n = sizes[s];
      Map *in = allocate(sizeof(Map) * n * ranks), *out = allocate(sizeof(Map) * n);
      for (int i = 0; i < n * ranks; i++) in[i] = map_of(rank, i);
      for (int root = 0; root < ranks; root++) {
        COMPLETE(form, Reduce, Ireduce, in, out, n, type, op, root, WORLD);
        if (rank == root) check_maps("reduce", out, n, 0, ranks - 1);
      }
      memset(out, 0, sizeof(Map) * n);
      COMPLETE(form, Allreduce, Iallreduce, in, out, n, type, op, WORLD);
      check_maps("allreduce", out, n, 0, ranks - 1);
      memset(out, 0, sizeof(Map) * n);
      COMPLETE(form, Reduce_scatter_block, Ireduce_scatter_block, in, out, n, type, op, WORLD);
      check_maps("reduce_scatter_block", out, n, rank * n, ranks - 1);
      COMPLETE(form, Scan, Iscan, in, out, n, type, op, WORLD);
      check_maps("scan", out, n, 0, rank);
      free(in), free(out);
    }
  MPI_Op_free(&op);
  MPI_Type_free(&type);
}

static void erase_maps(void* in, void* inout, int* n, MPI_Datatype* type) {
  (void)in, (void)type;
  memset(inout, 0, sizeof(Map) * *n);
}

/* The datatype and the operator of a pending reduction are freed, and others created, before the wait.
 * Right: the reduction completes with the originals. */
CASE(type_and_op_freed_before_wait) {
  for (int round = 0; round < 12; round++) {
    const int n = round % 2 ? 50021 : 3;
    Map *in = allocate(sizeof(Map) * n), *out = allocate(sizeof(Map) * n);
    for (int i = 0; i < n; i++) in[i] = map_of(rank, i);
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    MPI_Type_contiguous(2, MPI_UINT32_T, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(chain_maps, 0, &op);
    if (rank == round % ranks) nap(5000);
    MPI_Iallreduce(in, out, n, type, op, WORLD, &request);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Type_vector(3, 1, 2, MPI_SHORT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(erase_maps, 1, &op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_maps("iallreduce", out, n, 0, ranks - 1);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    free(in), free(out);
  }
}
