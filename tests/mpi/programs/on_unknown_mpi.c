#include <stdio.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Allreduce(const void* in, void* out, int count, int type_bytes, int op, int comm);

int main(int argc, char** argv) {
  int in = 42, out = 0, status = MPI_Init(&argc, &argv);
  for (int call = 0; call < 3; call++) status += MPI_Allreduce(&in, &out, 1, sizeof in, 10, 1);
  printf("%d %d\n", out, status);
  return 0;
}
