// An MPI library whose binary interface Tutti does not know.
#include <stdio.h>

int MPI_Init(void) { return 0; }

int PMPI_Get_library_version(char* version, int* length) {
  *length = sprintf(version, "Strange MPI 1.0");
  return 0;
}
